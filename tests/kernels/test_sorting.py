"""The GPU's lists of each cell's Gaussians, at lengths that are too slow to blend in the interpreter."""

import pytest
import torch

from hexsplat.core.kernels import Kernels
from hexsplat.core.kernels.formulas.layout import DEPTH, LANES
from tests.samples import draw_splats, needs_triton, odd_camera, random_splats


@needs_triton
@pytest.mark.parametrize("count", [1, 256, 257, 1024, 1500, 4100])
def test_a_list_is_in_order_of_depth_and_then_of_index(count):
    kernels, splats = Kernels("auto", backend="cuda"), random_splats(count, degree=0)
    splats.means.clamp_(-1, 1)
    splats.means[count // 2 :] = splats.means[: count - count // 2].clone()
    splats.log_scales[:], splats.logits[:] = 3, 9  # each covers every cell, and few need blending
    draw_splats(kernels, splats, odd_camera(16, 16))
    depths = kernels.buffers.get("screen", count, LANES)[:, DEPTH]
    lists = kernels.buffers.get("lists", 8, count, dtype=torch.int32)
    assert (kernels.buffers.get("lengths", 8, dtype=torch.int32) == count).all()
    assert (lists == depths.argsort(stable=True)).all()
