"""A Gaussian's attributes, declared once. The kernels' layout, Adam's rates, densification and saving follow from this."""

from dataclasses import dataclass, field, fields
from itertools import accumulate
from math import isqrt, prod
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from torch import Tensor


def attribute(*shape: int, rate: str, default: float | None = None) -> Any:
    """`rate` names its setting. An attribute that stored runs may lack needs a `default`."""
    return field(metadata={"shape": shape, "rate": rate, "default": default})


@dataclass(frozen=True)
class Attributes:
    means: "Tensor" = attribute(3, rate="position_rate")  # [N, 3] world units
    log_scales: "Tensor" = attribute(3, rate="scale_rate")  # [N, 3] exp() is one standard deviation
    quats: "Tensor" = attribute(4, rate="rotation_rate")  # [N, 4] wxyz, any length
    logits: "Tensor" = attribute(rate="opacity_rate")  # [N] sigmoid() is the opacity
    # [N, (degree + 1)², 3] colour is 0.5 plus their weighted sum. They come last, since their number varies.
    harmonics: "Tensor" = attribute(-1, 3, rate="colour_rate")


@dataclass(frozen=True)
class Life:
    """What the Gaussians of a scene with lives have as well. These columns follow the harmonics."""

    births: "Tensor" = attribute(rate="birth_rate")  # [N] the time, 0 to 1, at which it is most present, and at its mean
    log_durations: "Tensor" = attribute(rate="duration_rate")  # [N] presence is exp(-(age / duration)⁴ / 2)
    velocities: "Tensor" = attribute(3, rate="velocity_rate")  # [N, 3] world units in the whole of time


def _columns(declared: dict[str, Any]) -> dict[str, slice]:
    starts = list(accumulate((prod(each["shape"]) for each in list(declared.values())[:-1]), initial=0))
    return dict(zip(declared, map(slice, starts, [*starts[1:], None]), strict=True))


DECLARED = {each.name: each.metadata for each in fields(Attributes)}
COLUMNS = _columns(DECLARED)  # of a Gaussian's row of values
LIFE = {each.name: each.metadata for each in fields(Life)}
LIFE_COLUMNS = _columns(LIFE)  # from the first of them
LIFE_WIDTH = sum(prod(each["shape"]) for each in LIFE.values())  # under 9, so that a row's width tells what it holds


LASTING = 16.0  # the log duration of a Gaussian that stands still and is always there; its life is never stepped


def harmonics_in(width: int) -> int:
    """How many a row of so many values has."""
    return isqrt((width - COLUMNS["harmonics"].start) // 3) ** 2


def life_in(width: int) -> int:
    """The first column of its life, or 0 if it has none."""
    return (COLUMNS["harmonics"].start + 3 * harmonics_in(width)) % width
