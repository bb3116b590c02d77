"""Writes suite.schema.json from the models that read a suite."""

import json
from pathlib import Path

from pydantic.json_schema import GenerateJsonSchema, models_json_schema

from evalmill.schemas.base import as_list
from evalmill.schemas.suite import Suite
from evalmill.tasks.evaluate.registry import EVALUATORS

PATH = Path(__file__).with_name("suite.schema.json")
_TEXT = {"type": "string"}


class _WithShortForms(GenerateJsonSchema):
    """Pydantic sees only the long forms, since validators spell the short ones out."""

    def function_before_schema(self, schema):
        written = super().function_before_schema(schema)
        if schema["function"]["function"] is as_list:
            return {"anyOf": [written["items"], written]}
        return written

    def model_schema(self, schema):
        written = super().model_schema(schema)
        if getattr(schema["cls"], "shorthand", None):
            written["type"] = ["object", "string"]
        return written

    def field_title_should_be_set(self, schema):
        return False


def suite_schema():
    evaluators = {name: EVALUATORS.load(name) for name in EVALUATORS.names()}
    models = [(model, "validation") for model in (Suite, *evaluators.values())]
    references, whole = models_json_schema(models, schema_generator=_WithShortForms)
    defined = whole["$defs"]

    def options_of(name):
        reference = references[evaluators[name], "validation"]
        options = defined[reference["$ref"].rpartition("/")[2]]
        options["properties"] |= {"type": _TEXT, "name": _TEXT}
        is_it = {"type": "object", "properties": {"type": {"const": name}}, "required": ["type"]}
        return {"if": is_it, "then": reference}

    named = {"type": "string", "examples": list(evaluators)}
    defined["EvaluatorSpec"]["properties"]["type"] = named
    defined["EvaluatorSpec"] |= {
        "examples": list(evaluators),
        "allOf": [*map(options_of, evaluators)],
    }
    suite = defined.pop("Suite")
    del suite["properties"]["prompts"]["default"]
    return {"$schema": GenerateJsonSchema.schema_dialect, **suite, "$defs": defined}


def text():
    return json.dumps(suite_schema(), indent=1, ensure_ascii=False) + "\n"


if __name__ == "__main__":
    PATH.write_text(text(), encoding="utf-8")
