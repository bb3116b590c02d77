"""Ingestion of a large JSONL file, beside a plain Python loop and a bare polars conversion.

    python benchmarks/ingest.py [--rows 250000 1000000] [--repeats 3]

Each contender is a process of its own, timed from start to exit with its imports. Ours is the
function that the Prefect task calls, so Prefect's start is left out.
"""

import argparse
import json
import os
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path

CONTENDERS = {
    "evalmill": """
from evalmill.schemas.collections import CollectionSpec
from evalmill.tasks.ingest.ingestion import ingest_source, source_digest
from evalmill.tasks.store.workspace import Workspace
spec = CollectionSpec(path=source)
assert ingest_source(Workspace.at(out), spec, source_digest(spec)).record.rows == int(rows)
""",
    "json loop": """
import json
with open(source, encoding="utf-8") as lines, open(out, "w", encoding="utf-8") as file:
    for line in lines:
        file.write(json.dumps(json.loads(line)) + "\\n")
""",
    "bare polars": """
import polars as pl
pl.scan_ndjson(source).sink_parquet(out)
""",
}


def write_file(path, rows):
    generator = random.Random(0)
    words = ["".join(generator.choices("etaoinshrdlucm", k=2 + n % 7)) for n in range(5000)]
    with path.open("w", encoding="utf-8") as file:
        for number in range(rows):
            row = {
                "id": f"q{number}",
                "question": " ".join(generator.choices(words, k=20)) + "?",
                "answer": " ".join(generator.choices(words, k=3)),
                "topic": words[number % 20],
                "difficulty": number % 5,
            }
            file.write(json.dumps(row) + "\n")


def measure(code, source, rows):
    """Seconds on the clock, seconds of CPU, and peak megabytes."""
    with tempfile.TemporaryDirectory() as folder:
        program = f"import sys\nsource, out, rows = sys.argv[1:]\n{code}"
        started = time.perf_counter()
        child = subprocess.Popen(
            [sys.executable, "-c", program, source, f"{folder}/out", str(rows)]
        )
        _, status, usage = os.wait4(child.pid, 0)
        seconds = time.perf_counter() - started
    if status:
        sys.exit("A contender failed.")
    megabytes = usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e6 / 1024)
    return seconds, usage.ru_utime + usage.ru_stime, megabytes


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--rows", type=int, nargs="+", default=[250_000, 1_000_000])
    parser.add_argument("--repeats", type=int, default=3)
    arguments = parser.parse_args()
    print("| Rows | Contender | Seconds | CPU seconds | Peak MB | evalmill's time / this |")
    print("|---|---|---|---|---|---|")
    for rows in arguments.rows:
        with tempfile.TemporaryDirectory() as folder:
            source = Path(folder, "cases.jsonl")
            write_file(source, rows)
            rounds = [
                {name: measure(code, source, rows) for name, code in CONTENDERS.items()}
                for _ in range(arguments.repeats)
            ]
        best = {name: min(results[name] for results in rounds) for name in CONTENDERS}
        for name, (seconds, cpu, megabytes) in best.items():
            ratio = best["evalmill"][0] / seconds
            print(
                f"| {rows:,} | {name} | {seconds:.1f} | {cpu:.1f} | {megabytes:.0f} | {ratio:.2f} |"
            )


if __name__ == "__main__":
    main()
