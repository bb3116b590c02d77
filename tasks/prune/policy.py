"""What counts as old."""

import re
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from evalmill.schemas.errors import InputError

_SECONDS = {"s": 1, "h": 3600, "d": 24 * 3600, "w": 7 * 24 * 3600}


@dataclass(frozen=True)
class Policy:
    """With both limits, a run is old only if it is so by both."""

    before: datetime | None
    keep: int | None

    @classmethod
    def of(cls, older_than: str | timedelta | None, keep: int | None) -> "Policy":
        if older_than is None and keep is None:
            raise InputError("Say what is old: --older-than 90d, --keep 30, or both.")
        if keep is not None and keep < 0:
            raise InputError(f"--keep should be a number of runs, 0 or more, not {keep}.")
        return cls(None if older_than is None else _ago(older_than), keep)

    def is_recent(self, used: datetime) -> bool:
        return self.before is not None and used >= self.before


def _ago(age: str | timedelta) -> datetime:
    # No `m`, which some would take for months and others for minutes.
    found = re.fullmatch(r"(\d+(?:\.\d+)?) ?([shdw])", str(age).strip().lower())
    try:
        length = timedelta(seconds=float(found[1]) * _SECONDS[found[2]]) if found else age
        if isinstance(length, timedelta) and length >= timedelta():
            return datetime.now(UTC) - length
    except OverflowError:
        return datetime.min.replace(tzinfo=UTC)
    raise InputError(
        f"--older-than takes a number with s, h, d or w, such as 90d or 12h, not {str(age)!r}."
    )
