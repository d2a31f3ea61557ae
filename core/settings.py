"""Every training setting, declared once: the declaration gives the flag, its help, its range and the saved value.

Schedules are fractions of the run, and lengths are shares of the scene's scale.
"""

from dataclasses import Field, dataclass, field, fields, replace
from math import inf
from typing import Any, Self

from .errors import UserError

MOST_GAUSSIANS = 30_000_000  # kernels index their values with 32 bits
BACKGROUNDS = {"white": (1.0, 1.0, 1.0), "black": (0.0, 0.0, 0.0)}


def setting(default: Any, about: str, low: float = 0, high: float = inf, **more: Any) -> Any:
    """`choices` lists the words allowed; `fixed=True` marks what cannot change once a run has begun."""
    return field(default=default, metadata={"about": about, "low": low, "high": high, **more})


@dataclass(frozen=True)
class RunSettings:
    """the run"""

    method: str = setting(
        "auto", "auto is hexsplat if the views have different times", choices=("auto", "gaussians", "hexsplat"), fixed=True
    )
    preset: str = setting(
        "default", "the values that other flags adjust", choices=("fast", "default", "best", "paper"), fixed=True
    )
    steps: int | None = setting(15_000, "length of the run", 1)
    seconds: float | None = setting(None, "fit the whole schedule into this much training time", 0.01)
    downscale: int = setting(1, "average squares of this many pixels a side", 1, fixed=True)
    background: str = setting("white", "what shows through transparency", choices=tuple(BACKGROUNDS), fixed=True)
    holdout: int | None = setting(None, "every Nth view by name is a test view, if the scene names none", 2, fixed=True)
    seed: int = setting(0, "of all random choices", 0, 2**63, fixed=True)
    save_every: float = setting(60.0, "seconds between saves", 0.1)


@dataclass(frozen=True)
class GaussianSettings:
    """the Gaussians"""

    sh_degree: int = setting(3, "highest degree of the spherical harmonics", 0, 3, fixed=True)
    band_every: float = setting(0.1, "fraction of the run between one more degree and the next", 0, 1)
    harmonics_every: int = setting(4, "steps between updates of the higher harmonics", 1)
    random_points: int = setting(10_000, "how many to start from if the scene has no points", 1, 10**7, fixed=True)
    carve: bool = setting(True, "place random points only where the photos are opaque", fixed=True)
    random_background: bool = setting(True, "train transparent photos over changing colours, which exposes haze")
    quarter_size_until: float = setting(0.1, "fraction of the run trained at a quarter of the image size", 0, 1)
    half_size_until: float = setting(0.35, "fraction of the run trained at no more than half the size", 0, 1)
    ssim_weight: float = setting(0.2, "share of 1 - SSIM in the loss; the rest is L1", 0, 1)
    dense_adam: bool = setting(False, "also step the Gaussians that a view does not show")
    position_rate: float = setting(1.6e-4, "first learning rate of positions, times the scene's scale", 0, 1)
    position_decay: float = setting(0.01, "last position rate over the first", 1e-6, 1)
    scale_rate: float = setting(5e-3, "learning rate of log scales", 0, 1)
    rotation_rate: float = setting(2e-3, "learning rate of quaternions", 0, 1)
    opacity_rate: float = setting(0.025, "learning rate of opacity logits", 0, 1)
    colour_rate: float = setting(5e-3, "learning rate of the first harmonic", 0, 1)
    harmonics_rate: float = setting(5e-4, "learning rate of the higher harmonics", 0, 1)
    rate_decay: float = setting(0.3, "last over first rate, for all but positions", 1e-6, 1)


@dataclass(frozen=True)
class DensitySettings:
    """adding and removing Gaussians"""

    max_gaussians: int = setting(3_000_000, "cap on their number", 1, MOST_GAUSSIANS)
    densify_from: float = setting(0.02, "fraction of the run before any are added", 0, 1)
    densify_until: float = setting(0.7, "fraction of the run after which none are added", 0, 1)
    densify_every: float = setting(0.015, "fraction of the run between rounds", 1e-5, 1)
    densify_by: str = setting(
        "strain", "the screen-space gradient (pull), or it without cancelling (strain)", choices=("strain", "pull")
    )
    densify_above: float = setting(1e-3, "mean of that gradient above which one is cloned or split")
    max_growth: float = setting(0.2, "most that one round adds, as a share of the count")
    split_above: float = setting(0.002, "size above which one is split, not cloned")
    prune_opacity: float = setting(0.005, "opacity below which one is removed", 0, 1)
    prune_size: float = setting(1.0, "size above which one is removed, from the first opacity reset on")
    prune_cover: float = setting(0.0, "pixels that one must contribute to some view to stay")
    reset_every: float = setting(0.2, "fraction of the run between opacity resets", 1e-5, 1)
    reset_to: float = setting(0.1, "opacity that a reset lowers all others to", 1e-4, 0.9999)


