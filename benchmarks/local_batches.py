"""`local:` beside transformers' own `generate`, one prompt at a time. Loading is left out."""

import argparse
import json
import tempfile
import time
from itertools import islice
from pathlib import Path

import torch
import transformers

from evalmill.schemas.models import ModelSpec
from evalmill.tasks.models.calls import Request
from evalmill.tasks.models.session import Session
from evalmill.tasks.store.workspace import Workspace


def ours(model: str, chats: list[list[dict[str, str]]], cap: int) -> tuple[float, list[str]]:
    with tempfile.TemporaryDirectory() as folder, Session(Workspace.at(folder), "bench") as session:
        client = session.client(ModelSpec(id=f"local:{model}", parameters={"max_tokens": cap}))
        client.answers([Request([{"role": "user", "content": "Say hi."}])])
        started = time.perf_counter()
        answers = client.answers([Request(chat) for chat in chats])
        return time.perf_counter() - started, answers["response"].to_list()


def one_at_a_time(
    model: str, chats: list[list[dict[str, str]]], cap: int
) -> tuple[float, list[str]]:
    tokenizer = transformers.AutoTokenizer.from_pretrained(model)
    network = transformers.AutoModelForCausalLM.from_pretrained(model, dtype=torch.float32)
    started, answers = time.perf_counter(), []
    for chat in chats:
        given = tokenizer.apply_chat_template(chat, add_generation_prompt=True, return_tensors="pt")
        written = network.generate(**given, max_new_tokens=cap, do_sample=False)
        answers.append(
            tokenizer.decode(written[0, given["input_ids"].shape[1] :], skip_special_tokens=True)
        )
    return time.perf_counter() - started, answers


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("questions", type=Path, help="JSONL with a `question` on each line")
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    parser.add_argument("--count", type=int, default=64)
    parser.add_argument("--max-tokens", type=int, default=32)
    options = parser.parse_args()
    with options.questions.open(encoding="utf-8") as lines:
        rows = map(json.loads, islice(lines, options.count))
        chats = [[{"role": "user", "content": row["question"]}] for row in rows]
    batched_s, batched = ours(options.model, chats, options.max_tokens)
    single_s, single = one_at_a_time(options.model, chats, options.max_tokens)
    same = sum(map(str.__eq__, batched, single))
    print(f"local: {batched_s:.1f} s; singly {single_s:.1f} s; {single_s / batched_s:.1f} times")
    print(f"{same} of {len(chats)} answers are the same")


if __name__ == "__main__":
    main()
