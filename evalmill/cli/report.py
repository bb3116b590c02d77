from pathlib import Path

import evalmill
from evalmill.cli.options import JsonOption, JunitOption, MarkdownOption, WorkspaceOption
from evalmill.cli.output import print_json, print_text


def command(
    run: str = "last",
    /,
    *,
    to: Path | None = None,
    junit: JunitOption = None,
    markdown: MarkdownOption = None,
    workspace: WorkspaceOption = None,
    json: JsonOption = False,
) -> None:
    """Rebuild a run's report: one HTML file that needs no network.

    Args:
        run: A run's id, a unique prefix, or `last`.
        to: Write the page here. Default: report.html in the run's folder.
    """
    path = evalmill.report(run, to=to, junit=junit, markdown=markdown, workspace=workspace)
    if json:
        print_json({"path": path})
    else:
        print_text(f"Report: {path}")
