"""How often the corrected interval covers people's pass rate, and how wide it is.

    python benchmarks/calibration.py DATA [--labels 100] [--draws 200]

DATA holds the files of ehsk/OpenQA-eval (Kamalloo et al., ACL 2023), whose authors' annotators gave
the verdicts. Each draw goes the user's way: a sheet is written, filled in, read and calibrated.
"""

import argparse
import csv
import json
import shutil
import tempfile
from pathlib import Path

import polars as pl

import evalmill
from evalmill.tasks.stats.intervals import wilson

EVALUATORS = [
    "exact_match",
    "contains",
    {"type": "token_f1", "threshold": 0.5},
]


def verdicts(path: Path) -> dict[tuple[str, str], str]:
    with path.open(encoding="utf-8", newline="") as file:
        rows = csv.DictReader(file, delimiter="\t")
        return {(row["Question"], row["Model answer"]): row["Acceptable?"] for row in rows}


def judged_answers(data: Path) -> list[dict]:
    people, gpt4 = verdicts(data / "NQ301_human.tsv"), verdicts(data / "NQ301_gpt-4.tsv")
    path = data / "model_outputs" / "NQ301_text-davinci-003_zeroshot.jsonl"
    rows = []
    for number, line in enumerate(path.read_text(encoding="utf-8").splitlines()):
        row = json.loads(line)
        if (key := (row["question"], str(row["prediction"]))) in people:
            rows.append({**row, "id": f"q{number}", "people": people[key], "gpt4": gpt4.get(key)})
    return rows


def gpt4_recorded(answer: str, metadata: dict) -> bool:
    """The verdict that GPT-4 gave for the paper."""
    return metadata["gpt4"] == "Yes"


def one_draw(run: evalmill.Run, people: dict[str, str], size: int, seed: int) -> pl.DataFrame:
    workspace = run.path.parents[1]
    sheet = workspace / "sheet.csv"
    evalmill.review(run, sample=size, seed=seed, to=sheet)
    filled = pl.read_csv(sheet).with_columns(verdict=pl.col("case_id").replace_strict(people))
    filled.write_csv(sheet)
    evalmill.review(run, labels=sheet, reviewer="published")
    found = evalmill.calibrate(run).calibrations
    sheet.unlink()
    shutil.rmtree(workspace / "labels")
    rate = (filled["verdict"] == "Yes").mean()
    low, high = wilson(rate, size)
    alone = pl.DataFrame(
        {"evaluator": "labels alone (Wilson)", "corrected": rate, "low": low, "high": high}
    )
    return pl.concat([alone, found], how="diagonal_relaxed")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("--labels", type=int, default=100)
    parser.add_argument("--draws", type=int, default=200)
    given = parser.parse_args()
    rows = judged_answers(given.data)
    people = {row["id"]: row["people"] for row in rows}
    truth = sum(verdict == "Yes" for verdict in people.values()) / len(rows)
    with tempfile.TemporaryDirectory() as folder:
        tests = Path(folder) / "nq.jsonl"
        tests.write_text("".join(json.dumps(row) + "\n" for row in rows), encoding="utf-8")
        judge = {"type": f"python:{Path(__file__).resolve()}:gpt4_recorded", "name": "GPT-4"}
        run = evalmill.run(
            tests,
            map={"id": "id", "prompt": "question", "target": "answer"},
            models="recorded:prediction",
            evaluators=[*EVALUATORS, judge],
            workspace=Path(folder) / "workspace",
            progress=False,
        )
        draws = pl.concat(one_draw(run, people, given.labels, seed) for seed in range(given.draws))
    print(f"People accept {truth:.1%} of {len(rows)} answers.")
    summary = draws.group_by("evaluator", maintain_order=True).agg(
        pl.col("raw", "agreement", "corrected").mean(),
        covered=pl.lit(truth).is_between("low", "high").mean(),
        width=(pl.col("high") - pl.col("low")).mean(),
        rms_error=((pl.col("corrected") - truth) ** 2).mean().sqrt(),
    )
    with pl.Config(float_precision=4, tbl_width_chars=120, tbl_hide_column_data_types=True):
        print(summary)


if __name__ == "__main__":
    main()
