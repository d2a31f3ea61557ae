"""The order in which the CPU's kernels draw a picture and learn from it."""

import numpy as np
import torch
from torch import Tensor

from ..buffers import Buffers
from ..formulas.layout import LANES
from ..jobs import Drawing, Lesson
from .binning import BIN, BOX_ROWS, gather_and_learn, list_pairs, project_and_count
from .blending import blend_bins, unblend_bins
from .launch import thread_count

CHUNKS_PER_THREAD = 8  # enough to even out the load; each costs a counter for every bin
SHORTEST_CHUNK = 512


class Raster:
    """One picture, and what is needed to learn from it. It lasts until `buffers` is drawn with again."""

    def __init__(self, job: Drawing, buffers: Buffers) -> None:
        self._job, self._buffers = job, buffers
        count, (planes, height, width) = job.count, job.image.shape
        across, down = -(-width // BIN), -(-height // BIN)
        length = max(-(-count // (CHUNKS_PER_THREAD * thread_count() * LANES)) * LANES, SHORTEST_CHUNK)
        chunks, bins = -(-count // length), across * down
        self._walk = (length, count, across, down, buffers.get("boxes", count, BOX_ROWS))
        counts = buffers.get("counts", chunks, bins, dtype=torch.int32)
        project_and_count(chunks, *self._walk, counts, job.table, job.rows, job.harmonics, *job.projection)

        ends = counts.numpy().T.cumsum(dtype=np.int64).reshape(bins, chunks)
        self._pairs = pairs = job.checked(int(ends[-1, -1]))
        self._cursors = torch.from_numpy(np.ascontiguousarray(ends.T - counts.numpy(), np.int32))
        starts = np.append(0, ends[:, -1]).astype(np.int32)
        fullest_first = np.argsort(starts[:-1] - starts[1:]).astype(np.int32)
        owners, blended = (buffers.get(name, pairs, dtype=torch.int32) for name in ("owners", "blended"))
        keys, spare, self._masks = (buffers.get(name, pairs, dtype=torch.int64) for name in ("keys", "spare", "masks"))
        list_pairs(chunks, *self._walk, self._cursors.clone(), owners, keys)

        lengths = buffers.get("lengths", bins, dtype=torch.int32)
        lists = (torch.from_numpy(fullest_first), torch.from_numpy(starts), owners, self._masks, blended, lengths)
        self._bins = (*lists, job.screen, width, height, job.image)
        blend_bins(bins, *self._bins, planes, job.view, keys, spare)

    def learn(self, d_image: Tensor, lesson: Lesson) -> None:
        chunks, bins = self._cursors.shape
        sums = self._buffers.get("pair sums", self._pairs + 1, LANES)
        sums[0] = 0
        unblend_bins(bins, *self._bins, d_image, sums)
        gather_and_learn(chunks, *self._walk, self._cursors.clone(), self._masks, sums, *lesson.arguments(self._job))
