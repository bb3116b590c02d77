from pathlib import Path

import evalmill
from evalmill.cli import options
from evalmill.cli.output import print_json, print_text


def command(
    file: Path,
    /,
    *,
    name: str | None = None,
    map: options.MapOption = None,
    evaluator: options.EvaluatorOption = None,
    skip_invalid: bool = False,
    encoding: str = "utf-8",
    workspace: options.WorkspaceOption = None,
    json: options.JsonOption = False,
) -> None:
    """Store a file of tests as a collection."""
    stored = evalmill.ingest(
        file,
        name=name,
        map=options.parse_map(map),
        evaluators=options.parse_entries(evaluator),
        skip_invalid=skip_invalid,
        encoding=encoding,
        workspace=workspace,
    )
    if json:
        names = ("name", "path", "rows", "rejected", "mapping", "evaluators")
        print_json({name: getattr(stored, name) for name in names})
    else:
        print_text(f"Stored {stored.rows:,} cases as {stored.name}; {stored.rejected:,} rejected.")
