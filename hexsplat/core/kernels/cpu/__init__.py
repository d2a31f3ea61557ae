"""The CPU back end: Numba, with threads over bins or chunks and vector lanes over pixels, Gaussians or channels."""

from .layers import layer, layer_backward
from .loss import compare
from .neighbours import nearest
from .programs import each_lane, each_row
from .raster import Raster

__all__ = ["Raster", "compare", "each_lane", "each_row", "layer", "layer_backward", "nearest"]
