"""A Gaussian's attributes, declared once. The kernels' layout, Adam's rates, densification and saving follow from this."""

from dataclasses import dataclass, field, fields
from itertools import accumulate
from math import prod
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


DECLARED = {each.name: each.metadata for each in fields(Attributes)}
_starts = list(accumulate((prod(each["shape"]) for each in list(DECLARED.values())[:-1]), initial=0))
COLUMNS = dict(zip(DECLARED, map(slice, _starts, [*_starts[1:], None]), strict=True))  # of a Gaussian's row of values
