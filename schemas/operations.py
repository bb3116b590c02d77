"""When a suite runs unattended, and who is told."""

import re
from typing import Self
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from pydantic import field_serializer, field_validator, model_validator

from evalmill.schemas.base import Settings

NOT_STORED = "(not stored)"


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
