"""Running a transformers model on batches of prompts. Importing this imports torch."""

import hashlib
import threading
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any

import orjson
import torch
import transformers

from evalmill.schemas.errors import suggest
from evalmill.tasks.models.calls import Answer, CallError, Fault, Request, parts_of, text_of
from evalmill.tasks.models.decoding import Decoder
from evalmill.tasks.models.providers.local import quieten_transformers

DEFAULT_MAX_NEW_TOKENS = 256
_CAP_NAMES = ("max_tokens", "max_completion_tokens", "max_new_tokens")
_SAMPLING = ("temperature", "top_p", "top_k", "repetition_penalty", "do_sample", "seed")
_KNOWN_PARAMETERS = (*_CAP_NAMES, *_SAMPLING, "stop")
_ROWS_PER_BATCH = 64
_TOKENS_PER_BATCH = 24_000
"""Prompt and answer tokens together, which bounds the memory that a batch takes."""

_one_at_a_time = threading.Lock()
"""A model uses every core, so two at once would only get in each other's way."""


def answer_all(
    name: str, revision: str, requests: Sequence[Request]
) -> Iterator[list[tuple[int, Answer]]]:
    alike: dict[bytes, list[int]] = defaultdict(list)
    for position, request in enumerate(requests):
        alike[orjson.dumps((request.parameters, request.options))].append(position)
        for parameter in request.parameters.keys() - _KNOWN_PARAMETERS:
            advice = suggest(parameter, _KNOWN_PARAMETERS)
            raise CallError(Fault.FATAL, f"Local models take no parameter {parameter!r}. {advice}")
    with _one_at_a_time:
        model = _load(name, revision)
    for positions in alike.values():
        steps = model.answer({position: requests[position] for position in positions})
        while True:
            with _one_at_a_time, torch.inference_mode():
                finished = next(steps, None)
            if finished is None:
                break
            yield finished


@lru_cache(maxsize=3)
def _load(name: str, revision: str) -> "Model":
    quieten_transformers()
    try:
        return Model(name, None if Path(name).is_dir() else revision)
    except (OSError, ValueError) as error:
        raise CallError(Fault.FATAL, f"Cannot load it: {str(error).splitlines()[0]}") from None


