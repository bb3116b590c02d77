"""The summary's tables of comparisons and of the gate's checks."""

from collections.abc import Iterator, Sequence

from evalmill.schemas.decisions import Check, Comparison, Decisions, RunComparison
from evalmill.tasks.report.text_tables import TextTable, tidied
from evalmill.tasks.stats import wording

_MOST_CHECKS_LISTED = 12
_MOST_NOTES = 8
_WORST_FIRST = {"worse": 0, "better": 1, "unclear": 2}
_HEADERS = [
    *("Collection", "Prompt", "Model", "Evaluator", "Before", "After", "Difference [95%]"),
    *("Verdict", "n", "Broke / fixed", "Not paired"),
]


def decision_tables(decisions: Decisions) -> Iterator[TextTable]:
    is_gated = any(check.rule == "baseline" for check in decisions.checks)
    for name, earlier in (("the baseline", decisions.baseline), ("the oldest", decisions.oldest)):
        if earlier is not None and (is_gated or any(one.n for one in earlier.comparisons)):
            yield from _since(name, earlier, in_full=is_gated)
    yield from _gate(decisions.checks)


def _since(name: str, earlier: RunComparison, *, in_full: bool) -> list[TextTable]:
    title = f"Since {name} run, {earlier.run_id} (alpha {earlier.alpha:g})"
    shown = earlier.comparisons
    if not in_full:
        # Where nobody asked for a baseline, only a clear change is worth their time.
        shown = [one for one in shown if one.verdict != "unclear"]
    return comparison_table(title, shown, earlier.notes if shown or in_full else [])


def comparison_table(
    title: str, comparisons: Sequence[Comparison], notes: Sequence[str] = ()
) -> list[TextTable]:
    collections = {one.collection for one in comparisons}
    prompts = {name for one in comparisons for name in (one.prompt_name, one.against_prompt_name)}
    rows = [
        [
            one.collection if len(collections) > 1 else "",
            _versus(one.prompt_name, one.against_prompt_name) if len(prompts) > 1 else "",
            _versus(one.model, one.against_model),
            one.evaluator,
            wording.level(one, one.before),
            wording.level(one, one.after),
            wording.change(one),
            _verdict(one),
            f"{one.n:,}",
            f"{one.broke:,} / {one.fixed:,}",
            wording.unpaired(one),
        ]
        for one in sorted(comparisons, key=lambda one: _WORST_FIRST[one.verdict])
    ]
    remarks = list(notes[:_MOST_NOTES])
    if len(notes) > _MOST_NOTES:
        remarks.append(f"{len(notes) - _MOST_NOTES:,} more such notes are left out.")
    return tidied(TextTable(title, _HEADERS, rows, remarks))


def _versus(name: str, against: str) -> str:
    return name if name == against else f"{against} → {name}"


def _verdict(one: Comparison) -> str:
    if not one.n:
        return "not compared"
    text = f"{one.verdict}, {wording.significance(one)}"
    return f"{text}; {wording.sensitivity(one)}" if one.verdict == "unclear" else text


def _gate(checks: list[Check]) -> list[TextTable]:
    if all(check.rule in ("complete", "max_error_rate") for check in checks):
        # The user set no gate, and the run's reason says why it is incomplete.
        return []
    failed = [check for check in checks if not check.passed]
    # A comparison that passed has its row in the table above.
    passed = [
        check
        for check in checks
        if check.passed
        and check.rule != "max_error_rate"
        and not (check.rule == "baseline" and check.evaluator)
    ]
    listed = failed + passed[: max(_MOST_CHECKS_LISTED - len(failed), 0)]
    rows = [["passed" if one.passed else "FAILED", one.subject, one.reason] for one in listed]
    count = f"{len(checks) - len(failed):,} of {len(checks):,} checks passed."
    if listed and (unlisted := len(checks) - len(listed)):
        count += f" The table leaves out {unlisted:,} that passed."
    return tidied(TextTable("Gate", ["Check", "Of", "Reason"], rows, [count]))
