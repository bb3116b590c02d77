"""The verb that keeps Prefect's server and UI running, with suites on their schedules."""

import asyncio
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from evalmill.api.progress import say
from evalmill.flows.server import ServerProcess, prefect_server, standing_port
from evalmill.schemas.errors import EvalmillError, InputError
from evalmill.schemas.runs import ServerRecord
from evalmill.schemas.suite import Suite
from evalmill.suites.loading import load_suite, suite_file
from evalmill.tasks.models.secrets import public_url
from evalmill.tasks.store.files import write_record
from evalmill.tasks.store.workspace import PathLike, Workspace


def serve(*suites: PathLike, port: int = 4200, workspace: PathLike | None = None) -> None:
    """Run each suite on its schedule, until interrupted.

    Prefect's server and UI are started on loopback, and this workspace's runs report to them.
    With suites and PREFECT_API_URL, that server is used instead.
    """
    place = Workspace.at(workspace)
    loaded = _load(suites, place)
    place.create()
    with suppress(KeyboardInterrupt):
        if loaded and (url := os.environ.get("PREFECT_API_URL")):
            say(f"Using Prefect's server at {public_url(url)}. Ctrl-C ends the schedules.")
            _keep_schedules(loaded, place)
            return
        with _own_server(port, place) as server:
            if loaded:
                os.environ["PREFECT_API_URL"] = f"http://127.0.0.1:{server.port}/api"
                _keep_schedules(loaded, place)
                return
            server.process.wait()
            raise EvalmillError(f"Prefect's server ended: {server.last_words()}")


def _load(sources: tuple[PathLike, ...], workspace: Workspace) -> dict[Path, Suite]:
    suites: dict[Path, Suite] = {}
    for source in sources:
        if (path := suite_file(source)) is None:
            raise InputError(f"{source} is no suite. `evalmill init --from {source}` writes one.")
        # Each run reads its own .env files, so that one suite's keys do not reach another.
        suite = load_suite(path, workspace)
        if any(other.name == suite.name for other in suites.values()):
            raise InputError(f"Two suites are called {suite.name!r}. Give each its own `name`.")
        suites[path] = suite
    return suites


@contextmanager
def _own_server(port: int, workspace: Workspace) -> Iterator[ServerProcess]:
    if standing := standing_port(workspace):
        raise InputError(f"This workspace has a server already, at http://127.0.0.1:{standing}.")
    server = ServerProcess(port, with_ui=True)
    try:
        server.begin()
        server.wait_until_ready()
        write_record(workspace.server_file, ServerRecord(port=server.port))
        say(f"Prefect's UI is at http://127.0.0.1:{server.port}. Ctrl-C ends it.")
        yield server
    finally:
        workspace.server_file.unlink(missing_ok=True)
        server.end()
        server.process.wait()


def _keep_schedules(suites: dict[Path, Suite], workspace: Workspace) -> None:
    with prefect_server(workspace), suppress(SystemExit):
        from evalmill.api.scheduling import keep_schedules

        asyncio.run(keep_schedules(suites, workspace))
