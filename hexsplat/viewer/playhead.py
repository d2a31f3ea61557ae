"""The scene's time. Plain logic: no toolkit."""

from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from dataclasses import dataclass

from hexsplat.core.scenes.scene import usual_duration

ENDINGS = ("loop", "ping-pong", "once")
SAME = 1e-6  # the slider holds times as float32


@dataclass
class Playhead:
    instants: Sequence[float] = ()
    time: float = 0.0
    playing: bool = False
    ending: str = "loop"
    speed: float = 1.0
    seconds: float = 0.0  # that the capture lasts, if that is known
    _backward: bool = False

    @property
    def moves(self) -> bool:
        return len(self.instants) > 1

    @property
    def duration(self) -> float:
        """Seconds that one pass takes at normal speed."""
        return self.seconds or usual_duration(len(self.instants))

    def toggle(self) -> None:
        self.playing = self.moves and not self.playing
        if self.playing and self.ending == "once" and self.time == 1:
            self.time = 0.0

    def advance(self, seconds: float) -> None:
        if not self.playing:
            return
        moved = seconds * self.speed / self.duration
        if self.ending == "ping-pong":
            phase = ((2 - self.time if self._backward else self.time) + moved) % 2
            self.time = 1 - abs(1 - phase)
            self._backward = phase > 1
        elif self.ending == "loop":
            self.time = (self.time + moved) % 1
        else:
            self.time, self.playing = min(self.time + moved, 1.0), self.time + moved < 1

    def seek(self, time: float) -> None:
        self.time = min(max(time, 0.0), 1.0)
        self.playing = False

    def step(self, forward: bool) -> None:
        """To the next or previous captured instant, round the ends."""
        if self.moves:
            index = (
                bisect_right(self.instants, self.time + SAME)
                if forward
                else bisect_left(self.instants, self.time - SAME) - 1
            )
            self.seek(self.instants[index % len(self.instants)])

    @property
    def instant(self) -> int:
        """The number, from 1, of the last captured instant reached."""
        return max(bisect_right(self.instants, self.time + SAME), 1)
