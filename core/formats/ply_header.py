"""The header of a splat PLY file."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np

from ..errors import UserError
from ..settings import MOST_GAUSSIANS

LONGEST_HEADER = 1 << 20
TYPES = {
    **{"char": "i1", "uchar": "u1", "short": "i2", "ushort": "u2", "int": "i4", "uint": "u4", "float": "f4", "double": "f8"},
    **{name: name for name in ("int8", "uint8", "int16", "uint16", "int32", "uint32", "float32", "float64")},
}


def numbered(prefix: str, count: int) -> list[str]:
    return [f"{prefix}_{k}" for k in range(count)]


def columns_of(degree: int) -> list[str]:
    """Property names in the order of `Splats.rows`. The file has all of red's higher harmonics first."""
    higher = (degree + 1) ** 2 - 1
    rest = [f"f_rest_{channel * higher + k}" for k in range(higher) for channel in range(3)]
    return ["x", "y", "z", *numbered("scale", 3), *numbered("rot", 4), "opacity", *numbered("f_dc", 3), *rest]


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
        if missing := [column for column in columns_of(0) if column not in names]:
            raise UserError(f"{path} holds a point cloud or a mesh, not splats (it has no {missing[0]}).")
        higher = sum(key.startswith("f_rest_") for key in names)
        degree = {0: 0, 9: 1, 24: 2, 45: 3}.get(higher)
        if degree is None or not names.issuperset(columns_of(degree)):
            raise UserError(f"{path} has {higher} f_rest properties, which is no degree of harmonics from 0 to 3.")
        length = len(text) + len(end) + rest.find(b"\n") + 1
        if not 0 <= count * record.itemsize <= path.stat().st_size - length:
            raise UserError(f"{path} is cut short: its header promises {count:,} splats.")
        if count > MOST_GAUSSIANS:
            raise UserError(f"{path} holds {count:,} splats, more than the limit of {MOST_GAUSSIANS:,}.")
        return cls(count, degree, record, length)
