"""Getting the collections that a suite names."""

from evalmill.flows.scheduler import Scheduler
from evalmill.schemas.collections import CollectionSpec, CollectionUse
from evalmill.schemas.suite import Suite
from evalmill.tasks.ingest.ingestion import source_digest
from evalmill.tasks.ingest.tasks import IngestJob, ingest
from evalmill.tasks.store.collections import StoredCollection, make_current, open_collection
from evalmill.tasks.store.workspace import Workspace


def collect(scheduler: Scheduler, workspace: Workspace, spec: CollectionSpec) -> StoredCollection:
    if spec.path is None:
        return open_collection(workspace, spec.label)
    job = IngestJob(workspace, spec, source_digest(spec))
    return scheduler.call(ingest, f"ingest {spec.label}", job)


def collect_all(scheduler: Scheduler, workspace: Workspace, suite: Suite) -> list[CollectionUse]:
    uses = []
    for spec in suite.collections:
        stored = collect(scheduler, workspace, spec)
        make_current(stored, chosen=False)
        uses.append(use_of(stored, spec, suite))
    return uses


def use_of(stored: StoredCollection, spec: CollectionSpec, suite: Suite) -> CollectionUse:
    """The entry's settings win over the suite's, and those over what was stored with the cases."""
    choices = (spec.evaluators, suite.evaluators, stored.record.evaluators)
    return CollectionUse(
        name=stored.record.name,
        digest=stored.record.digest,
        groups=spec.groups or stored.record.groups,
        evaluators=next(choice for choice in choices if choice is not None),
        instruction=spec.instruction,
    )
