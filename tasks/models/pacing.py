"""When the next request may go: stated limits, and the search for an unstated one.

Nothing here reads a clock, so that tests can run hours of traffic in a moment.
"""

import math
from collections import deque

from evalmill.tasks.models.calls import Allowance

_TIMER_SLACK_S = 0.03
_LONGEST_ALLOWANCE_S = 120

_WALL = 5
"""This many throttled requests, nearly in a row, mean that the limit is spent for now."""
_TOLERATED_LOSS = 0.02
_FIRST_STEP = 0.04
_SHORTEST_HOLD, _LONGEST_HOLD = 3, 48
_MARGIN = 0.99


class Spacer:
    """Spreads units of work evenly over time."""

    def __init__(self) -> None:
        self.per_second = math.inf
        self.free_at = -math.inf

    def take(self, now: float, units: float = 1) -> None:
        # Timers fire late. Without the slack, every delay would be lost from the rate.
        self.free_at = max(self.free_at, now - _TIMER_SLACK_S) + units / self.per_second

    def correct(self, units: float) -> None:
        self.free_at += units / self.per_second


class RateFinder:
    """Finds the rate that an endpoint accepts, holds it, and now and then tries for more.

    Traffic is judged a window at a time. A rise is kept unless it adds to the share of requests
    that are throttled, so 429s that come at random, whatever the rate, do not slow a run down.
    """

    def __init__(self) -> None:
        self.sent = 0
        self._spacer = Spacer()
        self._paused_until = -math.inf
        self._allowed_up_to = 0
        self._allowance_ends = -math.inf
        self._allowance_from = 0

        self._window_s = 1.0
        self._window_start: float | None = None
        self._window_first = 0
        self._window_throttled = 0
        self._recently_throttled: deque[int] = deque(maxlen=_WALL)

        self._step = 0.0
        """By how much this window's rate was raised. Zero while holding."""
        self._before_step = (0.0, 0.0)
        """The accepted rate and the share throttled in the window before."""
        self._hold = _SHORTEST_HOLD
        self._windows_left = 0

        self._pauses = 0
        """Pauses since a request was last accepted."""
        self._paused_after = 0
        self._was_unlimited = True

    @property
    def per_second(self) -> float:
        return self._spacer.per_second

    @property
    def free_at(self) -> float:
        spent = self._allowance_ends if self.sent >= self._allowed_up_to else -math.inf
        return max(self._spacer.free_at, self._paused_until, spent)

    def send(self, now: float) -> int:
        """Returns the request's number."""
        if self._window_start is None:
            self._open_window(now)
        elif not self._pauses and now - self._window_start >= self._window_s:
            self._close_window(now)
        self._spacer.take(now)
        self.sent += 1
        return self.sent

    def accepted(self, number: int) -> None:
        if self._pauses and number > self._paused_after:
            self._pauses = 0
            self._open_window(self._paused_until)
            self._window_first = self._paused_after

    def allow(self, number: int, sent_at: float, allowance: Allowance) -> None:
        if number > self._allowance_from and allowance.seconds <= _LONGEST_ALLOWANCE_S:
            self._allowance_from = number
            self._allowed_up_to = number + allowance.requests
            self._allowance_ends = sent_at + allowance.seconds

    def throttled(self, now: float, number: int, retry_after: float | None) -> None:
        if number <= self._window_first:
            return
        self._window_throttled += 1
        recent = self._recently_throttled
        recent.append(number)
        if self._pauses and number <= self._paused_after:
            self._estimate_from_pause()
        elif self._pauses or (len(recent) == _WALL and max(recent) - min(recent) <= _WALL):
            self._pause(now, retry_after)
        elif self._step and self._window_throttled > _WALL and self._loss_has_grown():
            self._retreat(now)

    def _pause(self, now: float, retry_after: float | None) -> None:
        if not self._pauses:
            self._was_unlimited = self.per_second == math.inf
        self._paused_until = now + (retry_after or min(0.25 * 2**self._pauses, 8))
        self._pauses = min(self._pauses + 1, 10)
        self._paused_after = self.sent
        self._estimate_from_pause()

    def _estimate_from_pause(self) -> None:
        """What was accepted had to last until the pause ends."""
        assert self._window_start is not None
        span = max(self._paused_until - self._window_start, 0.01)
        accepted = max(self._paused_after - self._window_first - self._window_throttled, 1)
        self._window_s = min(max(span - 1, 1), 60)
        proven = self._before_step[0] if self._step and self._pauses < 4 else 0
        self._spacer.per_second = max(accepted / span, proven * _MARGIN)
        self._spacer.free_at = -math.inf
        self._windows_left = 0 if self._was_unlimited else self._hold

    def _open_window(self, now: float) -> None:
        self._window_start, self._window_first, self._window_throttled = now, self.sent, 0
        self._recently_throttled.clear()
        if self._paused_until == now:
            self._step = 0

    def _loss(self) -> float:
        return self._window_throttled / max(self.sent - self._window_first, 1)

    def _loss_has_grown(self) -> bool:
        return self._loss() > self._before_step[1] + min(self._step / 2, 0.05)

    def _retreat(self, now: float) -> None:
        self._spacer.per_second = self._before_step[0] * _MARGIN
        self._step, self._was_unlimited = 0, False
        self._windows_left = self._hold = min(2 * self._hold, _LONGEST_HOLD)
        self._open_window(now)

    def _close_window(self, now: float) -> None:
        assert self._window_start is not None
        offered = (self.sent - self._window_first) / (now - self._window_start)
        loss = self._loss()
        accepted = max(offered * (1 - loss), 1 / 60)
        held_back = offered > 0.8 * self.per_second
        if self._step and self._loss_has_grown():
            self._before_step = (max(accepted, self._before_step[0]), loss)
            self._retreat(now)
            return
        if not self._step and loss > _TOLERATED_LOSS and (self._windows_left or not held_back):
            self._spacer.per_second = accepted * _MARGIN
            self._was_unlimited = False
        elif held_back and not self._windows_left:
            if self._step >= 4 * _FIRST_STEP:
                self._hold = _SHORTEST_HOLD
            self._step = 1 if self._was_unlimited else min(2 * self._step or _FIRST_STEP, 0.5)
            self._before_step = (accepted, loss)
            self._spacer.per_second *= 1 + self._step
        self._windows_left = max(self._windows_left - 1, 0)
        self._open_window(now)
