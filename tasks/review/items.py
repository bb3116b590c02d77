"""What a reviewer is shown of an answer. Nothing here names the model or a verdict."""

import base64
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import orjson

from evalmill.tasks.models.calls import parts_of, text_of


def item_of(answer: Mapping[str, Any]) -> dict[str, Any]:
    """`answer` is a row of `LabelledRun.with_texts`. The prompt is the one that was sent."""
    case, sent = answer["case"], orjson.loads(answer["sent"])
    last = max((at for at, turn in enumerate(sent) if turn["role"] == "user"), default=None)
    prompt = case["prompt"] if last is None else text_of(sent[last])
    context = case["context"] or ""
    prompt = prompt.removeprefix(f"{context}\n\n") if context else prompt
    passages = [context] if context else []
    return {
        "answer_id": answer["answer_id"],
        "collection": answer["collection"],
        "case_id": answer["case_id"],
        "conversation": [
            {"role": turn["role"], "text": text_of(turn)}
            for at, turn in enumerate(sent)
            if at != last
        ],
        "context": [*passages, *(answer["retrieved"] or [])],
        "prompt": prompt,
        "answer": answer["response"],
        "status": answer["status"],
        "targets": case["targets"],
    }


def images_of(answer: Mapping[str, Any], media: Path) -> list[dict[str, str]]:
    """Stored images as `data`. One at an address is only named: the page fetches nothing."""
    images = []
    for turn in orjson.loads(answer["sent"]):
        for part in parts_of(turn):
            if part["type"] == "text":
                continue
            images.append({"name": part.get("url") or "missing from the workspace"})
            with suppress(OSError, KeyError):
                encoded = base64.b64encode((media / Path(part["digest"]).name).read_bytes())
                images[-1] = {"data": f"data:{part['media_type']};base64,{encoded.decode()}"}
    return images
