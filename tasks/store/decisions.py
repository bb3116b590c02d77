"""What was concluded from a run, and which run a suite has pinned."""

from pathlib import Path

from evalmill.schemas.decisions import Decisions, Pin
from evalmill.tasks.store.files import digest, read_record, write_record
from evalmill.tasks.store.runs import StoredRun
from evalmill.tasks.store.workspace import Workspace


def read_decisions(run: StoredRun) -> Decisions:
    """Empty for a run that stopped before it was concluded."""
    path = run.path / "decisions.json"
    return read_record(path, Decisions) if path.is_file() else Decisions()


def write_decisions(run: StoredRun, decisions: Decisions) -> None:
    write_record(run.path / "decisions.json", decisions)


def _pin_path(workspace: Workspace, suite: str) -> Path:
    # A suite's name is any text, so it cannot name a file.
    return workspace.root / "pins" / f"{digest(suite)}.json"


def pinned_run_id(workspace: Workspace, suite: str) -> str | None:
    path = _pin_path(workspace, suite)
    return read_record(path, Pin).run_id if path.is_file() else None


def set_pin(workspace: Workspace, suite: str, run_id: str | None) -> None:
    path = _pin_path(workspace, suite)
    if run_id is None:
        path.unlink(missing_ok=True)
    else:
        write_record(path, Pin(suite=suite, run_id=run_id))
