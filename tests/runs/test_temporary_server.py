"""The one test that starts a Prefect server of its own, as a user's first run does."""

import os
import sqlite3
import subprocess
import sys
from contextlib import closing

from stand_in import sums, write_jsonl


def test_every_task_run_is_recorded_by_the_time_that_the_command_ends(workspace, server, tmp_path):
    write_jsonl(tmp_path / "sums.jsonl", sums(3))
    models = [f"openai:m{number}" for number in range(8)]
    command = [sys.executable, "-m", "evalmill", "run", "sums.jsonl", "--base-url", server.url]
    done = subprocess.run(
        [*command, "--evaluator", "equals", "--model", *models],
        env={**os.environ, "PREFECT_HOME": str(tmp_path / "home")},
        capture_output=True,
        text=True,
    )
    assert (done.returncode, "Traceback" in done.stderr) == (0, False)
    with closing(sqlite3.connect(tmp_path / "home" / "prefect.db")) as database:
        ended = database.execute(
            "select name from task_run where state_type = 'COMPLETED'"
        ).fetchall()
        artifacts = {kind for (kind,) in database.execute("select type from artifact")}
    names = [name for (name,) in ended]
    for verb in ("plan", "query", "score"):
        assert sum(name.startswith(f"{verb} sums: openai:m") for name in names) == len(models)
    assert {"aggregate sums", "summarise sums"} <= set(names)
    assert artifacts >= {"markdown", "progress"}
