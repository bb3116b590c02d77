"""Which earlier runs a run is set against."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import islice

from evalmill.schemas.decisions import RunComparison
from evalmill.schemas.errors import InputError
from evalmill.schemas.runs import RunRecord
from evalmill.tasks.aggregate.comparing import compare_runs
from evalmill.tasks.store.decisions import pinned_run_id
from evalmill.tasks.store.outcomes import counterparts
from evalmill.tasks.store.runs import StoredRun, find_run, read_run, run_ids

_SEARCHED_FOR_A_WHOLE_RUN = 20
_OLD_VERSIONS_TRIED = 5


def named_baseline(run: StoredRun) -> StoredRun | None:
    """The run that the gate names, else the suite's pinned one. InputError if it cannot serve."""
    suite = run.record.suite
    reference, advice = suite.gate.baseline, ""
    if reference in (None, "last"):
        reference = pinned_run_id(run.workspace, suite.name)
        advice = " It is the suite's pinned baseline: pin another, or use `evalmill pin --clear`."
    if reference is None:
        return None
    try:
        baseline = find_run(run.workspace, reference)
    except InputError as error:
        raise InputError(f"The baseline cannot be read. {error}{advice}") from None
    if not baseline.record.finished:
        raise InputError(f"Run {baseline.id} is {baseline.record.status}, so it is no baseline.")
    return baseline


def find_baseline(run: StoredRun) -> StoredRun | None:
    if named := named_baseline(run):
        return named
    # A trial of one model or one evaluator must not leave the others unchecked the next night.
    newest = None
    for other in islice(_candidates(run, _earlier_ids(run)), _SEARCHED_FOR_A_WHOLE_RUN):
        if _tests_as_much(other.record, run.record):
            return other
        newest = newest or other
    return newest


def since_oldest(run: StoredRun, baseline: StoredRun) -> RunComparison | None:
    """Against the suite's oldest passed run that has cases in common with this one."""
    ids = [run_id for run_id in reversed(_earlier_ids(run)) if run_id < baseline.id]
    tried: set[object] = set()
    for other in _candidates(run, ids):
        version = _version(other.record)
        # Where the cases are new every night, a year of runs is not read to find that out.
        is_promising = len(tried) < _OLD_VERSIONS_TRIED or version == _version(run.record)
        if version not in tried and is_promising:
            tried.add(version)
            found = compare_runs(other, run, run.record.suite.gate.alpha)
            if any(one.n for one in found.comparisons):
                return found
    return None


def _earlier_ids(run: StoredRun) -> list[str]:
    """Newest first. A rescored run stands where its answers were given."""
    record = run.record
    with suppress(InputError, OSError):
        while record.rescored_from:
            record = read_run(run.workspace, record.rescored_from).record
    return [one for one in run_ids(run.workspace) if one < (record.rescored_from or record.run_id)]


def _candidates(run: StoredRun, ids: Iterable[str]) -> Iterator[StoredRun]:
    for run_id in ids:
        try:
            other = read_run(run.workspace, run_id)
        except (InputError, OSError):
            # It may be any suite's, and one damaged record must not stop them all.
            continue
        record = other.record
        is_own = record.suite.name == run.record.suite.name and record.status == "passed"
        if is_own and record.rescored_from is None and _holds_the_cases(record, run.record):
            yield other


def _holds_the_cases(other: RunRecord, record: RunRecord) -> bool:
    """A larger --limit or --sample holds a smaller one."""
    if other.sample is None and other.limit is None:
        return True
    if other.limit is None:
        return record.sample is not None and record.sample <= (other.sample or 0)
    return record.sample == other.sample and (record.limit or other.limit + 1) <= other.limit


def _names(record: RunRecord) -> tuple[frozenset[str], frozenset[str], frozenset[tuple[str, str]]]:
    return (
        frozenset(model.label for model in record.suite.models),
        frozenset(prompt.name for prompt in record.suite.prompts),
        frozenset((use.name, one.label) for use in record.collections for one in use.evaluators),
    )


def _version(record: RunRecord) -> object:
    return _names(record), tuple(use.digest for use in record.collections)


def _tests_as_much(other: RunRecord, record: RunRecord) -> bool:
    (old_models, old_prompts, old_checks), (models, prompts, checks) = _names(other), _names(record)
    return (
        counterparts(old_models, models).keys() == models
        and counterparts(old_prompts, prompts).keys() == prompts
        and old_checks >= checks
    )
