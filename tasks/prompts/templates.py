"""Sandboxed Jinja. Values are substituted once, and never rendered themselves."""

import re
from collections.abc import Mapping
from typing import Any, ClassVar
from urllib.parse import quote

import orjson
from jinja2 import StrictUndefined, TemplateSyntaxError, Undefined, UndefinedError, meta
from jinja2.sandbox import ImmutableSandboxedEnvironment

from evalmill.schemas.errors import InputError

_ONE_EXPRESSION = re.compile(r"\{\{((?:(?!\}\}|\{\{).)*)\}\}", re.S)


def _as_text(value: Any) -> str:
    if isinstance(value, dict | list):
        return orjson.dumps(value).decode()
    return "" if value is None else str(value)


def _environment(finalize: Any) -> ImmutableSandboxedEnvironment:
    return ImmutableSandboxedEnvironment(
        undefined=StrictUndefined,
        finalize=finalize,
        keep_trailing_newline=True,
        trim_blocks=True,
        lstrip_blocks=True,
    )


class Template:
    environment: ClassVar = _environment(_as_text)

    def __init__(self, source: str, name: str) -> None:
        self._name = name
        try:
            tree = self.environment.parse(source)
            self.variables = frozenset(meta.find_undeclared_variables(tree))
            self._template = self.environment.from_string(tree)
        except TemplateSyntaxError as error:
            raise InputError(f"{name}, line {error.lineno}: {error.message}") from None
        whole = _ONE_EXPRESSION.fullmatch(source)
        self._expression = whole and self.environment.compile_expression(whole[1].strip("-"), False)

    def render(self, values: Mapping[str, Any]) -> str:
        try:
            return self._template.render(values)
        except Exception as error:
            raise self._failure(error, values) from None

    def value(self, values: Mapping[str, Any]) -> Any:
        """Like `render`, but a template that is one expression keeps its value's type."""
        if not self._expression:
            return self.render(values)
        try:
            result = self._expression(**values)
            return str(result) if isinstance(result, Undefined) else result
        except Exception as error:
            raise self._failure(error, values) from None

    def _failure(self, error: Exception, values: Mapping[str, Any]) -> InputError:
        known = f" Known: {', '.join(values)}." if isinstance(error, UndefinedError) else ""
        return InputError(f"{self._name}: {error}.{known}")


class UrlTemplate(Template):
    # Dots too, or a value of ".." would climb the path.
    environment = _environment(
        lambda value: re.sub(
            r"^\.\.?$", lambda dots: "%2E" * len(dots[0]), quote(_as_text(value), safe="")
        )
    )
