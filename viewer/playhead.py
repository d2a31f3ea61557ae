"""The scene's time. Plain logic: no toolkit."""

from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from dataclasses import dataclass

INSTANTS_A_SECOND = 30
DURATIONS = (2.0, 60.0)  # least and most seconds that one pass takes
SAME = 1e-6  # the slider holds times as float32


@dataclass
class Playhead:
    instants: Sequence[float] = ()
    time: float = 0.0
    playing: bool = False

    @property
    def moves(self) -> bool:
        return len(self.instants) > 1

    def advance(self, seconds: float) -> None:
        if self.playing and self.moves:
            duration = min(max(len(self.instants) / INSTANTS_A_SECOND, DURATIONS[0]), DURATIONS[1])
            self.time = (self.time + seconds / duration) % 1

    def seek(self, time: float) -> None:
        self.time, self.playing = min(max(time, 0.0), 1.0), False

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
