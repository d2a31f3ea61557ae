"""Splats in the binary PLY layout of Inria's release."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from numpy.lib.recfunctions import structured_to_unstructured
from torch import Tensor

from ..splats.splats import Splats
from .atomic import replacing
from .ply_header import Header, columns_of, numbered


@dataclass(frozen=True)
class Cloud:
    points: Tensor  # [N, 3] world units
    colours: Tensor  # [N, 3] 0 to 1


def _write(path: Path, properties: list[str], body: np.ndarray) -> None:
    lines = "".join(f"property {each}\n" for each in properties)
    with replacing(path) as file:
        file.write(f"ply\nformat binary_little_endian 1.0\nelement vertex {len(body)}\n{lines}end_header\n".encode())
        file.write(body.ravel().data)


def write_cloud(path: Path, cloud: Cloud) -> None:
    places, levels = cloud.points.cpu().numpy().astype("<f4", order="C"), cloud.colours.clamp(0, 1).mul(255).round().byte()
    properties = ["float x", "float y", "float z", "uchar red", "uchar green", "uchar blue"]
    _write(path, properties, np.hstack([places.view(np.uint8), levels.cpu().numpy()]))


def write_ply(path: Path, splats: Splats) -> None:
    columns = columns_of(splats.degree)
    colours = numbered("f_dc", 3) + numbered("f_rest", 3 * splats.harmonics.shape[1] - 3)
    names = ["x", "y", "z", "nx", "ny", "nz", *colours, "opacity", *numbered("scale", 3), *numbered("rot", 4)]
    body = splats.rows().cpu().index_select(1, torch.tensor([columns.index(n) if n in columns else 0 for n in names]))
    body[:, 3:6] = 0
    _write(path, [f"float {name}" for name in names], body.numpy().astype("<f4", copy=False))


def read_ply(path: Path) -> Splats:
    header = Header.read(path)
    records = np.fromfile(path, header.record, header.count, offset=header.length)
    rows = structured_to_unstructured(records[columns_of(header.degree)], np.float32)
    return Splats.of_rows(torch.from_numpy(np.ascontiguousarray(rows)))
