"""Writes a release's fixture into an empty folder. Copy it under workspaces/, and never edit it."""

import os
import re
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "support"))

from stand_in import StandIn, add_up, sums, write_jsonl

import evalmill

SUITE = """\
name: sums
collections: [{path: sums.jsonl, groups: [parity]}]
prompts: [{name: terse, system: Be brief.}]
# An answer's key covers the endpoint, so it has no port, and a proxy stands in for it.
models: [{id: "openai:m", base_url: "http://model.invalid/v1", price: {input: 1, output: 4}}]
judge: {id: "openai:judge", base_url: "http://model.invalid/v1"}
evaluators: [equals, matches_ground_truth]
gate: {baseline: last}
"""


def reply(seen):
    if seen.body["model"] == "judge":
        return '{"reason": "It is a number.", "passed": true}'
    return "0" if re.search(r"is [27] ", seen.prompt) else add_up(seen)


if __name__ == "__main__":
    os.chdir(sys.argv[1])
    server = StandIn()
    server.reply = reply
    os.environ |= {"http_proxy": server.origin, "no_proxy": "127.0.0.1"}
    os.environ["EVALMILL_WORKSPACE"] = "workspace"
    cases = [{**row, "parity": ("even", "odd")[n % 2]} for n, row in enumerate(sums(10))]
    write_jsonl(Path("sums.jsonl"), cases)
    Path("suite.yaml").write_text(SUITE)
    Path("labels.csv").write_text("case_id,verdict\ns1,pass\ns2,fail\n")
    run = evalmill.run("suite.yaml")
    evalmill.pin(run)
    evalmill.review(run, labels="labels.csv", reviewer="script")
    for path in ("labels.csv", "workspace/.gitignore", run.path / "report.html"):
        Path(path).unlink()
