"""Calling a flow from a program that may exit as soon as it returns."""

import time
from concurrent.futures import ThreadPoolExecutor
from typing import Any
from uuid import UUID

import httpx
from prefect import Flow, get_client
from prefect.client.schemas.objects import State
from prefect.events.worker import EventsWorker
from prefect.logging.handlers import APILogWorker
from prefect.settings import get_current_settings

from evalmill.flows.scheduler import take_submitted_count
from evalmill.flows.server import is_temporary
from evalmill.schemas.errors import EvalmillError
from evalmill.tasks.models.secrets import public_url

_RECORDING_TIMEOUT_S = 30
_ENDED = ["COMPLETED", "FAILED", "CANCELLED", "CRASHED"]


def launch(flow: Flow[..., Any], **parameters: Any) -> State[Any]:
    """Returns the flow run's last state, or raises what the flow raised."""
    url = get_current_settings().api.url
    try:
        state: State[Any] = flow(**parameters, return_state=True)
    except (RuntimeError, httpx.HTTPError) as error:
        raise EvalmillError(
            f"Prefect's server at {public_url(url or '')} does not answer as it should: {error}\n"
            "Start it, or unset PREFECT_API_URL to use a temporary one."
        ) from error
    flow_run_id = state.state_details.flow_run_id
    submitted = take_submitted_count(flow_run_id)
    if flow_run_id and is_temporary(url):
        # In a thread, since these return coroutines where a notebook's event loop is running.
        with ThreadPoolExecutor(1) as thread:
            thread.submit(send_what_is_queued).result()
        _wait_until_recorded(flow_run_id, submitted)
    if isinstance(state.data, BaseException):
        raise state.data
    if isinstance(raised := getattr(state.data, "result", None), BaseException):
        raise raised
    return state


def send_what_is_queued() -> None:
    EventsWorker.drain_all(timeout=_RECORDING_TIMEOUT_S, at_exit=False)
    APILogWorker.drain_all(timeout=_RECORDING_TIMEOUT_S, at_exit=False)


def _wait_until_recorded(flow_run_id: UUID, task_runs: int) -> None:
    """Task runs reach the database through a queue, which a temporary server loses when it ends."""
    ended = {
        "task_runs": {
            "flow_run_id": {"any_": [str(flow_run_id)]},
            "state": {"type": {"any_": _ENDED}},
        }
    }
    deadline = time.monotonic() + _RECORDING_TIMEOUT_S
    with get_client(sync_client=True) as client:
        while time.monotonic() < deadline:
            if client.request("POST", "/task_runs/count", json=ended).json() >= task_runs:
                return
            time.sleep(0.05)
