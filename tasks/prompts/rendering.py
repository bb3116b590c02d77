"""From a case and a prompt to the messages that are sent."""

from collections.abc import Mapping
from string import ascii_uppercase
from typing import Any

import orjson

from evalmill.schemas.prompts import PromptSpec
from evalmill.tasks.prompts.templates import Template

CaseRow = Mapping[str, Any]
"""A row of the cases table."""

_INPUT_FIELDS = ("prompt", "instruction", "context", "choices")


def lettered(choices: list[str]) -> str:
    lines = (f"{choice_letter(at)}. {choice}" for at, choice in enumerate(choices))
    return "\n".join([*lines, "", "Answer with the letter of the right choice."])


def choice_letter(index: int) -> str:
    """A to Z, then AA, AB and so on."""
    return (choice_letter(index // 26 - 1) if index >= 26 else "") + ascii_uppercase[index % 26]


def case_variables(case: CaseRow, mapping: Mapping[str, str]) -> dict[str, Any]:
    """What a template may use. Targets are left out, so that no answer leaks into a prompt."""
    metadata = orjson.loads(case["metadata"])
    fields = {field: case[field] for field in _INPUT_FIELDS}
    as_in_the_file = {mapping[field]: value for field, value in fields.items() if field in mapping}
    return {
        **metadata,
        **as_in_the_file,
        **fields,
        "case_id": case["case_id"],
        "metadata": metadata,
    }


class Renderer:
    """Whatever a case holds is sent, unless the templates place it themselves."""

    def __init__(
        self, prompt: PromptSpec, mapping: Mapping[str, str], instruction: str | None = None
    ) -> None:
        self._mapping = mapping
        self._instruction = instruction
        self._system = self._compile(prompt.system, f"prompt {prompt.name!r}, system")
        self._user = self._compile(prompt.user, f"prompt {prompt.name!r}, user")
        used = {name for one in (self._system, self._user) if one for name in one.variables}
        self._placed = {field for field in _INPUT_FIELDS if {field, mapping.get(field)} & used}

    @staticmethod
    def _compile(source: str | None, name: str) -> Template | None:
        return None if source is None else Template(source, name)

    def messages(self, case: CaseRow) -> list[dict[str, Any]]:
        """An assistant message without content marks where a reply is to be fed back."""
        if self._instruction and not case["instruction"]:
            case = {**case, "instruction": self._instruction}
        variables = case_variables(case, self._mapping) if self._system or self._user else {}
        unplaced = {field: case[field] for field in _INPUT_FIELDS if field not in self._placed}
        system = [self._system and self._system.render(variables), unplaced.get("instruction")]
        user = [
            unplaced.get("context"),
            self._user.render(variables).removesuffix("\n") if self._user else case["prompt"],
            lettered(unplaced["choices"]) if unplaced.get("choices") else None,
        ]
        text = "\n\n".join(filter(None, user))
        turns: list[dict[str, Any]] = [{"role": "user", "content": text}]
        if case["messages"]:
            turns = orjson.loads(case["messages"])
            if text != case["prompt"]:
                _replace_last_user_text(turns, text)
        said = [turn["content"] for turn in turns if turn["role"] == "system"]
        opening = "\n\n".join(
            part.removesuffix("\n") for part in system if part and part not in said
        )
        if opening and said and turns[0]["role"] == "system" and isinstance(said[0], str):
            opening = f"{opening}\n\n{turns.pop(0)['content']}"
        return [{"role": "system", "content": opening}, *turns] if opening else turns


def _replace_last_user_text(turns: list[dict[str, Any]], text: str) -> None:
    turn = next(turn for turn in reversed(turns) if turn["role"] == "user")
    if isinstance(turn["content"], list):
        images = [part for part in turn["content"] if part["type"] != "text"]
        turn["content"] = [*images, {"type": "text", "text": text}]
    else:
        turn["content"] = text
