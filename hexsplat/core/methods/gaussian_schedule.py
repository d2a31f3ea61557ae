"""What a step of Gaussians is taken on, and how hard, at each point of the run."""

from functools import lru_cache

import numpy as np

from ..attributes import COLUMNS, DECLARED, LIFE, LIFE_COLUMNS, life_in
from ..kernels import adam_terms
from ..scenes.frames import Frames
from ..schedule import Clock
from ..settings import BACKGROUNDS, Settings
from ..splats.picture import Colour


@lru_cache(maxsize=2)
def _order(count: int, seed: int, epoch: int) -> np.ndarray:
    return Clock(0, 0, seed).random("views", epoch).permutation(count)


def view_at(frames: Frames, clock: Clock) -> int:
    """Every view of this process's share once, in a new order each time round."""
    epoch, place = divmod(clock.step, len(frames.share))
    return int(frames.share[_order(len(frames.share), clock.seed, epoch)[place]])


def reduction_at(settings: Settings, clock: Clock) -> int:
    """Coarse to fine, as in DashGaussian (Chen et al. 2025)."""
    if clock.progress < settings.quarter_size_until:
        return 4
    return 2 if clock.progress < settings.half_size_until else 1


def degree_at(settings: Settings, clock: Clock) -> int:
    return min(clock.periods(settings.band_every), settings.sh_degree)


def harmonics_at(settings: Settings, clock: Clock) -> int:
    """How many are stepped. The higher ones are only now and then, as in Taming 3DGS (Mallick et al. 2024)."""
    return 1 if clock.step % settings.harmonics_every else (degree_at(settings, clock) + 1) ** 2


def background_at(settings: Settings, frames: Frames, clock: Clock) -> Colour:
    background = BACKGROUNDS[settings.background]
    if settings.random_background and clock.progress < settings.random_until and not frames.stand_against(background):
        red, green, blue = clock.random("background").random(3).tolist()
        return red, green, blue
    return background


def rates_at(settings: Settings, scale: float, rows: int, clock: Clock, interval: float = 1.0) -> np.ndarray:
    """Adam's, for each row of a table. `interval` is the time from one instant to the next."""
    correction = adam_terms(1, clock.step)[0]
    factor = clock.decayed(correction, settings.rate_decay, settings.cooldown)
    rates = np.empty(rows)
    for name, columns in COLUMNS.items():
        rates[columns] = factor * getattr(settings, DECLARED[name]["rate"])
    position_factor = clock.decayed(correction * scale, settings.position_decay, settings.cooldown)
    rates[COLUMNS["means"]] = position_factor * settings.position_rate
    rates[COLUMNS["harmonics"]][3:] = factor * settings.harmonics_rate
    if life := life_in(rows):
        units = {"births": factor * interval, "velocities": position_factor / interval}
        for name, columns in LIFE_COLUMNS.items():
            rates[life:][columns] = units.get(name, factor) * getattr(settings, LIFE[name]["rate"])
    return rates
