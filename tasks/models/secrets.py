"""Keeping credentials out of everything that is written."""

import base64
import os
import re
from collections.abc import Iterable
from typing import Any
from urllib.parse import quote, quote_plus, unquote

from evalmill.schemas.errors import InputError
from evalmill.schemas.models import ModelSpec
from evalmill.tasks.store.files import digest

_REFERENCE = re.compile(r"\$\{(\w+)\}")
_CREDENTIAL_NAME = re.compile(
    r"auth(?!or$)|key(?!word)|token(?!s)|secret|passw|cookie|credential|signature|^sig$|^code$",
    re.I,
)
_QUERY_VALUE = re.compile(r"(?<=[?&])([^=&]+)=([^&]*)")
_USER_INFO = re.compile(r"(?<=://)[^/?]*(?=@)")
_WITH_PASSWORD = re.compile(r"[\w+]+://[^/?\s]*:[^/?\s$]+@")
_PUBLIC_HEADERS = ("accept", "content-type", "user-agent")
_HELD = "NOT_STORED_"

withheld: dict[str, str] = {}
"""Values that a suite spelled out. They live in memory only."""


def is_credential(name: str) -> bool:
    return bool(_CREDENTIAL_NAME.search(name))


def withhold(spec: ModelSpec) -> ModelSpec:
    """Replace what may be a spelled-out secret by a reference, so that the spec can be stored."""
    endpoint = public_url(spec.url or spec.base_url or "").partition("?")[0]

    def hold(place: str, value: str) -> str:
        rest = _REFERENCE.sub("", value).strip()
        if not rest or rest in ("Bearer", "Basic") or "{{" in value:
            return value
        name = _HELD + digest(spec.label, endpoint, place)[:12]
        withheld[name] = value
        return f"${{{name}}}"

    def in_url(url: str | None) -> str | None:
        if url is None:
            return None
        url = _USER_INFO.sub(lambda found: hold("@", found[0]), url)
        return _QUERY_VALUE.sub(lambda found: f"{found[1]}={hold('?' + found[1], found[2])}", url)

    def in_body(value: Any, place: str, key: str = "") -> Any:
        if isinstance(value, dict):
            return {name: in_body(item, f"{place}.{name}", name) for name, item in value.items()}
        if isinstance(value, list):
            return [in_body(item, f"{place}.{at}", key) for at, item in enumerate(value)]
        is_secret = isinstance(value, str) and (is_credential(key) or _WITH_PASSWORD.match(value))
        return hold(place, value) if is_secret else value

    headers = {
        name: value if name.lower() in _PUBLIC_HEADERS else hold(name, value)
        for name, value in spec.headers.items()
    }
    urls = {"url": in_url(spec.url), "base_url": in_url(spec.base_url)}
    return spec.model_copy(update={"headers": headers, "body": in_body(spec.body, "body"), **urls})


def public_url(url: str) -> str:
    """The URL without its credentials."""
    return _QUERY_VALUE.sub(
        lambda found: f"{found[1]}=" if is_credential(found[1]) else found[0],
        re.sub(_USER_INFO.pattern + "@", "", url),
    )


class Secrets:
    """The values that one model was given in confidence."""

    def __init__(self) -> None:
        self._credentials: list[str] = []
        self._private: list[str] = []

    def add(self, value: str, *, credential: bool = True) -> str:
        known = self._credentials if credential else self._private
        spellings = {value, value.rpartition(" ")[2], quote(value, safe=""), unquote(value)}
        spellings |= {value.replace("/", r"\/"), quote_plus(value)}
        known[:] = sorted({*known, *spellings}, key=len, reverse=True)
        return value

    def expand(self, text: str, name: str = "") -> str:
        """Fill in each ${VARIABLE}. `name` is that of the header or field that holds the text."""

        def look_up(found: re.Match[str]) -> str:
            variable = found[1]
            if variable in withheld:
                value = _REFERENCE.sub(look_up, withheld[variable])
            elif variable.startswith(_HELD):
                raise InputError(
                    f"The value of {name or 'a URL'} may be a secret, so the run did not store it. "
                    "Run the suite itself again, or write the value as ${VARIABLE}."
                )
            elif not (value := os.environ.get(variable, "").strip()):
                raise InputError(f"The environment variable {variable} is not set.")
            return self.add(value, credential=is_credential(name) or is_credential(variable))

        return _REFERENCE.sub(look_up, text)

    def expand_url(self, url: str) -> str:
        def in_query(found: re.Match[str]) -> str:
            value = _REFERENCE.sub(lambda ref: escaped(ref, found[1]), found[2])
            return f"{found[1]}={value}"

        def escaped(reference: re.Match[str], name: str) -> str:
            value = self.expand(reference[0], name)
            return value if reference[1] in withheld else quote(value, safe="")

        url = self.expand(_QUERY_VALUE.sub(in_query, url))
        if user := _USER_INFO.search(url):
            self.add(user[0].rpartition(":")[2])
            self.add(base64.b64encode(unquote(user[0]).encode()).decode())
        return url

    def redact_error(self, text: str) -> str:
        return _redact(_redact(text, self._credentials, 4), self._private, 8)

    def redact_answer(self, text: str) -> str:
        # Local servers take keys such as "none", and those words must survive in an answer.
        return _redact(text, self._credentials, 12)


def _redact(text: str, values: Iterable[str], shortest: int) -> str:
    for value in values:
        if len(value) >= shortest and value in text:
            text = text.replace(value, "[redacted]")
    return text
