"""From a run's metrics and scores to its comparisons, its checks and its status."""

import polars as pl

from evalmill.schemas.decisions import Check, Decisions
from evalmill.schemas.errors import InputError
from evalmill.schemas.runs import RunStatus
from evalmill.tasks.aggregate.baselines import find_baseline, since_oldest
from evalmill.tasks.aggregate.comparing import compare_rivals, compare_runs
from evalmill.tasks.aggregate.gate import (
    baseline_checks,
    bound_checks,
    error_checks,
    pass_rate_checks,
)
from evalmill.tasks.store.runs import StoredRun


def decide(run: StoredRun, metrics: pl.DataFrame, stops: list[str]) -> Decisions:
    """`stops` are the reasons that left work undone."""
    gate = run.record.suite.gate
    decisions = Decisions(rivals=compare_rivals(run))
    checks = [Check(rule="complete", passed=False, reason=_sentences(stops))] if stops else []
    checks += error_checks(run, metrics)
    # What is missing from an unfinished run says nothing about the model.
    if all(check.passed for check in checks):
        checks += pass_rate_checks(gate, metrics)
        checks += [check for bound in gate.bounds for check in bound_checks(bound, metrics)]
        checks += _against_earlier_runs(run, decisions)
    decisions.checks = checks
    return decisions


def _sentences(reasons: list[str]) -> str:
    """A provider's words may lack a full stop."""
    return " ".join([*(f"{reason.rstrip('. ')}." for reason in reasons[:-1]), reasons[-1]])


def _against_earlier_runs(run: StoredRun, decisions: Decisions) -> list[Check]:
    gate = run.record.suite.gate
    try:
        baseline = find_baseline(run)
    except InputError as error:
        failure = Check(rule="complete", passed=False, reason=str(error))
        return [failure] if gate.checks_baseline else []
    if baseline is not None:
        decisions.baseline = compare_runs(baseline, run, gate.alpha)
        decisions.oldest = since_oldest(run, baseline)
    return list(baseline_checks(gate, decisions.baseline)) if gate.checks_baseline else []


def outcome(checks: list[Check]) -> tuple[RunStatus, str | None]:
    """The run's status, and the reason in one line."""
    undone = [check for check in checks if check.leaves_incomplete]
    failed = undone or [check for check in checks if not check.passed]
    if not failed:
        return "passed", None
    first = failed[0]
    if first.rule == "complete":
        return "incomplete", first.reason
    reason = " ".join(f"{first.subject}: {first.reason}".split())
    if undone:
        return "incomplete", reason
    count = f" {len(failed)} of {len(checks)} checks. First" if len(failed) > 1 else ""
    return "failed", f"The gate failed{count}: {reason}"


def notes_on_power(decisions: Decisions) -> list[str]:
    """A check that could not have failed must not pass for reassurance."""
    is_gated = any(check.rule == "baseline" for check in decisions.checks)
    compared = decisions.baseline.comparisons if is_gated and decisions.baseline else []
    blind = (one for one in compared if one.n and one.verdict == "unclear" and not one.detectable)
    return [
        f"{name} has too few independent cases for any drop to fail the gate against its "
        "baseline. Add cases, or set gate.min_pass_rate."
        for name in dict.fromkeys(one.collection for one in blind)
    ]


def notes_on_groups(run: StoredRun, metrics: pl.DataFrame) -> list[str]:
    sliced = set(metrics.select("collection", "slice").unique().iter_rows())
    answered = set(metrics["collection"].unique())
    return [
        f"No answered case of {use.name} has a value for the group {group.name!r}, "
        f"so nothing is sliced by it. Check its {'pattern' if group.pattern else 'key'}."
        for use in run.record.collections
        for group in use.groups
        if use.name in answered and (use.name, group.name) not in sliced
    ]
