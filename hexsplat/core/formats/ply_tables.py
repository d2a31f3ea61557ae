"""PLY files as tables of numbers."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np

from ..errors import UserError
from .atomic import replacing
from .names import with_plain_nans

LONGEST_HEADER = 1 << 20
PIECE = 1 << 12  # rows at a time, which stay in the cache
NAMES = {
    "char": "i1",
    "uchar": "u1",
    "short": "i2",
    "ushort": "u2",
    "int": "i4",
    "uint": "u4",
    "float": "f4",
    "double": "f8",
}
TYPES = NAMES | {np.dtype(code).name: code for code in NAMES.values()}
ORDERS = {"binary_little_endian": "<", "binary_big_endian": ">", "ascii": "="}


@dataclass(frozen=True)
class Element:
    count: int
    record: np.dtype | None  # None if it has a list, as a mesh's faces do

    @property
    def names(self) -> set[str]:
        return set(self.record.names or ()) if self.record else set()


@dataclass(frozen=True)
class Ply:
    path: Path
    elements: dict[str, Element]
    text: bool
    start: int  # of the body, in bytes
    comments: list[str]  # in lower case

    @classmethod
    def open(cls, path: Path) -> Self:
        """Reads the header, and checks that the file is long enough for it."""
        with path.open("rb") as file:
            header, end, rest = file.read(LONGEST_HEADER).partition(b"\nend_header")
        lines = [line.split() for line in header.decode("latin-1").split("\n")]
        if lines[0] != ["ply"] or not end:
            raise UserError(f"{path} is not a PLY file.")
        listed: list[tuple[str, int, list[list[str]]]] = []
        try:
            order = ORDERS[next(line[1] for line in lines if line[:1] == ["format"])]
            for kind, *words in filter(None, lines):
                if kind == "element":
                    listed.append((words[0], int(words[1]), []))
                elif kind == "property":
                    listed[-1][2].append(words)
            elements = {
                name: Element(
                    count,
                    None
                    if any(len(p) > 2 for p in properties)
                    else np.dtype([(key, order + TYPES[kind]) for kind, key in properties]),
                )
                for name, count, properties in listed
            }
        except (IndexError, KeyError, ValueError, StopIteration):
            raise UserError(f"{path} has a PLY header that cannot be read.") from None
        comments = [" ".join(line[1:]).lower() for line in lines if line[:1] in (["comment"], ["obj_info"])]
        ply = cls(path, elements, order == "=", len(header) + len(end) + rest.find(b"\n") + 1, comments)
        remaining = path.stat().st_size - ply.start + ply.text
        for name, element in elements.items():
            remaining -= element.count * (
                2 * len(element.names) if ply.text else element.record.itemsize if element.record else 1
            )
            if remaining < 0 or element.count < 0:
                raise UserError(f"{path} is cut short: its header promises {element.count:,} rows of {name}.")
        return ply

    def pieces(self, name: str) -> Iterator[np.ndarray]:
        """An element's rows, a few thousand at a time."""
        with self.path.open("rb") as file:
            file.seek(self.start)
            lines = (with_plain_nans(line.decode("latin-1")) for line in file)
            for key, element in self.elements.items():
                if not element.record:
                    raise UserError(f"{self.path} has rows of {key} that cannot be read.")
                if key != name and not self.text:
                    file.seek(element.count * element.record.itemsize, 1)
                    continue
                for first in range(0, element.count, PIECE):
                    count = min(PIECE, element.count - first)
                    try:
                        rows = (
                            np.loadtxt(lines, element.record, max_rows=count, ndmin=1)
                            if self.text
                            else np.fromfile(file, element.record, count)
                        )
                    except ValueError as error:
                        raise UserError(f"{self.path} has a row that cannot be read ({error}).") from None
                    if len(rows) < count:
                        raise UserError(f"{self.path} is cut short.")
                    if key == name:
                        yield rows
                if key == name:
                    return

    def columns(self, name: str, columns: list[str], dtype: type = np.float32) -> np.ndarray:
        """[rows, columns] of an element."""
        element = self.elements.get(name, Element(0, None))
        if missing := [column for column in columns if column not in element.names]:
            raise UserError(f"{self.path} has no {missing[0]} in its {name} rows.")
        result: np.ndarray = np.empty((element.count, len(columns)), dtype)
        done = 0
        for rows in self.pieces(name):
            names = list(rows.dtype.names or ())
            if len({rows.dtype[column] for column in names}) == 1:  # much the faster way
                result[done : done + len(rows)] = (
                    rows.view(rows.dtype[0]).reshape(len(rows), -1).take([names.index(c) for c in columns], 1)
                )
            else:
                result[done : done + len(rows)] = np.column_stack([rows[column] for column in columns])
            done += len(rows)
        return result


def write_tables(
    path: Path, elements: dict[str, tuple[int, list[str], Iterable[np.ndarray]]], comments: Sequence[str] = ()
) -> None:
    """Each element is its count, its properties such as "float x", and its rows' little-endian bytes in pieces."""
    lines = ["ply", "format binary_little_endian 1.0"]
    for name, (count, properties, _) in elements.items():
        lines += [f"element {name} {count}", *(f"property {each}" for each in properties)]
    lines += (f"comment {comment}" for comment in comments)  # last, since Inria's viewer wants the count on line 3
    with replacing(path) as file:
        file.write("\n".join([*lines, "end_header\n"]).encode())
        for _, _, pieces in elements.values():
            for piece in pieces:
                file.write(piece.tobytes())


def as_bytes(values: np.ndarray, dtype: str) -> np.ndarray:
    """[N, bytes] of [N, values]."""
    return values.astype(dtype, order="C").view(np.uint8)


def read_cloud(path: Path | None) -> tuple[np.ndarray, np.ndarray]:
    """Points, and colours from 0 to 1 (grey if it has none). No file is no points."""
    if not path:
        return np.empty((0, 3)), np.empty((0, 3))
    ply = Ply.open(path)
    points = ply.columns("vertex", ["x", "y", "z"], np.float64)
    record = ply.elements["vertex"].record
    if record is None or "red" not in ply.elements["vertex"].names:
        return points, np.full_like(points, 0.5)
    colours = ply.columns("vertex", ["red", "green", "blue"], np.float64)
    return points, colours if record["red"].kind == "f" else colours / np.iinfo(record["red"]).max


def write_cloud(path: Path, points: np.ndarray, colours: np.ndarray) -> None:
    """Positions are doubles only if they are given as such."""
    kind, code = ("double", "<f8") if points.dtype == np.float64 else ("float", "<f4")
    body = np.hstack([as_bytes(points, code), as_bytes((255 * colours.clip(0, 1)).round(), "u1")])
    properties = [*(f"{kind} {axis}" for axis in "xyz"), "uchar red", "uchar green", "uchar blue"]
    write_tables(path, {"vertex": (len(body), properties, [body])})
