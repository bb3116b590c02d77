"""Cases on their way into a collection, and the ids and digests that they are given."""

from dataclasses import dataclass
from hashlib import sha256
from operator import attrgetter

import polars as pl
import pyarrow as pa
from orjson import dumps


@dataclass(slots=True)
class Case:
    prompt: str
    targets: list[str]
    id: str | None = None
    cluster: str | None = None
    instruction: str | None = None
    context: str | None = None
    messages: str | None = None
    choices: list[str] | None = None
    request: str | None = None
    checks: str | None = None
    metadata: str = "{}"

    def size(self) -> int:
        size = len(self.prompt) + len(self.metadata)
        for text in self.targets:
            size += len(text)
        if self.instruction or self.context or self.messages or self.choices or self.checks:
            texts = (self.instruction, self.context, self.messages, self.checks)
            size += sum(map(len, filter(None, (*texts, *(self.choices or ())))))
        return size


@dataclass(slots=True)
class Reject:
    file: str
    line: int
    cause: str
    text: str


_INPUT = ("prompt", "instruction", "context", "messages", "choices", "request")


class CaseNumbering:
    """Turns shards of cases into rows of the cases table, remembering the shards before."""

    def __init__(self) -> None:
        self._rows = 0
        self._inputs_seen: dict[bytes, int] = {}
        self._ids_seen: dict[str, int] = {}

    def frame(self, cases: list[Case]) -> pl.DataFrame:
        inputs = list(map(attrgetter(*_INPUT), cases))
        input_digests, case_digests, occurrences = [], [], []
        seen = self._inputs_seen
        for given, case in zip(inputs, cases, strict=True):
            encoded = dumps(given)
            input_digest = sha256(encoded).digest()[:16]
            input_digests.append(input_digest)
            case_digests.append(sha256(encoded + dumps(case.targets)).digest()[:16])
            seen[input_digest] = occurrence = seen.get(input_digest, -1) + 1
            occurrences.append(occurrence)
        wanted = [
            case.id or given[:8].hex() for case, given in zip(cases, input_digests, strict=True)
        ]
        texts = {
            name: pa.array(
                list(map(attrgetter(name), cases)),
                pa.list_(pa.large_string())
                if name in ("choices", "targets")
                else pa.large_string(),
            )
            for name in (*_INPUT, "targets", "cluster", "checks", "metadata")
        }
        frame = pl.DataFrame(texts).with_columns(
            case_id=pl.Series(self._unused_ids(wanted), dtype=pl.String),
            case_digest=pl.Series(case_digests, dtype=pl.Binary).bin.encode("hex"),
            input_digest=pl.Series(input_digests, dtype=pl.Binary).bin.encode("hex"),
            occurrence=pl.Series(occurrences, dtype=pl.Int32),
            case_index=pl.int_range(self._rows, self._rows + len(cases)),
        )
        self._rows += len(cases)
        cluster = pl.coalesce(pl.col("cluster").replace("", None), "case_id")
        return frame.with_columns(cluster_id=cluster).drop("cluster")

    def _unused_ids(self, wanted: list[str]) -> list[str]:
        seen = self._ids_seen
        ids = []
        for first_choice in wanted:
            case_id = first_choice
            while case_id in seen:
                seen[first_choice] += 1
                case_id = f"{first_choice}#{seen[first_choice]}"
            seen[case_id] = 1
            ids.append(case_id)
        return ids
