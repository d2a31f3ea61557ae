"""Undoing lens distortion, with COLMAP's own lens models."""

import atexit
import json
import subprocess
import sys
from contextlib import suppress
from dataclasses import astuple
from functools import cache, lru_cache
from importlib.util import find_spec
from pathlib import Path
from threading import Lock
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy import ndimage

from ..camera import Array
from ..errors import UserError
from ..formats.photos import Pixels
from .panoramas import face_of, sources_of
from .scene import PANORAMA, Lens

if TYPE_CHECKING:
    from torch import Tensor

IGNORED = 0x00FFFFFF  # a masked pixel, as one little-endian word
NODES = 257  # along each side of the map; between them it is linear, to a twentieth of a pixel in 48 megapixels
STRIP = 1 << 19  # pixels resampled at a time

_asking = Lock()


@cache
def _worker() -> Any:
    command = [sys.executable, "-P", str(Path(__file__).with_name("lens_worker.py"))]
    worker = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, start_new_session=True)
    atexit.register(worker.communicate)
    return worker


def _ask(lens: Lens, nodes: int) -> tuple[list[float], Array]:
    """See `lens_worker`."""
    if not find_spec("pycolmap"):
        raise UserError(f"A {lens.model} lens is undistorted by pycolmap, which is not installed; use undistorted photos.")
    length = 8 * (6 + 2 * nodes**2)
    answer = b""
    with _asking:
        try:
            with suppress(BrokenPipeError):
                worker = _worker()
                worker.stdin.write(json.dumps([*astuple(lens), nodes]).encode() + b"\n")
                worker.stdin.flush()
                answer = worker.stdout.read(length)
        finally:
            if len(answer) < length:  # what is left of it must not be taken for the next
                _worker.cache_clear()
    if len(answer) < length:
        raise UserError(f"A {lens.model} lens is undistorted by pycolmap, which failed.")
    values = np.frombuffer(answer)
    return values[:6].tolist(), values[6:].reshape(nodes, nodes, 2)


@lru_cache(maxsize=4096)
def _pinhole(lens: Lens) -> list[float]:
    return _ask(lens, 2)[0]


def pinhole_of(lens: Lens, path: Path | None = None) -> tuple[float, float, float, float, int, int]:
    """fx, fy, cx, cy, width and height of the widest pinhole picture that the lens fills."""
    if lens.model == PANORAMA:
        return face_of(lens)
    if not np.isfinite(_pinhole(lens)).all():
        raise UserError(f"The {lens.model} lens of {path} cannot be undistorted.")
    fx, fy, cx, cy, width, height = _pinhole(lens)
    return fx, fy, cx, cy, int(width), int(height)


@lru_cache(maxsize=64)
def _sources(lens: Lens) -> Array:
    """[NODES, NODES, 2] the pixel in the file of points across the pinhole picture, from corner to corner."""
    return np.nan_to_num(_ask(lens, NODES)[1]).astype(np.float32)


def sources_at(lens: Lens, places: Array) -> Array:
    """[N, 2] pixels in the file, of shares [N, 2] across and down the pinhole picture."""
    nodes = places.T[::-1] * (NODES - 1)
    return np.column_stack([ndimage.map_coordinates(each, nodes, order=1) for each in _sources(lens).transpose(2, 0, 1)])


def share_kept(lens: Lens) -> float:
    """Of a photo's area, by its pinhole picture."""
    down, across = (np.gradient(_sources(lens), axis=axis) for axis in (0, 1))
    area = np.abs(across[..., 0] * down[..., 1] - across[..., 1] * down[..., 0]).mean() * (NODES - 1) ** 2
    return min(float(area) / (lens.width * lens.height), 1.0)


def undistort(pixels: Pixels, lens: Lens, factor: int = 1) -> Pixels:
    """Both the photo and the result are reduced by this factor."""
    import torch  # noqa: PLC0415 - the window opens before PyTorch has loaded

    width, height = pinhole_of(lens)[4:]
    columns, rows = ((2 * torch.arange(side // factor) + 1) * factor / side - 1 for side in (width, height))
    result = torch.empty(len(rows), len(columns), 4, dtype=torch.uint8)
    each = max(STRIP // len(columns), 1)
    for strip, out in zip(rows.split(each), result.split(each), strict=True):
        places = torch.stack(torch.meshgrid(columns, strip, indexing="xy"), -1)
        if lens.model == PANORAMA:  # no grid could follow its seam and its poles
            sources = torch.from_numpy(sources_of(lens, places.numpy()) / factor)
        else:
            nodes = torch.from_numpy(_sources(lens) / factor).permute(2, 0, 1)[None]
            sources = torch.nn.functional.grid_sample(nodes, places[None], align_corners=True)[0].permute(1, 2, 0)
        _resample(torch.from_numpy(pixels), sources, out)
    return result.numpy()


def _resample(photo: "Tensor", sources: "Tensor", out: "Tensor") -> None:
    """Bilinearly, at pixel coordinates [H, W, 2]. Colour is weighted by alpha, and what touches an ignored pixel is too."""
    import torch  # noqa: PLC0415

    top = int((sources[..., 1].min() - 1).clamp(0, len(photo) - 1))
    part = photo[top : max(int(sources[..., 1].max()) + 2, top + 1)]
    grid = (sources - torch.tensor([0, top])) * torch.tensor([2 / part.shape[1], 2 / len(part)]) - 1

    def sampled(planes: "Tensor") -> "Tensor":
        return torch.nn.functional.grid_sample(planes[None], grid[None], padding_mode="border", align_corners=False)[0]

    rgba = part.permute(2, 0, 1).float()
    rgba[:3] *= rgba[3] / 255
    rgba = sampled(rgba).contiguous()
    rgba[:3] *= (rgba[3] > 0.5) * 255 / rgba[3].clamp_min(1e-3)
    out.copy_(rgba.round_().clamp_(0, 255).permute(1, 2, 0))
    if (ignored := part.view(torch.int32).permute(2, 0, 1) == IGNORED).any():
        out.view(torch.int32)[..., 0].masked_fill_(sampled(ignored.float())[0] > 0, IGNORED)
