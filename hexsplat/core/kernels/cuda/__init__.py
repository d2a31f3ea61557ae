"""The CUDA back end: Triton, with a thread to a Gaussian and a few threads to a cell of pixels."""

from .layers import layer, layer_backward
from .loss import compare
from .neighbours import nearest
from .programs import each_lane, each_row
from .raster import Raster

__all__ = ["Raster", "compare", "each_lane", "each_row", "layer", "layer_backward", "nearest"]
