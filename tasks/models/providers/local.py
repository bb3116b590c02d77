"""A transformers model in this process."""

import os
from collections.abc import Iterator, Sequence
from functools import cached_property
from importlib.util import find_spec
from pathlib import Path

from evalmill.schemas.errors import InputError
from evalmill.schemas.models import ModelSpec
from evalmill.tasks.models.calls import Answer, Request
from evalmill.tasks.models.targets import BatchedTarget


def require_local_extra(purpose: str) -> None:
    if find_spec("sentence_transformers") is None:
        raise InputError(f"{purpose} needs the `local` extra: pip install '.[local]'")
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")


def quieten_transformers() -> None:
    import transformers

    transformers.logging.set_verbosity_error()  # type: ignore[no-untyped-call]
    transformers.logging.disable_progress_bar()  # type: ignore[no-untyped-call]


def revision_of(model: str, revision: str | None = None) -> str:
    """What tells one state of a model from the next: its commit, or its files' sizes and times."""
    if Path(model).is_dir():
        files = sorted(path for path in Path(model).iterdir() if path.is_file())
        return repr([(path.name, path.stat().st_size, path.stat().st_mtime_ns) for path in files])
    from huggingface_hub import hf_hub_download

    try:
        return Path(hf_hub_download(model, "config.json", revision=revision)).parent.name
    except (OSError, ValueError) as error:
        cause = str(error).strip().splitlines()[0]
        raise InputError(
            f"{model!r} is no folder, and Hugging Face did not give it: {cause}"
        ) from None


class LocalModel(BatchedTarget):
    """`version` is the revision to load."""

    is_free = True

    @classmethod
    def check(cls, spec: ModelSpec, folder: Path) -> ModelSpec:
        if not (path := folder / os.path.expanduser(spec.model)).is_dir():  # noqa: PTH111
            return spec
        return spec.model_copy(update={"id": f"local:{path.resolve()}", "name": spec.label})

    @property
    def endpoint(self) -> str:
        return "local"

    @cached_property
    def _revision(self) -> str:
        require_local_extra("a local: model")
        return revision_of(self.spec.model, self.spec.version)

    def identity(self) -> object:
        return self._revision

    def answer_all(self, requests: Sequence[Request]) -> Iterator[list[tuple[int, Answer]]]:
        from evalmill.tasks.models.generation import answer_all

        return answer_all(self.spec.model, self._revision, requests)
