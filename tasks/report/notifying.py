"""Telling people that an unattended run needs them."""

import html
import time
from dataclasses import asdict, dataclass
from typing import Any

import httpx

from evalmill.schemas.errors import EvalmillError
from evalmill.schemas.operations import NOT_STORED, Notify
from evalmill.tasks.models.secrets import Secrets

_WAITS_S = (0, 2, 10)
_LONGEST_REASON = 1500


@dataclass(frozen=True)
class Notice:
    suite: str
    status: str
    """`failed`, `incomplete`, `crashed` or `unpublished`."""
    reason: str
    run_id: str | None = None
    flow_run_url: str | None = None
    report: str | None = None
    resume: str | None = None

    @property
    def subject(self) -> str:
        return f"evalmill: {self.suite} {self.status}"

    @property
    def body(self) -> str:
        places = {
            "In Prefect": self.flow_run_url,
            "Report": self.report,
            "To continue": self.resume,
        }
        lines = (f"{name}: {place}" for name, place in places.items() if place)
        # A reason can quote a server. Chat programs would read <!channel> in it as a command.
        return "\n".join([html.escape(self.reason[:_LONGEST_REASON], quote=False), *lines])


def send(notice: Notice, way: Notify) -> None:
    """Raises EvalmillError, with words that hold no secret."""
    if way.block:
        _through_block(notice, way.block)
    elif way.webhook and way.webhook != NOT_STORED:
        _post(
            Secrets().expand(way.webhook),
            {"text": f"{notice.subject}\n{notice.body}", **asdict(notice)},
        )


def _post(url: str, payload: dict[str, Any]) -> None:
    for wait in _WAITS_S:
        time.sleep(wait)
        try:
            reply = httpx.post(url, json=payload, timeout=20)
        except (httpx.HTTPError, httpx.InvalidURL) as error:
            problem = type(error).__name__
            continue
        if reply.is_success:
            return
        problem = f"HTTP {reply.status_code}"
        if reply.status_code < 500 and reply.status_code != 429:
            break
    raise EvalmillError(f"The webhook did not take the notification: {problem}.")


def _through_block(notice: Notice, slug: str) -> None:
    import prefect.blocks.notifications  # noqa: F401
    from prefect.blocks.core import Block

    try:
        block: Any = Block.load(slug)
        block.notify(notice.body, subject=notice.subject)
    except Exception as error:
        raise EvalmillError(f"The block {slug!r} did not send: {type(error).__name__}.") from None
