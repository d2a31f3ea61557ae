"""The order in which the GPU's kernels draw a picture and differentiate it."""

import torch
from torch import Tensor
from triton import cdiv

from ..buffers import Buffers
from ..formulas.layout import LANES, PADDING
from ..jobs import AdamState, Drawing, GradientTable, Outputs
from .binning import (
    BIN,
    CELLS,
    PLACED,
    SCATTERED,
    SHORT,
    SPACING,
    TALLIES,
    list_pairs,
    place_bins,
    project,
    project_backward,
    scatter_pairs,
)
from .blending import BACKWARD, FORWARD, PIXELS, blend_cells, blend_cells_backward
from .primitives import WARP, f, launch, packed
from .sorting import EACH, LONG, sort_long_bins, sort_short_bins

PAIRS_A_BUCKET = 24  # sets the capacity for buckets, of 512 bytes each; too few only slow the backward pass


class Raster:
    """One picture, and what its backward pass needs. It lasts until `buffers` is drawn with again."""

    def __init__(self, job: Drawing, buffers: Buffers) -> None:
        self._job = job
        self._buffers = buffers
        planes, height, width = job.image.shape
        across = -(-width // int(BIN))
        down = -(-height // int(BIN))
        blocks = job.count // PADDING
        bins = across * down
        self._cells = cells = bins * int(CELLS)

        def integers(name: str, *shape: int) -> Tensor:
            return buffers.get(name, *shape, dtype=torch.int32)

        totals = buffers.get("totals", blocks, dtype=torch.int64)
        counters = integers("counters", bins + int(TALLIES), int(SPACING))
        counting = (across, down, integers("ends", job.count), totals, counters)
        launch(project, (blocks,), 4, *counting, packed(*job.arguments))
        pairs = buffers.length("pairs", totals.cumsum_(0)[-1]) + 1
        lists = integers("lists", job.checked(pairs * int(CELLS)))
        keys = buffers.get("keys", pairs, dtype=torch.int64)
        listed = lists.view(torch.int64)
        starts = integers("starts", bins)
        lengths = integers("lengths", cells)
        launch(list_pairs, (cdiv(pairs, PADDING),), 4, *counting, blocks, job.screen, pairs - 1, listed)
        long_bins = integers("long bins", bins)
        launch(place_bins, (cdiv(bins, int(PLACED)),), 8, counters, bins, starts, long_bins)
        launch(scatter_pairs, (cdiv(pairs, int(SCATTERED)),), 8, totals, blocks, pairs - 1, listed, starts, keys)
        sorting = (counters, starts, keys, lists, lengths)
        keys_a_warp = int(EACH) * int(WARP)
        launch(sort_short_bins, (bins,), int(SHORT) // keys_a_warp, *sorting)
        launch(sort_long_bins, (min(bins, cdiv(pairs, int(SHORT))),), int(LONG) // keys_a_warp, *sorting, bins, long_bins)

        self._capacity = capacity = pairs // PAIRS_A_BUCKET + 1 if job.differentiable else 1
        self._kept = (4 if planes == 3 else 5) * job.differentiable  # transmittance, colour and perhaps depth
        checkpoints = buffers.get("checkpoints", capacity, max(self._kept, 1), int(PIXELS))
        buckets = (capacity, integers("buckets", capacity, 2), checkpoints, integers("last buckets", cells))
        self._blending = (counters, starts, lists, lengths, job.screen, width, height, bins, job.image, *buckets)
        launch(blend_cells, (cells * int(FORWARD) // int(WARP),), 1, *self._blending, planes, self._kept, job.view)

    def backward(self, d_image: Tensor, outputs: Outputs, target: GradientTable | AdamState) -> None:
        sums = self._buffers.get("sums", self._job.count, LANES).zero_()
        warps = cdiv((self._cells + self._capacity) * int(BACKWARD), int(WARP))
        launch(blend_cells_backward, (warps,), 1, *self._blending, len(d_image), self._kept, d_image, sums)
        arguments = (packed(*each.arguments) for each in (self._job, outputs, target))
        launch(project_backward, (self._job.count // PADDING,), 4, getattr(f, target.formula), sums, *arguments)
