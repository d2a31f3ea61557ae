"""The order in which the GPU's kernels draw a picture and learn from it."""

import torch
from torch import Tensor

from ..buffers import Buffers
from ..formulas.layout import LANES, PADDING
from ..jobs import Drawing, Lesson
from .binning import HIGH, WARP, WIDE, learn, project, walk_tiles
from .blending import blend_tiles, unblend_tiles
from .primitives import launch


class Raster:
    """One picture, and what is needed to learn from it. It lasts until `buffers` is drawn with again.

    The Gaussians are sorted by depth once; their pairs, listed in that order, then need only a stable sort by tile.
    """

    def __init__(self, job: Drawing, buffers: Buffers) -> None:
        self._job, self._buffers = job, buffers
        count, (planes, height, width) = job.count, job.image.shape
        across, down = -(-width // int(WIDE)), -(-height // int(HIGH))
        depths = buffers.get("depths", count)
        launch(project, (count // PADDING,), 4, depths, (job.table, job.rows, job.harmonics, *job.projection))
        order, ends = depths.argsort(stable=True), buffers.get("ends", count, dtype=torch.int64)
        narrowest = torch.int16 if across * down < 2**15 else torch.int32  # a radix sort takes a pass for each byte

        def walk(listing: int, pairs: int) -> tuple[Tensor, Tensor]:
            tiles = buffers.get(f"tiles {narrowest}", pairs + 1, dtype=narrowest)
            owners = buffers.get("owners", pairs + 1, dtype=torch.int32)
            if listing and buffers.rooms:  # what is left of the room sorts behind the last tile
                tiles.fill_(across * down)
            arguments = (order, job.screen, across, down, ends, listing, pairs, tiles, owners)
            launch(walk_tiles, (count // int(WARP),), 1, *arguments, fused=False)
            return tiles[:pairs], owners[:pairs]

        walk(0, 0)
        tiles, owners = walk(1, job.checked(buffers.length("pairs", ends.cumsum_(0)[-1])))
        tiles, by_tile = tiles.sort(stable=True)
        starts = torch.searchsorted(
            tiles, torch.arange(across * down + 1, dtype=narrowest, device=tiles.device), out_int32=True
        )
        self._grid = (across * down,)
        self._tiles = (starts, owners[by_tile], job.screen, width, height, job.image)
        launch(blend_tiles, self._grid, 1, *self._tiles, planes, job.view)

    def learn(self, d_image: Tensor, lesson: Lesson) -> None:
        sums = self._buffers.get("sums", self._job.count, LANES).zero_()
        launch(unblend_tiles, self._grid, 1, *self._tiles, d_image, sums)
        arguments = lesson.arguments(self._job)
        launch(learn, (self._job.count // PADDING,), 4, sums, arguments[:3], arguments[3:])
