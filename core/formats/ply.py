"""Splats in the binary PLY layout of Inria's release."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
import torch
from numpy.lib.recfunctions import structured_to_unstructured

from ..errors import UserError
from ..splats.splats import Splats
from .atomic import replacing

LONGEST_HEADER = 1 << 20
TYPES = {
    **{"char": "i1", "uchar": "u1", "short": "i2", "ushort": "u2", "int": "i4", "uint": "u4", "float": "f4", "double": "f8"},
    **{name: name for name in ("int8", "uint8", "int16", "uint16", "int32", "uint32", "float32", "float64")},
}


def _numbered(prefix: str, count: int) -> list[str]:
    return [f"{prefix}_{k}" for k in range(count)]


def _columns(degree: int) -> list[str]:
    """Property names in the order of `Splats.rows`. The file has all of red's higher harmonics first."""
    higher = (degree + 1) ** 2 - 1
    rest = [f"f_rest_{channel * higher + k}" for k in range(higher) for channel in range(3)]
    return ["x", "y", "z", *_numbered("scale", 3), *_numbered("rot", 4), "opacity", *_numbered("f_dc", 3), *rest]


def write_ply(path: Path, splats: Splats) -> None:
    columns = _columns(splats.degree)
    colours = _numbered("f_dc", 3) + _numbered("f_rest", 3 * splats.harmonics.shape[1] - 3)
    names = ["x", "y", "z", "nx", "ny", "nz", *colours, "opacity", *_numbered("scale", 3), *_numbered("rot", 4)]
    body = splats.rows().cpu().index_select(1, torch.tensor([columns.index(n) if n in columns else 0 for n in names]))
    body[:, 3:6] = 0
    properties = "".join(f"property float {name}\n" for name in names)
    with replacing(path) as file:
        file.write(f"ply\nformat binary_little_endian 1.0\nelement vertex {len(splats)}\n{properties}end_header\n".encode())
        file.write(body.numpy().astype("<f4", copy=False).ravel().data)


@dataclass(frozen=True)
class Header:
    count: int
    degree: int
    record: np.dtype
    length: int  # bytes

    @classmethod
    def read(cls, path: Path) -> Self:
        with path.open("rb") as file:
            start = file.read(LONGEST_HEADER)
        text, end, rest = start.partition(b"\nend_header")
        lines = [line.split() for line in text.decode("latin-1").split("\n")]
        if lines[0] != ["ply"] or not end:
            raise UserError(f"{path} is not a PLY file, which is the only splat format that can be opened.")
        if ["format", "binary_little_endian", "1.0"] not in lines:
            raise UserError(f"{path} is not binary little-endian PLY, as splat files are.")
        elements: list[tuple[str, int, list[list[str]]]] = []
        try:
            for kind, *words in filter(None, lines):
                if kind == "element":
                    elements.append((words[0], int(words[1]), []))
                elif kind == "property":
                    elements[-1][2].append(words)
            name, count, properties = elements[0]
            record = np.dtype([(key, TYPES[kind]) for kind, key in properties]).newbyteorder("<")
        except (IndexError, KeyError, ValueError):
            raise UserError(f"{path} has a PLY header that cannot be read.") from None
        names = set(record.names or ())
        if name == "chunk":
            raise UserError(f"{path} is a compressed PLY; only plain splat PLY files can be opened.")
        if missing := [column for column in _columns(0) if column not in names]:
            raise UserError(f"{path} holds a point cloud or a mesh, not splats (it has no {missing[0]}).")
        higher = sum(key.startswith("f_rest_") for key in names)
        degree = {0: 0, 9: 1, 24: 2, 45: 3}.get(higher)
        if degree is None or not names.issuperset(_columns(degree)):
            raise UserError(f"{path} has {higher} f_rest properties, which is no degree of harmonics from 0 to 3.")
        length = len(text) + len(end) + rest.find(b"\n") + 1
        if not 0 <= count * record.itemsize <= path.stat().st_size - length:
            raise UserError(f"{path} is cut short: its header promises {count:,} splats.")
        return cls(count, degree, record, length)


def read_ply(path: Path) -> Splats:
    header = Header.read(path)
    records = np.fromfile(path, header.record, header.count, offset=header.length)
    rows = structured_to_unstructured(records[_columns(header.degree)], np.float32)
    return Splats.of_rows(torch.from_numpy(np.ascontiguousarray(rows)))
