"""Paired differences: from earlier runs, and between the run's own models and prompts."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from datetime import UTC

from evalmill.schemas.decisions import Comparison, RunComparison
from evalmill.tasks.report.findings import Findings
from evalmill.tasks.report.page.blocks import Badge, Intervals, Mark, Section
from evalmill.tasks.report.page.scales import (
    MEASURE_CHANGE,
    RATE_CHANGE,
    counted,
    number,
    percent,
    points,
)
from evalmill.tasks.report.page.scores import VERDICT_TONES

_PAIRED = "Cases are paired, and p is adjusted for the number of comparisons (Holm)."


def changes(found: Findings) -> Section | None:
    decisions = found.decisions
    earlier = {"the baseline": decisions.baseline, "the oldest comparable run": decisions.oldest}
    blocks = (block for name, run in earlier.items() if run for block in _since(found, name, run))
    return Section.of("Changes", f"This run less an earlier one. {_PAIRED}", blocks)


def _since(found: Findings, name: str, run: RunComparison) -> Iterator[Intervals]:
    def label(one: Comparison) -> str:
        renamed = (one.against_prompt_name, one.against_model) != (one.prompt_name, one.model)
        was = one.against_prompt_name if one.against_model == one.model else one.against_model
        return found.name(vars(one)) + (f" (was {was})" if renamed else "")

    when = f"{run.started_at.astimezone(UTC):%Y-%m-%d %H:%M} UTC"
    note = " ".join([f"Run {run.run_id} of {when}. Verdicts at α = {run.alpha:g}.", *run.notes])
    worst_first = sorted(run.comparisons, key=lambda one: one.verdict != "worse")
    return _charts(found, f"Since {name}", worst_first, label, ("broke", "fixed"), note)


def rivals(found: Findings) -> Section | None:
    def label(one: Comparison) -> str:
        other = {"prompt_name": one.against_prompt_name, "model": one.against_model}
        return f"{found.name(vars(one))} over {found.name(other)}"

    blocks = _charts(found, "Lead", found.decisions.rivals, label, ("lost", "won"), "")
    return Section.of("Head to head", f"{_PAIRED} Verdicts at α = 0.05.", blocks)


def _charts(
    found: Findings,
    title: str,
    comparisons: list[Comparison],
    label: Callable[[Comparison], str],
    words: tuple[str, str],
    note: str,
) -> Iterator[Intervals]:
    # Pass rates share an axis. Each measure has its own.
    charts: dict[str | None, dict[str, list[Comparison]]] = defaultdict(lambda: defaultdict(list))
    several = len(found.run.record.collections) > 1
    for one in comparisons:
        heading = f"{one.evaluator} on {one.collection}" if several else one.evaluator
        charts[None if one.metric == "pass_rate" else one.evaluator][heading].append(one)
    for measure, headed in charts.items():
        marks = [
            Mark(
                label(one),
                *(one.difference, one.low, one.high, one.n),
                heading=heading,
                badge=Badge(one.verdict, VERDICT_TONES[one.verdict]),
                remark=_remark(one, words),
            )
            for heading, listed in headed.items()
            for one in listed
        ]
        if measure is None:
            yield Intervals(title, "pass rate, in points", RATE_CHANGE, marks, note)
        else:
            yield Intervals(title, "mean score", MEASURE_CHANGE, marks, note)


def _remark(one: Comparison, words: tuple[str, str]) -> str:
    is_rate = one.metric == "pass_rate"
    parts = []
    if one.before is not None and one.after is not None:
        write = percent if is_rate else number
        down, up = words if is_rate else ("lower", "higher")
        parts += [f"{write(one.before)} → {write(one.after)}"]
        parts += [f"{one.broke:,} {down}, {one.fixed:,} {up}"]
    if one.p_adjusted is not None:
        parts.append("p < 0.001" if one.p_adjusted < 0.001 else f"p = {one.p_adjusted:.2g}")
    if one.verdict == "unclear" and one.n:
        if one.detectable is None:
            parts.append("too few cases to tell")
        else:
            size = f"{points(one.detectable)} points" if is_rate else number(one.detectable)
            parts.append(f"could detect {size}")
    if one.unpaired:
        parts.append(f"{counted(one.unpaired, 'case')} not paired")
    return " · ".join(part.replace(" ", "\N{NO-BREAK SPACE}") for part in parts)
