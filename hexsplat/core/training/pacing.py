"""How the engine divides its time between frames and training. Plain logic: the caller supplies the clock."""

from dataclasses import dataclass
from math import inf, sqrt

FRAME_BUDGET = 1 / 40  # seconds for a frame while the view moves
STILL_BUDGET = 0.4  # seconds for a picture that is drawn by rays, while training waits
SMALLEST_SCALE = 1 / 32  # of the view's width and height
SETTLE = 0.15  # seconds without a request after which the view counts as still
TRAINING_SHARE = 0.92  # of the time, while the view is still
SHORTEST_REFRESH = 0.4  # seconds between pictures of a still view
PLAYING_SHARE = 0.25  # of the time that steps too long to fit between frames get during playback


@dataclass
class Pacer:
    scale: float = 1.0  # at which a moving view is drawn
    _requested_at: float = -inf
    _refresh_at: float = -inf
    _stepped_at: float = -inf
    _step_seconds: float = 0.0

    @property
    def affordable(self) -> float:
        """The scale of a still view of a costly model while it trains."""
        return min(self.scale * sqrt(STILL_BUDGET / FRAME_BUDGET), 1.0)

    def requested(self, now: float) -> None:
        self._requested_at = now

    def moving(self, now: float) -> bool:
        return now - self._requested_at < SETTLE

    def drew(self, now: float, seconds: float, scale: float) -> None:
        """A frame took this long at this scale."""
        fitting = min(max(scale * sqrt(FRAME_BUDGET / max(seconds, 1e-6)), SMALLEST_SCALE), 1.0)
        self.scale = sqrt(self.scale * fitting)  # half way, so that one slow frame does not make the next one coarse
        self.spent(now, seconds)

    def spent(self, now: float, seconds: float) -> None:
        """Showing took this long, which puts off the next picture of a still view."""
        self._refresh_at = now + max(seconds * TRAINING_SHARE / (1 - TRAINING_SHARE), SHORTEST_REFRESH)

    def refresh_due(self, now: float) -> bool:
        return now >= self._refresh_at

    def stepped(self, now: float, seconds: float) -> None:
        self._stepped_at = now
        self._step_seconds += 0.3 * (min(seconds, 4 * self._step_seconds + FRAME_BUDGET) - self._step_seconds)

    def may_step(self, now: float, playing: bool) -> bool:
        """A step that would hold up the next frame waits until the hand has stopped."""
        if not self.moving(now) or self._step_seconds < FRAME_BUDGET:
            return True
        return playing and now - self._stepped_at > self._step_seconds * (1 / PLAYING_SHARE - 1)
