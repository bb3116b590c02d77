"""A small model's view of whether one text follows from another."""

from collections.abc import Sequence
from functools import cache, lru_cache, partial
from pathlib import Path
from typing import Any

import numpy as np
import orjson
from numpy.typing import NDArray

from evalmill.schemas.errors import InputError
from evalmill.tasks.models.embeddings import stored_vectors
from evalmill.tasks.models.providers.local import (
    quieten_transformers,
    require_local_extra,
    revision_of,
)
from evalmill.tasks.store.files import digest
from evalmill.tasks.store.workspace import Workspace

DEFAULT_ENTAILMENT_MODEL = "MoritzLaurer/DeBERTa-v3-base-mnli-fever-anli"

_CLASSES = ("entailment", "contradiction")
_PAIRS_PER_BATCH = 32
_PAIRS_PER_FILE = 512
_MOST_TOKENS = 384


def entailment(
    pairs: Sequence[tuple[str, str]], workspace: Workspace | None, model: str
) -> NDArray[np.float32]:
    """For each premise and hypothesis, the probabilities of entailment and of contradiction."""
    if not pairs:
        return np.zeros((0, len(_CLASSES)), np.float32)
    revision = _revision(model)
    folder = workspace.embeddings / digest("entailment", model, revision) if workspace else None
    texts = [orjson.dumps(pair).decode() for pair in pairs]
    classify = partial(_classify, model=model, revision=revision)
    # A few at a time, so that an interrupted run keeps what it has computed.
    starts = range(0, len(texts), _PAIRS_PER_FILE)
    return np.concatenate(
        [stored_vectors(texts[at : at + _PAIRS_PER_FILE], folder, classify) for at in starts]
    )


def require_entailment_model(model: str) -> None:
    from huggingface_hub import hf_hub_download

    revision, folder = _revision(model), Path(model)
    path = folder / "config.json"
    if not folder.is_dir():
        path = Path(hf_hub_download(model, "config.json", revision=revision))
    config = orjson.loads(path.read_bytes()) if path.is_file() else {}
    labels = [label.lower() for label in config.get("id2label", {}).values()]
    if not set(labels).issuperset(_CLASSES):
        raise InputError(
            f"{model} is no entailment model: its classes should include {' and '.join(_CLASSES)}, "
            f"as those of {DEFAULT_ENTAILMENT_MODEL} do."
        )


@cache
def _revision(model: str) -> str:
    require_local_extra("answer_match")
    return revision_of(model)


def _classify(texts: list[str], model: str, revision: str) -> NDArray[np.float32]:
    import torch

    tokenizer, network = _load(model, revision)
    columns = {label.lower(): at for at, label in network.config.id2label.items()}
    odds = np.zeros((len(texts), len(_CLASSES)), np.float32)
    by_length = sorted(range(len(texts)), key=lambda at: len(texts[at]))
    for start in range(0, len(texts), _PAIRS_PER_BATCH):
        batch = by_length[start : start + _PAIRS_PER_BATCH]
        premises, hypotheses = zip(*(orjson.loads(texts[at]) for at in batch), strict=True)
        tokens = tokenizer(
            list(premises),
            list(hypotheses),
            padding=True,
            truncation=True,
            max_length=_MOST_TOKENS,
            return_tensors="pt",
        )
        with torch.inference_mode():
            classes = network(**tokens.to(network.device)).logits.softmax(-1)
        odds[batch] = classes[:, [columns[name] for name in _CLASSES]].cpu().numpy()
    return odds


@lru_cache(maxsize=1)
def _load(model: str, revision: str) -> tuple[Any, Any]:
    import torch
    import transformers

    quieten_transformers()
    pinned = None if Path(model).is_dir() else revision
    network = transformers.AutoModelForSequenceClassification.from_pretrained(
        model, revision=pinned, dtype=torch.float32
    )
    device = torch.accelerator.current_accelerator(check_available=True) or "cpu"
    return transformers.AutoTokenizer.from_pretrained(model, revision=pinned), network.to(device)
