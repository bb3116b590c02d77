"""Scoring each part of a run's responses as it arrives."""

from functools import partial

from evalmill.flows.scheduler import Scheduler
from evalmill.tasks.evaluate.base import Scope
from evalmill.tasks.evaluate.registry import build, is_cacheable
from evalmill.tasks.evaluate.tasks import ScoreJob, score_by_models, score_by_rules
from evalmill.tasks.models.session import Session
from evalmill.tasks.store.parts import Part
from evalmill.tasks.store.responses import ResponsePart
from evalmill.tasks.store.runs import StoredRun


class Scoring:
    def __init__(self, scheduler: Scheduler, run: StoredRun, session: Session) -> None:
        self.contents: list[str] | None = []
        """Digests of the responses. None once a score depends on more than those."""
        self._scheduler = scheduler
        self._run = run
        self._scopes = {use.name: Scope(run, use, session) for use in run.record.collections}
        for scope in self._scopes.values():
            for spec in scope.collection.evaluators:
                build(spec).prepare(scope)

    def submit(self, parts: list[ResponsePart]) -> None:
        for part in parts:
            specs = part.collection.evaluators
            rules = [spec for spec in specs if is_cacheable(spec)]
            others = [spec for spec in specs if spec not in rules]
            self.contents = (
                None if others or self.contents is None else sorted([*self.contents, part.content])
            )
            for task, kind, chosen in (
                (score_by_rules, "rules", rules),
                (score_by_models, "models", others),
            ):
                if chosen:
                    path = self._run.path / "scores" / f"{part.name}-{kind}.parquet"
                    job = ScoreJob(self._scopes[part.collection.name], part, chosen, path)
                    suite = self._run.record.suite.name
                    label = (
                        f"score {suite}: {part.model}, {part.collection.name}, shard {part.name}"
                    )
                    self._scheduler.submit(task, label, job, partial(_adopt, job))


def _adopt(job: ScoreJob, scores: Part) -> None:
    """A cache hit points into an earlier run, and a run's folder holds all of its own tables."""
    if scores.path != job.path:
        job.write(scores.read())
