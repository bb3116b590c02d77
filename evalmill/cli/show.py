from typing import Any

import orjson

import evalmill
from evalmill.cli.options import JsonOption, WorkspaceOption
from evalmill.cli.output import print_json, print_text
from evalmill.schemas.errors import InputError

_CASES_ON_A_SCREEN = 20
_STYLES = {"passed": "green", "failed": "red", "error": "yellow"}


def command(
    run: str = "last",
    case: str | None = None,
    /,
    *,
    failed: bool = False,
    limit: int | None = None,
    workspace: WorkspaceOption = None,
    json: JsonOption = False,
) -> None:
    """Show a run's summary, or its cases with their requests, answers and reasons.

    Args:
        run: A run's id, a unique prefix, or `last`.
        case: A case's id.
        failed: Show the answers that failed, and the errors.
        limit: Show this many answers. Default: 20, and all with --json.
    """
    from evalmill.cli.summary import print_run

    found = evalmill.show(run, workspace=workspace)
    if case is None and not failed and limit is None:
        print_run(found, as_json=json)
        return
    most = limit or (None if json else _CASES_ON_A_SCREEN)
    answers = found.answers(case, failed=failed, limit=most and most + 1).to_dicts()
    if case is not None and not failed and not answers:
        raise InputError(f"Run {found.run_id} has no case {case!r}.")
    if json:
        print_json([{**one, "messages": orjson.loads(one["messages"])} for one in answers[:most]])
        return
    for answer in answers[:most]:
        _print_answer(answer)
    if not answers:
        print_text("Nothing failed.")
    elif most and len(answers) > most:
        print_text(
            f"These are the first {most}. --limit shows more, and `evalmill export` writes all."
        )


def _print_answer(answer: dict[str, Any]) -> None:
    from evalmill.tasks.models.calls import text_of

    def field(name: str, text: str | None, style: str | None = None) -> None:
        if text is not None:
            print_text(f"  {name}: " + text.replace("\r\n", "\n").replace("\n", "\n    "), style)

    about = "{case_id} ({collection}, {model}, prompt {prompt_name}, repeat {repeat})"
    print_text(about.format(**answer), "bold")
    for message in orjson.loads(answer["messages"]):
        field(message["role"], text_of(message))
    field("reasoning", answer["reasoning"], "dim")
    for passage in answer["retrieved"] or []:
        field("retrieved", passage, "dim")
    field(
        "answer" if answer["status"] == "ok" else f"answer ({answer['status']})", answer["response"]
    )
    field("error", answer["error"], "yellow")
    field("targets", " | ".join(answer["targets"]) or None)
    for score in answer["scores"]:
        field(
            f"{score['evaluator']} {score['status']}", score["reason"], _STYLES.get(score["status"])
        )
    print_text()
