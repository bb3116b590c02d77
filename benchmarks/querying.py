"""evalmill beside the best peer for each kind of work, whole process, against a loopback server.

Install each peer in an environment of its own, and have its program on PATH.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass
from pathlib import Path
from urllib.request import urlopen

import contestants
import psutil

EVALMILL = [sys.executable, "-m", "evalmill"]


@dataclass(frozen=True)
class Work:
    cases: int
    connections: int
    peer: str
    server: tuple[str, ...] = ()
    standing_prefect: bool = False


WORK = {
    "large": Work(100_000, 64, "lm_eval"),
    "small": Work(100, 64, "lm_eval"),
    "small-standing": Work(100, 64, "lm_eval", standing_prefect=True),
    "limit": Work(3000, 64, "promptfoo", ("--limit", "100")),
    "limit-windows": Work(3000, 64, "promptfoo", ("--limit", "100", "--fixed-windows")),
    "long-tail": Work(30_000, 256, "lm_eval", ("--median-s", "0.25")),
    "failures": Work(2000, 64, "lm_eval", ("--failing", "0.1")),
    "quota": Work(100, 16, "promptfoo", ("--spent-quota",)),
}


@contextmanager
def running(command: list[str], env: dict[str, str] | None = None) -> Iterator[str]:
    """A server, from its first line of output until the block ends."""
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    with subprocess.Popen(command, env=env, text=True, **pipes) as process:
        try:
            yield process.stdout.readline()
        finally:
            process.terminate()


def time_and_memory(command: list[str], folder: Path, env: dict[str, str]) -> dict[str, float]:
    started, own, with_children = time.monotonic(), 0, 0
    with (folder / "log").open("w") as log:
        process = psutil.Popen(command, cwd=folder, env=env, stdout=log, stderr=log)
    while True:
        with suppress(psutil.Error):
            sizes = [one.memory_info().rss for one in (process, *process.children(recursive=True))]
            own, with_children = max(own, sizes[0]), max(with_children, sum(sizes))
        with suppress(psutil.TimeoutExpired):
            status = process.wait(0.2)
            break
    return {
        "status": status,
        "wall_s": time.monotonic() - started,
        "mb": own / 1e6,
        "mb_with_children": with_children / 1e6,
    }


def measure(tool: str, work: Work, prefect_home: str) -> dict[str, float]:
    server = [sys.executable, str(Path(__file__).with_name("sums_server.py")), *work.server]
    with tempfile.TemporaryDirectory() as name, running(server) as port:
        origin = f"http://127.0.0.1:{int(port)}"
        arguments = getattr(contestants, tool)(
            Path(name), f"{origin}/v1", work.cases, work.connections
        )
        env = {**os.environ, **contestants.QUIET, "PREFECT_HOME": prefect_home}
        env |= {"EVALMILL_WORKSPACE": f"{name}/workspace", "PROMPTFOO_CONFIG_DIR": f"{name}/state"}
        env.pop("PREFECT_API_URL", None)
        stands = work.standing_prefect and tool == "evalmill"
        with running([*EVALMILL, "serve", "--port", "0"], env) if stands else nullcontext():
            program = EVALMILL if tool == "evalmill" else [tool]
            figures = time_and_memory([*program, *arguments], Path(name), env)
        with urlopen(f"{origin}/stats") as reply:
            figures |= json.load(reply)
        if not figures["requests"]:
            sys.exit(f"{tool} sent nothing:\n{(Path(name) / 'log').read_text()[-2000:]}")
    if busy_s := figures.pop("busy_s"):
        figures["span_over_ideal"] = figures["span_s"] / (busy_s / work.connections)
    return figures


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", nargs="*", help=f"default: all of {', '.join(WORK)}")
    parser.add_argument("--peer", choices=["lm_eval", "promptfoo", "inspect", "none"])
    options = parser.parse_args()
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as prefect_home:
        # Prefect creates its database once on a machine, not once for each run.
        measure("evalmill", Work(1, 1, ""), prefect_home)
        for name in options.work or WORK:
            work = WORK[name]
            peer = options.peer or work.peer
            tools = ["evalmill", peer] if shutil.which(peer) else ["evalmill"]
            results = [measure(tool, work, prefect_home) for tool in tools]
            for tool, figures in zip(tools, results, strict=True):
                print(name, tool, *(f"{key}={round(value, 2)}" for key, value in figures.items()))
            ratio = f"{results[0]['wall_s'] / results[-1]['wall_s']:.3f} of {peer}'s time"
            print(name, ratio if len(tools) > 1 else f"{peer} is not on PATH", flush=True)


if __name__ == "__main__":
    main()
