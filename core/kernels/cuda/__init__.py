"""The CUDA back end: Triton, with a warp to a tile of pixels and a thread to a Gaussian."""

from .layers import layer, unlayer
from .loss import compare
from .programs import each_lane, each_row
from .raster import Raster

__all__ = ["Raster", "compare", "each_lane", "each_row", "layer", "unlayer"]
