"""OpenAI's embeddings, as a model whose answer is a vector in JSON."""

from pathlib import Path
from typing import Any

import orjson

from evalmill.schemas.models import ModelSpec
from evalmill.tasks.models.calls import Answer, Request
from evalmill.tasks.models.providers.openai import OpenAI
from evalmill.tasks.models.providers.remote import count, text


class Embedding(OpenAI):
    def __init__(self, spec: ModelSpec, media: Path) -> None:
        super().__init__(spec, media)
        base = self.url.path.removesuffix("/chat/completions")
        self.url = self.url.copy_with(path=f"{base}/embeddings")

    def body(self, request: Request) -> dict[str, Any]:
        return {"model": self.spec.model, "input": request.prompt, **request.parameters}

    def read(self, data: dict[str, Any]) -> Answer:
        return Answer(
            response=orjson.dumps(data["data"][0]["embedding"]).decode(),
            served_model=text(data.get("model")),
            input_tokens=count((data.get("usage") or {}).get("prompt_tokens")),
            output_tokens=0,
        )
