"""The verb that keeps Prefect's server and UI running."""

from evalmill.api.progress import say
from evalmill.flows.server import ServerProcess, standing_port
from evalmill.schemas.errors import EvalmillError, InputError
from evalmill.schemas.runs import ServerRecord
from evalmill.tasks.store.files import write_record
from evalmill.tasks.store.workspace import PathLike, Workspace


def serve(*, port: int = 4200, workspace: PathLike | None = None) -> None:
    """Serve Prefect's UI on loopback until interrupted. This workspace's runs report to it."""
    place = Workspace.at(workspace)
    place.create()
    if standing := standing_port(place):
        raise InputError(f"This workspace has a server already, at http://127.0.0.1:{standing}.")
    server = ServerProcess(port, with_ui=True)
    try:
        server.begin()
        server.wait_until_ready()
        write_record(place.server_file, ServerRecord(port=server.port))
        say(f"Prefect's UI is at http://127.0.0.1:{server.port}. Ctrl-C ends it.")
        server.process.wait()
        raise EvalmillError(f"Prefect's server ended: {server.last_words()}")
    except KeyboardInterrupt:
        pass
    finally:
        place.server_file.unlink(missing_ok=True)
        server.end()
        server.process.wait()
