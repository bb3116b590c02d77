import evalmill
from evalmill.cli.options import JsonOption, WorkspaceOption
from evalmill.cli.output import print_json, print_text


def command(
    run: str,
    /,
    *,
    to: str | None = None,
    workspace: WorkspaceOption = None,
    json: JsonOption = False,
) -> None:
    """Copy a finished run's tables and report to a folder or an object store.

    Args:
        run: A run's id, a unique prefix, or `last`.
        to: A folder, or a URL such as s3://bucket/evals. Default: the suite's `publish`.
    """
    files = evalmill.publish(run, to=to, workspace=workspace)
    if json:
        print_json({"files": files})
    else:
        print_text("\n  ".join(["Published:", *files.values()]))
