"""A dry run. It is no flow: it asks nothing, and leaves no run behind."""

import tempfile
from pathlib import Path

from evalmill.flows.collecting import collect_all
from evalmill.flows.querying import by_store
from evalmill.flows.scheduler import Unscheduled
from evalmill.flows.scoring import Scoring
from evalmill.tasks.models.session import Session
from evalmill.tasks.query.estimate import Estimate, estimate
from evalmill.tasks.query.planning import plan
from evalmill.tasks.query.probing import Probe, probe
from evalmill.tasks.query.recorded import plan_recorded
from evalmill.tasks.store.runs import StoredRun


def estimate_run(run: StoredRun, *, with_probes: bool) -> tuple[list[Estimate], list[Probe]]:
    record, scheduler = run.record, Unscheduled()
    record.collections = record.collections or collect_all(scheduler, run.workspace, record.suite)
    estimates, probes = [], []
    session = Session(run.workspace, run.id, record.suite.budget_usd)
    with session, tempfile.TemporaryDirectory() as folder:
        Scoring(scheduler, run, session)
        for model in record.suite.models:
            if model.provider == "recorded":
                rows = sum(shard.rows.height for shard in plan_recorded(run, model))
                estimates.append(Estimate(model.label, rows, rows, 0, 0.0, 0.0, "in the file"))
        for models in by_store(run, session):
            shards = plan(run, session, models, Path(folder))
            counted: set[int] = set()
            for model in models:
                client, own = session.client(model), [one for one in shards if one.model == model]
                estimates.append(estimate(client, own, counted, fresh=record.fresh))
                if with_probes and own:
                    direct = session.client(model.model_copy(update={"batch": False}))
                    probes.append(probe(direct, own[0]))
    return estimates, probes
