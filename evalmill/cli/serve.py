import evalmill
from evalmill.cli.options import JsonOption, WorkspaceOption
from evalmill.cli.output import print_json


def command(
    *, port: int = 4200, workspace: WorkspaceOption = None, json: JsonOption = False
) -> None:
    """Keep Prefect's server and UI running on loopback. This workspace's runs report to it.

    Args:
        port: 0 takes any free port.
    """
    evalmill.serve(port=port, workspace=workspace)
    if json:
        print_json({"status": "stopped"})
