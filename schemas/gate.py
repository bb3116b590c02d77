"""What a run must achieve."""

from pydantic import Field

from evalmill.schemas.base import Settings


class Gate(Settings):
    max_error_rate: float = Field(0.05, ge=0, le=1)
