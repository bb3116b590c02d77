"""Answers that are already in the file. The query stage reads them, and nothing is stored."""

from evalmill.tasks.models.targets import Target


class Recorded(Target):
    own_keys = ("name_from", "error_from", "context")
    is_free = True

    @property
    def endpoint(self) -> str:
        return "recorded"
