"""Users' regular expressions, which may take for ever."""

import regex

PATTERN_TIMEOUT_S = 2


def last_match(pattern: str, text: str) -> str | None:
    """The last match's first group, or the whole match. Raises TimeoutError."""
    matches = list(regex.finditer(pattern, text, timeout=PATTERN_TIMEOUT_S))
    # A pattern such as (.*) also matches the nothing that follows its real match.
    found = next((one for one in reversed(matches) if one[0]), None)
    groups = [] if found is None else [*found.groups(), found[0]]
    return next((group for group in groups if group is not None), None)
