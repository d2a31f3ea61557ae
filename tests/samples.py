"""Random inputs that several tests share."""

import sys
from dataclasses import replace
from pathlib import Path

import pytest
import torch

from hexsplat.core.camera import Camera
from hexsplat.core.extent import Extent
from hexsplat.core.formats.rows import Stored
from hexsplat.core.formats.splat_files import read_splats, write_splats
from hexsplat.core.splats.rasterizer import draw_table, view_of
from hexsplat.core.splats.splats import Splats

needs_triton = pytest.mark.skipif(sys.platform != "linux", reason="Triton's interpreter is tested on Linux")
needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no GPU")
MAIN = Path(__file__).parents[1] / "main.py"
STORED = Path(__file__).parent / "stored"  # runs that released versions wrote; never made again
QUICK = {"downscale": 5, "steps": 600, "random_points": 2000, "nodes": 256, "plane_size": 16, "time_size": 16}
QUICK |= {"quarter_size_until": 0, "half_size_until": 0}
QUICK_FIELD = {
    "method": "hexplane",
    "downscale": 5,
    "steps": 300,
    "rays": 512,
    "first_grid": 16,
    "last_grid": 40,
    "time_nodes": 4,
}
# Small enough for Triton's interpreter.
TOY = {
    "random_points": 12,
    "sh_degree": 1,
    "nodes": 16,
    "plane_size": 4,
    "time_size": 4,
    "plane_levels": 1,
    "decoder_width": 16,
}
TOY |= {"first_grid": 4, "last_grid": 4, "time_nodes": 2, "rays": 16, "mlp_width": 16, "activation": "relu", "stride": 1.5}
TOY |= {"density_ranks": (4, 4, 4), "appearance_ranks": (4, 4, 4)}
EXTENT = Extent((-1.5, -1.2, -1.0), (1.5, 1.2, 1.0), (0.0, 0.0, 0.0), (1.5, -2.0, 1.0), (0.0, 0.0, 1.0), 0.7, 0.7, 2.7)


def is_interpreted(kernels):
    return kernels.device.type == "cpu" and kernels.backend.__name__.endswith("cuda")


def random_splats(count, degree=3, size=0.1, seed=0):
    random = torch.Generator().manual_seed(seed)

    def normal(*shape):
        return torch.randn(count, *shape, generator=random)

    log_scales = torch.tensor(size).log() + 0.7 * normal(3)
    return Splats(0.5 * normal(3), log_scales, normal(4), 1 + 2.5 * normal(), 0.6 * normal((degree + 1) ** 2, 3))


def random_deformations(count, seed=1):
    return 0.2 * torch.randn(count, 16, generator=torch.Generator().manual_seed(seed))


def odd_camera(width=45, height=35):
    """Off-centre, with unequal focal lengths, and no multiple of any tile."""
    camera = Camera.looking_at((1.5, -2.0, 1.0), (0, 0, 0), (0.1, 0, 1), 0.7, width, height)
    return replace(camera, fx=1.15 * camera.fx, cx=0.41 * width, cy=0.57 * height)


def assert_near(actual, expected, share=2e-3):
    """Within a share of the largest expected value, which must not be zero."""
    scale = expected.abs().max().item()
    assert scale > 0
    torch.testing.assert_close(actual.cpu().double(), expected.double(), rtol=0, atol=share * scale)


def save_splats(path, splats):
    write_splats(path, Stored(splats.rows().numpy()), print)
    return path


def load_splats(path):
    return Splats.of_rows(torch.from_numpy(read_splats(path).rows))


def draw_splats(kernels, splats, camera, background=(0, 0, 0), near=0.1):
    return draw_table(kernels, splats.table().to(kernels.device), camera, view_of(camera, background, near))
