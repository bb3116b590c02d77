"""From a run's scores to its metrics, its status and its summary."""

from evalmill.flows.scheduler import Scheduler
from evalmill.tasks.aggregate.gate import too_many_errors
from evalmill.tasks.aggregate.tasks import AggregateJob, aggregate
from evalmill.tasks.report.tasks import summarise
from evalmill.tasks.store.runs import StoredRun


def conclude(
    scheduler: Scheduler, run: StoredRun, stops: list[str], contents: list[str] | None
) -> None:
    """Sets the record's status and reason. `stops` are the reasons that left work undone."""
    record = run.record
    job = AggregateJob(run, contents)
    part = scheduler.call(aggregate, f"aggregate {record.suite.name}", job)
    metrics = part.read()
    if not part.path.is_relative_to(run.path):
        job.write(metrics)
    record.reason = " ".join(stops) or too_many_errors(run, metrics)
    record.status = "incomplete" if record.reason else "passed"
    scheduler.call(summarise, f"summarise {record.suite.name}", run)