@dataclass(frozen=True)
class MotionSettings:
    """motion (hexsplat)"""

    nodes: int = setting(2048, "control points at which the HexPlane is read", 16, 10**6, fixed=True)
    plane_size: int = setting(64, "cells along the finest planes' longest side", 4, 1024, fixed=True)
    time_size: int = setting(64, "cells along the finest planes' time axis", 4, 4096, fixed=True)
    plane_levels: int = setting(4, "sets of planes, each half as fine as the last", 1, 8, fixed=True)
    decoder_width: int = setting(64, "units in each of the decoder's two hidden layers", 8, 1024, fixed=True)
    widen_until: float = setting(0.4, "fraction of the run in which the span of time trained grows to all", 0, 1)
    plane_rate: float = setting(0.01, "first learning rate of the planes", 0, 1)
    decoder_rate: float = setting(1e-3, "first learning rate of the decoder", 0, 1)
    motion_decay: float = setting(0.03, "last over first rate of both", 1e-6, 1)
    space_smoothness: float = setting(1e-3, "weight of the planes' squared differences along space")
    time_smoothness: float = setting(1e-2, "weight of their squared second differences along time")
    rigidity: float = setting(0.1, "weight of neighbouring control points moving as one body")


GROUPS = (RunSettings, GaussianSettings, DensitySettings, MotionSettings)
PRESETS: dict[str, dict[str, Any]] = {
    "default": {},
    "fast": {"steps": 5_000},
    "best": {"steps": 45_000},
    # Kerbl et al. 2023, with the rates of their present release.
    "paper": {
        "steps": 30_000,
        "band_every": 1000 / 30_000,
        "harmonics_every": 1,
        "random_points": 100_000,
        "carve": False,
        "random_background": False,
        "quarter_size_until": 250 / 30_000,
        "half_size_until": 500 / 30_000,
        "ssim_weight": 0.2,
        "dense_adam": True,
        "position_rate": 1.6e-4,
        "position_decay": 0.01,
        "scale_rate": 5e-3,
        "rotation_rate": 1e-3,
        "opacity_rate": 0.025,
        "colour_rate": 2.5e-3,
        "harmonics_rate": 1.25e-4,
        "rate_decay": 1.0,
        "densify_from": 500 / 30_000,
        "densify_until": 0.5,
        "densify_every": 100 / 30_000,
        "densify_by": "pull",
        "densify_above": 2e-4,
        "max_growth": 1.0,
        "split_above": 0.01,
        "prune_opacity": 0.005,
        "prune_size": 0.1,
        "prune_cover": 0.0,
        "reset_every": 3000 / 30_000,
        "reset_to": 0.01,
    },
}


def flag_of(declared: Field[Any]) -> str:
    return "--" + declared.name.replace("_", "-")


@dataclass(frozen=True)
class Settings(MotionSettings, DensitySettings, GaussianSettings, RunSettings):
    def __post_init__(self) -> None:
        for declared in fields(self):
            value, rules = getattr(self, declared.name), declared.metadata
            if "choices" in rules:
                if value not in rules["choices"]:
                    raise UserError(f"{flag_of(declared)} must be one of {', '.join(rules['choices'])}, not {value}.")
            elif value is not None and not (rules["low"] <= value <= rules["high"] and value < inf):
                limits = f"at least {rules['low']}" if rules["high"] == inf else f"from {rules['low']} to {rules['high']}"
                raise UserError(f"{flag_of(declared)} must be {limits}, not {value}.")
        if self.steps is None and self.seconds is None:
            raise UserError("A run needs --steps or --seconds.")

    @classmethod
    def choose(cls, **chosen: Any) -> Self:
        """A preset's settings with some changed."""
        return cls(**PRESETS.get(chosen.get("preset", "default"), {}))._with(chosen)

    def continued(self, **chosen: Any) -> Self:
        """A saved run's settings with some changed."""
        for declared in fields(self):
            value = getattr(self, declared.name)
            if declared.metadata.get("fixed") and chosen.get(declared.name, value) != value:
                raise UserError(f"{flag_of(declared)} cannot change in a run that has begun (it is {value}).")
        return self._with(chosen)

    def _with(self, chosen: dict[str, Any]) -> Self:
        if "steps" in chosen or "seconds" in chosen:  # a new length replaces the old one, whichever kind it was
            chosen = {"steps": None, "seconds": None, **chosen}
        return replace(self, **chosen)
