"""The order in which the GPU's kernels draw a picture and learn from it."""

import torch
from torch import Tensor
from triton import cdiv

from ..buffers import Buffers
from ..formulas.layout import LANES, PADDING
from ..jobs import Drawing, Lesson
from .binning import (
    BIN,
    CELLS,
    PLACED,
    SCATTERED,
    SHORT,
    SPACING,
    TALLIES,
    learn,
    list_pairs,
    place_bins,
    project,
    scatter_pairs,
)
from .blending import BACKWARD, FORWARD, PIXELS, blend_cells, blend_cells_backward
from .primitives import WARP, launch, packed
from .sorting import EACH, LONG, sort_long_bins, sort_short_bins

PAIRS_A_BUCKET = 24  # sets the capacity for buckets, of 512 bytes each; too few only slow the backward pass


class Raster:
    """One picture, and what is needed to learn from it. It lasts until `buffers` is drawn with again."""

    def __init__(self, job: Drawing, buffers: Buffers) -> None:
        self._job, self._buffers = job, buffers
        planes, height, width = job.image.shape
        across, down, blocks = -(-width // int(BIN)), -(-height // int(BIN)), job.count // PADDING
        bins = across * down
        self._cells = cells = bins * int(CELLS)

        def integers(name: str, *shape: int) -> Tensor:
            return buffers.get(name, *shape, dtype=torch.int32)

        totals, counters = (
            buffers.get("totals", blocks, dtype=torch.int64),
            integers("counters", bins + int(TALLIES), int(SPACING)),
        )
        counting = (across, down, integers("ends", job.count), totals, counters)
        launch(project, (blocks,), 4, *counting, packed(job.table, job.rows, job.harmonics, *job.projection))
        pairs = buffers.length("pairs", totals.cumsum_(0)[-1]) + 1
        lists, keys = integers("lists", job.checked(pairs * int(CELLS))), buffers.get("keys", pairs, dtype=torch.int64)
        listed, starts, lengths = lists.view(torch.int64), integers("starts", bins), integers("lengths", cells)
        launch(list_pairs, (cdiv(pairs, PADDING),), 4, *counting, blocks, job.screen, pairs - 1, listed)
        long_bins = integers("long bins", bins)
        launch(place_bins, (cdiv(bins, int(PLACED)),), 8, counters, bins, starts, long_bins)
        launch(scatter_pairs, (cdiv(pairs, int(SCATTERED)),), 8, totals, blocks, pairs - 1, listed, starts, keys)
        sorting, keys_a_warp = (counters, starts, keys, lists, lengths), int(EACH) * int(WARP)
        launch(sort_short_bins, (bins,), int(SHORT) // keys_a_warp, *sorting)
        launch(sort_long_bins, (min(bins, cdiv(pairs, int(SHORT))),), int(LONG) // keys_a_warp, *sorting, bins, long_bins)

        self._capacity = capacity = pairs // PAIRS_A_BUCKET + 1 if planes == 3 else 1
        checkpoints = buffers.get("checkpoints", capacity, 4, int(PIXELS))
        buckets = (capacity, integers("buckets", capacity, 2), checkpoints, integers("last buckets", cells))
        self._blending = (counters, starts, lists, lengths, job.screen, width, height, bins, job.image, *buckets)
        launch(blend_cells, (cells * int(FORWARD) // int(WARP),), 1, *self._blending, planes, job.view)

    def learn(self, d_image: Tensor, lesson: Lesson) -> None:
        sums = self._buffers.get("sums", self._job.count, LANES).zero_()
        warps = cdiv((self._cells + self._capacity) * int(BACKWARD), int(WARP))
        launch(blend_cells_backward, (warps,), 1, *self._blending, d_image, sums)
        arguments = lesson.arguments(self._job)
        launch(learn, (self._job.count // PADDING,), 4, sums, arguments[:3], packed(*arguments[3:]))
