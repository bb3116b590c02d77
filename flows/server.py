"""Which Prefect server a flow reports to. Importing this does not import Prefect."""

import os
import subprocess
import sys
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from http.client import HTTPConnection, HTTPException
from pathlib import Path

from evalmill.schemas.errors import EvalmillError, InputError
from evalmill.schemas.runs import ServerRecord
from evalmill.tasks.store.files import read_record
from evalmill.tasks.store.workspace import Workspace

_START_TIMEOUT_S = 180
_DEFAULTS = {
    "DO_NOT_TRACK": "1",
    "PREFECT_SERVER_ANALYTICS_ENABLED": "false",
    "PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY": "false",
    "PREFECT_TELEMETRY_ENABLE_RESOURCE_METRICS": "false",
    "PREFECT_SERVER_UI_SHOW_PROMOTIONAL_CONTENT": "false",
    # Prefect's log goes to its UI. The terminal gets our own progress and errors.
    "PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL": "CRITICAL",
}


def quieten_prefect() -> None:
    """Turn analytics off, unless the user turned them on. Call it before importing Prefect."""
    for name, value in _DEFAULTS.items():
        os.environ.setdefault(name, value)


def is_healthy(port: int, timeout_s: float) -> bool:
    connection = HTTPConnection("127.0.0.1", port, timeout=timeout_s)
    try:
        connection.request("GET", "/api/health")
        return connection.getresponse().read() == b"true"
    except (OSError, HTTPException):
        return False
    finally:
        connection.close()


def standing_port(workspace: Workspace) -> int | None:
    """The port of the server that `evalmill serve` keeps for this workspace, if it is up."""
    with suppress(OSError, InputError):
        port = read_record(workspace.server_file, ServerRecord).port
        return port if is_healthy(port, 5) else None
    return None


class ServerProcess:
    """Prefect's server as our child, which ends when we do, however we end."""

    def __init__(self, port: int = 0, *, with_ui: bool = False) -> None:
        quieten_prefect()
        self._log = tempfile.TemporaryFile()  # noqa: SIM115
        script = Path(__file__).with_name("server_process.py")
        self.process = subprocess.Popen(
            [sys.executable, "-P", str(script), str(port), "ui" if with_ui else "temporary"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._log,
            # Or Ctrl-C would end it before the run has been recorded.
            start_new_session=True,
        )
        assert self.process.stdout is not None
        announced = self.process.stdout.readline().strip()
        if not announced.isdigit():
            raise InputError(f"Cannot listen on port {port}: {self.last_words()}")
        self.port = int(announced)

    def begin(self) -> None:
        """Until now it has only imported, and has not touched Prefect's database."""
        assert self.process.stdin is not None
        with suppress(OSError):
            self.process.stdin.write(b"begin\n")
            self.process.stdin.flush()

    def wait_until_ready(self) -> None:
        if not is_healthy(self.port, _START_TIMEOUT_S):
            self.end()
            raise EvalmillError(f"Prefect's server did not start: {self.last_words()}")

    def end(self) -> None:
        assert self.process.stdin is not None
        with suppress(OSError):
            self.process.stdin.close()

    def last_words(self) -> str:
        with suppress(subprocess.TimeoutExpired):
            self.process.wait(10)
        self._log.seek(0)
        lines = self._log.read().decode(errors="replace").strip().splitlines()
        return "\n".join(lines[-3:]) or "it gave no reason"


_temporary: ServerProcess | None = None
"""Kept until the process ends, so that a notebook starts it once."""
_choosing = threading.Lock()


@contextmanager
def prefect_server(workspace: Workspace) -> Iterator[None]:
    """Use the configured server, else the workspace's standing one, else a temporary one."""
    global _temporary
    quieten_prefect()
    with _choosing:
        configured = bool(os.environ.get("PREFECT_API_URL"))
        port = None if configured else standing_port(workspace)
        if _temporary and _temporary.process.poll() is not None:
            _temporary = None
        # Started first, so that it and we import Prefect side by side.
        starting = None if configured or port or _temporary else ServerProcess()
        from prefect.settings import PREFECT_API_URL, get_current_settings, temporary_settings

        url = get_current_settings().api.url
        if starting and url:
            starting.end()
        elif starting:
            starting.begin()
            import evalmill.flows.running  # noqa: F401

            starting.wait_until_ready()
            _temporary = starting
        if not url:
            url = f"http://127.0.0.1:{port or (_temporary and _temporary.port)}/api"
    with temporary_settings({PREFECT_API_URL: url}):
        yield


def is_temporary(url: str | None) -> bool:
    return _temporary is not None and url == f"http://127.0.0.1:{_temporary.port}/api"
