import evalmill
from evalmill.cli.options import JsonOption, WorkspaceOption
from evalmill.cli.output import print_json, print_text


def command(
    run: str = "last", /, *, workspace: WorkspaceOption = None, json: JsonOption = False
) -> None:
    """Measure a run's evaluators against people's labels, and correct its pass rates.

    Args:
        run: A run's id, a unique prefix, or `last`.
    """
    from evalmill.cli.summary import print_tables
    from evalmill.tasks.report.calibration import calibration_notes, calibration_tables

    found = evalmill.calibrate(run, workspace=workspace)
    if json:
        tables = {name: getattr(found, name).to_dicts() for name in ("calibrations", "reviewers")}
        print_json({"run_id": found.run_id, **tables})
        return
    print_tables(calibration_tables(found.calibrations, found.reviewers))
    for note in calibration_notes(found.calibrations):
        print_text(note)
