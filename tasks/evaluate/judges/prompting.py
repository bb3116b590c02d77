"""A judge's prompt: ours, from the prompts folder, or the user's."""

from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Annotated, Any

from pydantic import BeforeValidator, ValidationInfo

from evalmill.schemas.base import Settings
from evalmill.schemas.errors import InputError
from evalmill.tasks.prompts.includes import Reader
from evalmill.tasks.prompts.templates import Template
from evalmill.tasks.store.settings_files import read_settings

_FOLDER = Path(__file__).parent / "prompts"


class JudgePrompt(Settings):
    name: str = "judge"
    description: str | None = None
    system: str | None = None
    user: str


def _text_or_file(value: Any, info: ValidationInfo) -> Any:
    if not isinstance(value, str | Path):
        return value
    if "{{" in str(value):
        return {"user": value}
    if not str(value).lower().endswith((".yaml", ".yml")):
        raise ValueError("expected a template that uses {{ answer }}, or the path of a YAML file")
    try:
        path = ((info.context or {}).get("folder", Path.cwd()) / value).resolve()
        prompt, reader = read_settings(path, JudgePrompt), Reader()
        texts = reader.template(path)[1].items()
        expanded = {part: reader.expand(text, part, path.parent).source for part, text in texts}
        return prompt.model_copy(update=expanded)
    except InputError as error:
        raise ValueError(str(error)) from None


PromptOption = Annotated[JudgePrompt, BeforeValidator(_text_or_file)]


class Wording:
    def __init__(self, prompt: JudgePrompt) -> None:
        name = f"judge prompt {prompt.name!r}"
        self._system = Template(prompt.system or "", f"{name}, system")
        self._user = Template(prompt.user, f"{name}, user")
        self.variables = self._system.variables | self._user.variables

    def system(self, variables: Mapping[str, Any]) -> str:
        return self._system.render(variables).strip()

    def user(self, variables: Mapping[str, Any]) -> str:
        return self._user.render(variables).strip()


@cache
def built_in(name: str) -> Wording:
    return Wording(read_settings(_FOLDER / f"{name}.yaml", JudgePrompt))
