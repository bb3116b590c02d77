"""promptfoo's templates. Nunjucks is Jinja with JavaScript's values and no error for a gap."""

import json
import math
import re
from collections.abc import Mapping
from contextlib import suppress
from functools import lru_cache
from typing import Any

from jinja2 import ChainableUndefined, Template, TemplateError, UndefinedError, meta, nodes
from jinja2.sandbox import ImmutableSandboxedEnvironment
from jinja2.visitor import NodeTransformer

from evalmill.schemas.errors import InputError

_UNCLOSED_TAG = re.compile(r"\{%[^%]*\Z|\{\{[^}]*\Z|\{#[^#]*\Z")


def as_string(value: Any) -> str:
    """As JavaScript spells a value, but an object is JSON and not "[object Object]"."""
    if isinstance(value, list):
        return ",".join(map(as_string, value))
    if isinstance(value, dict | bool):
        return stringify(value)
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return "" if value is None else str(value)


def stringify(value: Any, indent: int | None = None) -> str:
    if isinstance(value, ChainableUndefined):
        return ""
    separators = (",", ": " if indent else ":")
    return json.dumps(value, ensure_ascii=False, indent=indent, separators=separators)


class _Nunjucks(ImmutableSandboxedEnvironment):
    def getattr(self, obj: Any, attribute: str) -> Any:
        if attribute == "length" and isinstance(obj, str | list):
            return len(obj)
        # `order.items` is the key of that name, and never Python's method.
        if isinstance(obj, Mapping):
            return obj[attribute] if attribute in obj else self.undefined(name=attribute)
        return super().getattr(obj, attribute)


def _loosely_equal(left: Any, right: Any) -> bool:
    """As in JavaScript, where the text of a CSV cell equals the number that it spells."""
    if isinstance(left, int | float) != isinstance(right, int | float):
        with suppress(ValueError, TypeError, UndefinedError):
            return float(left) == float(right)
    return bool(left == right)


class _AsJavaScript(NodeTransformer):
    def visit_For(self, node: nodes.For) -> nodes.Node:  # noqa: N802
        if isinstance(node.target, nodes.Tuple):
            node.iter = nodes.Filter(node.iter, "_pairs", [], [], None, None, lineno=1)
        return self.generic_visit(node)

    def visit_Compare(self, node: nodes.Compare) -> nodes.Node:  # noqa: N802
        self.generic_visit(node)
        other = node.ops[0]
        if len(node.ops) > 1 or other.op not in ("eq", "ne"):
            return node
        same = nodes.Filter(node.expr, "_equals", [other.expr], [], None, None, lineno=1)
        return same if other.op == "eq" else nodes.Not(same, lineno=1)


_ENVIRONMENT = _Nunjucks(
    undefined=ChainableUndefined, finalize=as_string, keep_trailing_newline=True
)
_ENVIRONMENT.globals["null"] = None
_ENVIRONMENT.filters |= {
    "dump": stringify,
    "load": json.loads,
    "string": as_string,
    "round": lambda value, digits=0: math.floor(float(value) * 10**digits + 0.5) / 10**digits,
    "title": lambda value: " ".join(word.capitalize() for word in as_string(value).split(" ")),
    "_equals": _loosely_equal,
    "_pairs": lambda value: value.items() if isinstance(value, Mapping) else value,
}


@lru_cache(maxsize=1024)
def _compile(source: str) -> tuple[Template, frozenset[str]]:
    try:
        tree = _AsJavaScript().visit(_ENVIRONMENT.parse(source))
        tree.set_environment(_ENVIRONMENT)
        return _ENVIRONMENT.from_string(tree), frozenset(meta.find_undeclared_variables(tree))
    except TemplateError as error:
        raise InputError(f"the template {source!r:.60} cannot be read: {error.message}") from None


def is_template(text: str) -> bool:
    """Text with a tag that is never closed is meant as it stands."""
    return bool(re.search(r"\{[{%#]", text)) and not _UNCLOSED_TAG.search(text)


def names_in(source: str) -> frozenset[str]:
    return _compile(source)[1] if is_template(source) else frozenset()


def render(source: Any, values: Mapping[str, Any]) -> Any:
    """Renders a text, or each text in a JSON value."""
    if isinstance(source, dict):
        return {key: render(item, values) for key, item in source.items()}
    if isinstance(source, list):
        return [render(item, values) for item in source]
    if not isinstance(source, str) or not is_template(source):
        return source
    template, _ = _compile(source)
    try:
        return template.render(values)
    except Exception as error:
        raise InputError(f"the template {source!r:.60} fails: {error}") from None


def render_prompt(source: str, values: Mapping[str, Any]) -> str | list[dict[str, Any]]:
    """A text, or a conversation. JSON is rendered leaf by leaf, so that no quote breaks it."""
    if (written := as_structure(source)) is not None:
        filled = render(written, values)
        return filled if is_chat(filled) else stringify(filled, 2)
    text: str = render(source, values)
    filled = as_structure(text)
    return filled if is_chat(filled) else text


def as_structure(text: str) -> Any:
    """The JSON list or object that the text is, else None."""
    if text.lstrip().startswith(("[", "{")):
        with suppress(ValueError, RecursionError):
            return json.loads(text)
    return None


def is_chat(value: Any) -> bool:
    is_list = isinstance(value, list) and bool(value)
    return is_list and all(isinstance(turn, dict) and "role" in turn for turn in value)


def as_prompt(messages: list[dict[str, Any]], rendered: Mapping[str, Any] | None) -> str:
    """What promptfoo's functions get as the prompt. A conversation is JSON, even of one turn."""
    if len(messages) > 1 or messages in (rendered or {}).values():
        return stringify(messages, 2)
    return as_string(messages[0]["content"])
