from pathlib import Path

import evalmill
from evalmill.cli.options import JsonOption, WorkspaceOption
from evalmill.cli.output import print_json, print_text


def command(
    folder: Path = Path(), /, *, workspace: WorkspaceOption = None, json: JsonOption = False
) -> None:
    """Write a starter suite that runs as it is."""
    path = evalmill.init(folder)
    if json:
        print_json({"path": path.resolve()})
    else:
        print_text(f"Wrote {path}. Run it with: evalmill run {path}")