class Model:
    def __init__(self, name: str, revision: str | None) -> None:
        self._name = name
        self._tokenizer: Any = transformers.AutoTokenizer.from_pretrained(name, revision=revision)
        config = transformers.AutoConfig.from_pretrained(name, revision=revision)
        self._is_seq2seq = config.is_encoder_decoder
        kind: Any = (
            transformers.AutoModelForSeq2SeqLM
            if self._is_seq2seq
            else transformers.AutoModelForCausalLM
        )
        device = torch.accelerator.current_accelerator(check_available=True) or torch.device("cpu")
        # Most processors have no fast arithmetic for the 16-bit types that weights come in.
        dtype = torch.float32 if device.type == "cpu" else "auto"
        self._network = kind.from_pretrained(name, revision=revision, dtype=dtype).to(device).eval()
        self._context: int = getattr(config, "max_position_embeddings", None) or 10**9
        ends = self._network.generation_config.eos_token_id
        self._ends = {*(ends if isinstance(ends, list) else [ends]), self._tokenizer.eos_token_id}

    def answer(self, requests: dict[int, Request]) -> Iterator[list[tuple[int, Answer]]]:
        """All requests have the same parameters and options."""
        first = next(iter(requests.values()))
        caps = (first.parameters[name] for name in _CAP_NAMES if name in first.parameters)
        cap = 1 if first.options else int(next(caps, DEFAULT_MAX_NEW_TOKENS))
        prompts: dict[int, list[int]] = {}
        for position, request in requests.items():
            try:
                prompts[position] = self._encode(request)
            except ValueError as error:
                yield [(position, Answer(status="error", error=str(error)))]
        waiting = sorted(prompts, key=lambda position: len(prompts[position]))
        while waiting:
            rows = _TOKENS_PER_BATCH // (len(prompts[waiting[-1]]) + cap)
            batch = [waiting.pop() for _ in range(min(max(rows, 1), _ROWS_PER_BATCH, len(waiting)))]
            decoder = Decoder(self._network, [prompts[position] for position in batch])
            if first.options:
                steps = self._choose(decoder, first.options)
            else:
                steps = self._write(decoder, first.parameters, cap)
            started = time.perf_counter()
            for finished in steps:
                for row, answer in finished:
                    answer.served_model, answer.input_tokens = self._name, len(prompts[batch[row]])
                    answer.latency_s = time.perf_counter() - started
                yield [(batch[row], answer) for row, answer in finished]

    def _encode(self, request: Request) -> list[int]:
        if any(part["type"] != "text" for turn in request.messages for part in parts_of(turn)):
            raise ValueError("Local models take no images.")
        chat = [{"role": turn["role"], "content": text_of(turn)} for turn in request.messages]
        if self._tokenizer.chat_template:
            continues = chat[-1]["role"] == "assistant"
            try:
                text = self._tokenizer.apply_chat_template(
                    chat,
                    tokenize=False,
                    add_generation_prompt=not continues,
                    continue_final_message=continues,
                )
            except Exception as error:
                raise ValueError(f"The model's chat template refuses this: {error}") from None
            tokens: list[int] = self._tokenizer(text, add_special_tokens=False)["input_ids"]
        else:
            tokens = self._tokenizer("\n\n".join(turn["content"] for turn in chat))["input_ids"]
        if not 0 < len(tokens) < self._context:
            raise ValueError(
                f"The prompt has {len(tokens)} tokens; the context is {self._context}."
            )
        return tokens

    def _choose(self, decoder: Decoder, options: list[str]) -> Iterator[list[tuple[int, Answer]]]:
        firsts = [self._tokenizer(one, add_special_tokens=False)["input_ids"][0] for one in options]
        if len(set(firsts)) < len(firsts):
            raise CallError(Fault.FATAL, f"It cannot tell {options} apart by their first token.")
        finished = []
        for row, odds in enumerate(decoder.logits[:, firsts].softmax(-1).tolist()):
            by_option = dict(zip(options, odds, strict=True))
            best = max(by_option, key=by_option.__getitem__)
            reasoning = orjson.dumps(by_option).decode()
            finished.append((row, Answer(best, reasoning=reasoning, output_tokens=1)))
        yield finished

    def _write(
        self, decoder: Decoder, parameters: dict[str, Any], cap: int
    ) -> Iterator[list[tuple[int, Answer]]]:
        stop = parameters.get("stop") or []
        stops = [stop] if isinstance(stop, str) else stop
        pick = _Sampler(parameters, decoder.prompts)
        written: list[list[int]] = [[] for _ in decoder.prompts]
        while decoder.rows:
            tokens = pick(decoder.logits, decoder.rows, written)
            finished = []
            for row, token in zip(decoder.rows, tokens, strict=True):
                written[row].append(token)
                room = min(cap, self._context - len(decoder.prompts[row]))
                ended, cut = token in self._ends, len(written[row]) >= room
                if ended or cut or stops:
                    text = self._tokenizer.decode(written[row], skip_special_tokens=True)
                    if found := [text.index(stop) for stop in stops if stop in text]:
                        text, ended = text[: min(found)], True
                    if ended or cut:
                        status = "ok" if ended else "truncated"
                        finished.append(
                            (row, Answer(text, status, output_tokens=len(written[row])))
                        )
            yield finished
            decoder.advance(tokens, drop={row for row, _ in finished})


class _Sampler:
    """Greedy unless a temperature or `do_sample` is given.

    With a seed, each prompt has a generator of its own, so that its answer does not depend on
    which other prompts share its batch.
    """

    def __init__(self, parameters: dict[str, Any], prompts: list[list[int]]) -> None:
        self._parameters = parameters
        temperature = parameters.get("temperature", 1.0 if parameters.get("do_sample") else 0.0)
        self._temperature = temperature if parameters.get("do_sample", True) else 0.0
        self._generators = [torch.Generator() for _ in prompts]
        for generator, prompt in zip(self._generators, prompts, strict=True):
            if (seed := parameters.get("seed")) is None:
                generator.seed()
            else:
                generator.manual_seed(
                    int(hashlib.sha256(orjson.dumps([seed, prompt])).hexdigest()[:15], 16)
                )

    def __call__(
        self, logits: torch.Tensor, rows: list[int], written: list[list[int]]
    ) -> list[int]:
        if penalty := self._parameters.get("repetition_penalty"):
            for scores, row in zip(logits, rows, strict=True):
                seen = scores[written[row]]
                scores[written[row]] = torch.where(seen > 0, seen / penalty, seen * penalty)
        if not self._temperature:
            return list(logits.argmax(-1).tolist())
        odds = (logits / self._temperature).softmax(-1)
        top_k, top_p = self._parameters.get("top_k"), self._parameters.get("top_p", 1)
        odds, tokens = odds.topk(min(top_k or odds.shape[-1], odds.shape[-1]))
        odds = odds / odds.sum(-1, keepdim=True)
        odds = odds.masked_fill(odds.cumsum(-1) - odds > top_p, 0).cpu()
        return [
            int(tokens[at, int(torch.multinomial(odds[at], 1, generator=self._generators[row]))])
            for at, row in enumerate(rows)
        ]
