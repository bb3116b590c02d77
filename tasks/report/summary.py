"""A run's summary as tables of text, for the terminal and for Markdown alike."""

import re
from dataclasses import dataclass
from typing import Any

import polars as pl

from evalmill.schemas.columns import VARIANT
from evalmill.tasks.store.runs import StoredRun

_Metrics = dict[str, dict[str, Any]]
_TITLES = {"collection": "Collection", "prompt_name": "Prompt", "model": "Model"}
_UNUSUAL = ("error", "truncated", "refused", "crashed", "skipped", "pending")


@dataclass(frozen=True)
class TextTable:
    headers: list[str]
    rows: list[list[str]]


def headline(run: StoredRun) -> str:
    record = run.record
    spent = "cost unknown" if record.spent_usd is None else f"{dollars(record.spent_usd)} spent"
    sent = f"{record.requests_sent:,} requests sent"
    return f"{record.suite.name}: {record.status}. Run {run.id}, {sent}, {spent}."


def summary_tables(metrics: pl.DataFrame) -> list[TextTable]:
    overall = metrics.filter(pl.col("slice").is_null(), pl.col("label").is_null())
    shown = [name for name in VARIANT if name == "model" or overall[name].n_unique() > 1]
    scores, responses = [], []
    for (*_, evaluator), group in overall.group_by(*VARIANT, "evaluator", maintain_order=True):
        found = {row["metric"]: row for row in group.iter_rows(named=True)}
        names = [group[name][0] for name in shown]
        if evaluator is None:
            responses.append([*names, *_response_cells(found)])
        else:
            scores.append([*names, evaluator, *_score_cells(found)])
    titles = [_TITLES[name] for name in shown]
    tables = [
        TextTable(
            [*titles, "Evaluator", "Pass rate [95%]", "Mean score [95%]", "n", "Left out"], scores
        ),
        TextTable(
            [*titles, "Answers", "Not ok", "Tokens in / out", "Cost", "Median latency [95%]"],
            responses,
        ),
    ]
    return [_without_empty_columns(table) for table in tables if table.rows]


def _score_cells(found: _Metrics) -> list[str]:
    rate, mean = found.get("pass_rate"), found["mean_score"]
    repeats_the_rate = rate is not None and rate["value"] == mean["value"]
    left_out = _unusual(found)
    if (floor := found.get("pass_rate_floor")) and floor["value"] is not None:
        left_out += f"; pass rate {floor['value']:.1%} if errors fail"
    return [
        with_interval(rate, "{:.1%}") if rate else "",
        "" if repeats_the_rate else with_interval(mean, "{:.3f}"),
        f"{(rate or mean)['n']:,}",
        left_out,
    ]


def _response_cells(found: _Metrics) -> list[str]:
    given, written, cost = (
        found[name]["value"] for name in ("input_tokens", "output_tokens", "cost_usd")
    )
    latency = found["latency_p50_s"]
    return [
        f"{found['error_rate']['n']:,}",
        _unusual(found),
        "" if given is None or written is None else f"{given:,.0f} / {written:,.0f}",
        "" if cost is None else dollars(cost),
        "" if latency["value"] is None else with_interval(latency, "{:.3g}") + " s",
    ]


def _unusual(found: _Metrics) -> str:
    rates = ((status, found.get(f"{status}_rate")) for status in _UNUSUAL)
    return ", ".join(
        f"{rate['value'] * rate['n']:,.0f} {status}"
        for status, rate in rates
        if rate and rate["value"]
    )


def with_interval(metric: dict[str, Any], form: str) -> str:
    if metric["value"] is None:
        return "none"
    value, low, high = (
        "?" if metric[end] is None else form.format(metric[end]) for end in ("value", "low", "high")
    )
    return f"{value} [{low}, {high}]"


def dollars(amount: float) -> str:
    return f"${amount:,.2f}" if amount == 0 or amount >= 0.1 else f"${amount:.4f}"


def _without_empty_columns(table: TextTable) -> TextTable:
    used = [at for at in range(len(table.headers)) if any(row[at] for row in table.rows)]
    return TextTable(
        [table.headers[at] for at in used], [[row[at] for at in used] for row in table.rows]
    )


def as_markdown(run: StoredRun) -> str:
    record = run.record
    blocks = [
        f"**{escaped(headline(run))}**",
        *map(escaped, filter(None, [record.reason, *record.notes])),
    ]
    if record.status == "incomplete":
        blocks.append(f"To continue: {escaped(run.resume_command)}")
    for table in summary_tables(run.scan("metrics").collect()):
        lines = [table.headers, None, *table.rows]
        cells = (
            ["---"] * len(table.headers) if line is None else map(escaped, line) for line in lines
        )
        blocks.append("\n".join(f"| {' | '.join(line)} |" for line in cells))
    return "\n\n".join(blocks) + "\n"


def escaped(text: str) -> str:
    """Text that Markdown shows as it is, on one line."""
    return re.sub(
        r"[\\`*_\[\]<>|&#~$@]|:(?=//)", lambda found: f"&#{ord(found[0])};", " ".join(text.split())
    )
