"""When a suite runs unattended, who is told, and what is published and pruned."""

import re
from pathlib import Path
from typing import Annotated, Self
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from pydantic import (
    AfterValidator,
    AwareDatetime,
    BeforeValidator,
    ValidationInfo,
    field_serializer,
    field_validator,
    model_validator,
)

from evalmill.schemas.base import Record, Settings

NOT_STORED = "(not stored)"

_SCHEMES = ("s3", "gs", "file")
_CREDENTIALS = re.compile(r"://[^/]*(:.*)?@|[?&][^=&]*(key|secret|token|passw|sig)[^=&]*=", re.I)


class Schedule(Settings):
    shorthand = "cron"

    cron: str
    timezone: str = "UTC"

    @field_validator("timezone")
    @classmethod
    def _is_known(cls, name: str) -> str:
        try:
            ZoneInfo(name)
        except (ZoneInfoNotFoundError, ValueError, OSError):
            raise ValueError(f"expected a name such as Europe/Paris, not {name!r}") from None
        return name


class Notify(Settings):
    shorthand = "webhook"

    webhook: str | None = None
    block: str | None = None
    """A Prefect notification block, as TYPE/NAME."""

    @model_validator(mode="after")
    def _names_one_way(self) -> Self:
        if (self.webhook is None) == (self.block is None):
            raise ValueError("give either a `webhook` or a `block`")
        return self

    @field_serializer("webhook")
    def _without_secret(self, url: str | None) -> str | None:
        # Whoever knows a webhook's address can post to it, so all of it is a secret.
        return url if url is None or re.fullmatch(r"\$\{\w+\}", url) else NOT_STORED


def check_destination(url: str) -> str:
    """Raises ValueError, which does not quote the URL, since it may hold a secret."""
    scheme, is_url, rest = url.partition("://")
    if is_url and _CREDENTIALS.search(url):
        raise ValueError(
            "the URL holds credentials, which would be stored and shown. Take them out, and set "
            "AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY in the environment or in a .env file"
        )
    expected = "expected a folder, s3://BUCKET/PATH or gs://BUCKET/PATH"
    if is_url and scheme not in _SCHEMES:
        raise ValueError(f"{expected}, not {scheme}://")
    if not url.strip() or (is_url and not rest.partition("?")[0].strip("/")):
        raise ValueError(f"{expected}, and this names none")
    # Or a mistyped URL would quietly become a folder on this machine.
    if not is_url and re.match(r"\w{2,}:", url):
        raise ValueError(f"{expected}. Write :// after {url.partition(':')[0]}, or ./ before it")
    return url


def _beside_its_file(url: str, info: ValidationInfo) -> str:
    if "://" in url or url.startswith("${"):
        return url
    folder: Path = (info.context or {}).get("folder", Path.cwd())
    return str(folder / Path(url).expanduser())


PublishTo = Annotated[
    str,
    BeforeValidator(lambda value: str(value) if isinstance(value, Path) else value),
    AfterValidator(check_destination),
    AfterValidator(_beside_its_file),
]


class Publication(Record):
    """How publishing a run ended."""

    error: str | None = None


class Reuse(Record):
    """Somebody found answers that others had paid for in these files."""

    owner: str
    at: AwareDatetime
    files: list[str]
