"""Where a run is, and what follows from that."""

from dataclasses import dataclass

import numpy as np

COLDEST = 0.01


@dataclass(frozen=True)
class Clock:
    step: int  # steps finished
    progress: float  # 0 to 1
    seed: int

    def random(self, purpose: str, occasion: int | None = None) -> np.random.Generator:
        """Numbers that depend only on the seed, the purpose and the step, so a run has no random state to save."""
        return np.random.default_rng([self.seed, self.step if occasion is None else occasion, *purpose.encode()])

    def ahead(self, steps: int) -> "Clock":
        """That many steps on, if the run keeps its pace."""
        return Clock(self.step + steps, self.progress * (self.step + steps) / max(self.step, 1), self.seed)

    def decayed(self, first: float, last_over_first: float, cooldown: float = 0.0) -> float:
        """Exponentially and, in the last `cooldown` of the run, also in a line to almost nothing."""
        return float(first * last_over_first**self.progress) * (
            min(COLDEST + max(1 - self.progress, 0) / cooldown, 1) if cooldown else 1
        )

    def periods(self, length: float) -> int:
        """How many whole periods of this fraction of the run have passed."""
        return int(self.progress / max(length, 1e-9) + 1e-6)
