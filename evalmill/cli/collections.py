import evalmill
from evalmill.cli.options import JsonOption, WorkspaceOption
from evalmill.cli.output import print_json, print_table


def command(*, workspace: WorkspaceOption = None, json: JsonOption = False) -> None:
    """List the stored collections."""
    found = evalmill.collections(workspace=workspace)
    if json:
        print_json(found.to_dicts())
    else:
        print_table(["Name", "Version", "Cases", "Description"], found.rows())
