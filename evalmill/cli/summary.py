"""How a run is printed, and its exit status."""

from evalmill.api.progress import say
from evalmill.api.results import Run
from evalmill.cli.output import print_json, print_table, print_text
from evalmill.tasks.report.summary import headline, summary_tables

_EXIT_STATUS = {"passed": 0, "failed": 1, "incomplete": 3, "running": 3}
_STYLE = {"passed": "bold green", "failed": "bold red"}


def print_run(run: Run, *, as_json: bool) -> int:
    stored = run._stored
    remarks = list(filter(None, [*stored.record.notes, run.reason]))
    if run.status == "incomplete":
        raised = " --budget-usd MORE" if "budget of" in (run.reason or "") else ""
        remarks.append(f"To continue: {stored.resume_command}{raised}")
    if as_json:
        names = ("run_id", "path", "status", "reason", "requests_sent", "spent_usd")
        print_json(
            {**{name: getattr(run, name) for name in names}, "metrics": run.metrics.to_dicts()}
        )
    else:
        for table in summary_tables(run.metrics):
            print_table(table.headers, table.rows)
            print_text()
        print_text(headline(stored), _STYLE.get(run.status, "bold yellow"))
    for remark in remarks:
        (say if as_json else print_text)(remark)
    return _EXIT_STATUS[run.status]
