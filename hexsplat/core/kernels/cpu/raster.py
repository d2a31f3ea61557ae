"""The order in which the CPU's kernels draw a picture and differentiate it."""

import numpy as np
import torch
from torch import Tensor

from ..buffers import Buffers
from ..formulas.layout import LANES
from ..jobs import AdamState, Drawing, GradientTable, Outputs
from . import binning
from .binning import BIN, BOX_ROWS, list_pairs, project_and_count
from .blending import blend_bins, blend_bins_backward
from .launch import thread_count

CHUNKS_PER_THREAD = 8  # enough to even out the load; each costs a counter for every bin
SHORTEST_CHUNK = 512


class Raster:
    """One picture, and what its backward pass needs. It lasts until `buffers` is drawn with again."""

    def __init__(self, job: Drawing, buffers: Buffers) -> None:
        self._job = job
        self._buffers = buffers
        planes, height, width = job.image.shape
        across, down = -(-width // BIN), -(-height // BIN)
        bins = across * down
        length = max(-(-job.count // (CHUNKS_PER_THREAD * thread_count() * LANES)) * LANES, SHORTEST_CHUNK)
        chunks = -(-job.count // length)
        present = buffers.get("present", job.count // LANES, dtype=torch.int32)
        self._walk = (length, job.count, across, down, buffers.get("boxes", job.count, BOX_ROWS), present)
        counts = buffers.get("counts", chunks, bins, dtype=torch.int32)
        project_and_count(chunks, self._walk, counts, job.arguments)

        ends = counts.numpy().T.cumsum(dtype=np.int64).reshape(bins, chunks)
        self._pairs = pairs = job.checked(int(ends[-1, -1]))
        self._cursors = torch.from_numpy(np.ascontiguousarray(ends.T - counts.numpy(), np.int32))
        starts = np.append(0, ends[:, -1]).astype(np.int32)
        fullest_first = np.argsort(starts[:-1] - starts[1:]).astype(np.int32)
        owners, blended = (buffers.get(name, pairs, dtype=torch.int32) for name in ("owners", "blended"))
        keys, spare, self._masks = (buffers.get(name, pairs, dtype=torch.int64) for name in ("keys", "spare", "masks"))
        list_pairs(chunks, self._walk, self._cursors.clone(), owners, keys)

        lengths = buffers.get("lengths", bins, dtype=torch.int32)
        self._lists = (torch.from_numpy(fullest_first), torch.from_numpy(starts), owners, self._masks, blended, lengths)
        self._canvas = (job.screen, job.image, width, height)
        blend_bins(bins, self._lists, self._canvas, planes, job.view, keys, spare)

    def backward(self, d_image: Tensor, outputs: Outputs, target: GradientTable | AdamState) -> None:
        chunks, bins = self._cursors.shape
        sums = self._buffers.get("pair sums", self._pairs + 1, LANES)
        sums[0] = 0
        blend_bins_backward(bins, self._lists, self._canvas, len(d_image), d_image, sums)
        pairs = (self._cursors.clone(), self._masks, sums)
        getattr(binning, target.formula)(chunks, self._walk, pairs, self._job.arguments, outputs.arguments, target.arguments)
