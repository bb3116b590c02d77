"""Test language models, and the applications built on them, as a data pipeline."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from evalmill.api.collections import Collection as Collection
    from evalmill.api.collections import collection as collection
    from evalmill.api.collections import collections as collections
    from evalmill.api.collections import ingest as ingest
    from evalmill.api.collections import remove_collection as remove_collection
    from evalmill.api.comparing import Compared as Compared
    from evalmill.api.comparing import compare as compare
    from evalmill.api.comparing import pin as pin
    from evalmill.api.exporting import export as export
    from evalmill.api.generating import generate_from_documents as generate_from_documents
    from evalmill.api.generating import generate_from_use_case as generate_from_use_case
    from evalmill.api.prompt import Prompt as Prompt
    from evalmill.api.prompt import Reply as Reply
    from evalmill.api.prompt import load_prompt as load_prompt
    from evalmill.api.prompt_tests import PromptTests as PromptTests
    from evalmill.api.prompt_tests import run_prompt_tests as run_prompt_tests
    from evalmill.api.prompts import prompt_scores as prompt_scores
    from evalmill.api.prompts import prompts as prompts
    from evalmill.api.pruning import Pruned as Pruned
    from evalmill.api.pruning import prune as prune
    from evalmill.api.publishing import publish as publish
    from evalmill.api.reading import evaluators as evaluators
    from evalmill.api.reading import runs as runs
    from evalmill.api.reading import show as show
    from evalmill.api.reporting import report as report
    from evalmill.api.results import DryRun as DryRun
    from evalmill.api.results import Run as Run
    from evalmill.api.reviewing import Calibration as Calibration
    from evalmill.api.reviewing import Review as Review
    from evalmill.api.reviewing import calibrate as calibrate
    from evalmill.api.reviewing import review as review
    from evalmill.api.running import dry_run as dry_run
    from evalmill.api.running import rescore as rescore
    from evalmill.api.running import run as run
    from evalmill.api.serving import serve as serve
    from evalmill.api.starting import init as init
    from evalmill.schemas.errors import EvalmillError as EvalmillError
    from evalmill.schemas.errors import InputError as InputError

# Each is imported on first use, so that `import evalmill` and `evalmill --help` are instant.
_HOMES = {
    "Collection": "api.collections",
    "collection": "api.collections",
    "collections": "api.collections",
    "ingest": "api.collections",
    "remove_collection": "api.collections",
    "init": "api.starting",
    "Compared": "api.comparing",
    "compare": "api.comparing",
    "pin": "api.comparing",
    "export": "api.exporting",
    "Prompt": "api.prompt",
    "Reply": "api.prompt",
    "load_prompt": "api.prompt",
    "PromptTests": "api.prompt_tests",
    "run_prompt_tests": "api.prompt_tests",
    "prompt_scores": "api.prompts",
    "prompts": "api.prompts",
    "generate_from_documents": "api.generating",
    "generate_from_use_case": "api.generating",
    "Pruned": "api.pruning",
    "prune": "api.pruning",
    "publish": "api.publishing",
    "evaluators": "api.reading",
    "runs": "api.reading",
    "show": "api.reading",
    "report": "api.reporting",
    "DryRun": "api.results",
    "Run": "api.results",
    "Calibration": "api.reviewing",
    "Review": "api.reviewing",
    "calibrate": "api.reviewing",
    "review": "api.reviewing",
    "dry_run": "api.running",
    "rescore": "api.running",
    "run": "api.running",
    "serve": "api.serving",
    "EvalmillError": "schemas.errors",
    "InputError": "schemas.errors",
}

if not TYPE_CHECKING:
    __all__ = sorted(_HOMES)

    def __getattr__(name: str) -> Any:
        if name not in _HOMES:
            raise AttributeError(f"module 'evalmill' has no attribute {name!r}")
        return getattr(import_module(f"evalmill.{_HOMES[name]}"), name)

    def __dir__() -> list[str]:
        return __all__
