from pathlib import Path

import evalmill
from evalmill.cli.options import EvaluatorOption, JsonOption, WorkspaceOption, parse_entries
from evalmill.cli.run import finish


def command(
    run: str,
    suite: Path | None = None,
    /,
    *,
    evaluator: EvaluatorOption = None,
    workspace: WorkspaceOption = None,
    json: JsonOption = False,
) -> int:
    """Make a new run from a run's answers, without asking the tested models.

    Args:
        run: A run's id, a unique prefix, or `last`.
        suite: Where to take the evaluators, the gate and the targets from. Default: the run's own.
    """
    evaluators = parse_entries(evaluator)
    return finish(
        lambda: evalmill.rescore(run, suite, evaluators=evaluators, workspace=workspace), json
    )
