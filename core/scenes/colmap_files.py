"""COLMAP's three model files, binary and text. Keypoints and tracks are passed over.

pycolmap can read them too, but it refuses models whose keypoints a script has blanked, and those train well.
"""

import struct
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

from ..errors import UserError
from .scene import Lens

# By COLMAP's model number, with the count of parameters.
MODELS = (
    ("SIMPLE_PINHOLE", 3), ("PINHOLE", 4), ("SIMPLE_RADIAL", 4), ("RADIAL", 5), ("OPENCV", 8), ("OPENCV_FISHEYE", 8),
    ("FULL_OPENCV", 12), ("FOV", 5), ("SIMPLE_RADIAL_FISHEYE", 4), ("RADIAL_FISHEYE", 5), ("THIN_PRISM_FISHEYE", 12),
    ("RAD_TAN_THIN_PRISM_FISHEYE", 16), ("SIMPLE_DIVISION", 4), ("DIVISION", 5), ("SIMPLE_FISHEYE", 3), ("FISHEYE", 4),
    ("EUCM", 6),
)  # fmt: skip


class Shot(NamedTuple):
    name: str
    camera: int
    pose: tuple[float, ...]  # camera from world: quaternion wxyz, then translation


def read_cameras(model: Path) -> dict[int, Lens]:
    def binary(data: bytes, at: int) -> tuple[tuple[int, Lens], int]:
        number, kind, width, height = struct.unpack_from("<IiQQ", data, at)
        if not 0 <= kind < len(MODELS):
            raise ValueError(f"lens model number {kind} is not supported")
        name, count = MODELS[kind]
        return (number, Lens(name, width, height, struct.unpack_from(f"<{count}d", data, at + 24))), at + 24 + 8 * count

    def text(line: str, rest: Iterator[str]) -> tuple[int, Lens]:
        number, name, width, height, *parameters = line.split()
        if (name, len(parameters)) not in MODELS:
            raise ValueError(f"a {name} lens with {len(parameters)} parameters is not supported")
        return int(number), Lens(name, int(width), int(height), tuple(map(float, parameters)))

    return dict(_read(model / "cameras", binary, text))


def read_images(model: Path) -> list[Shot]:
    def binary(data: bytes, at: int) -> tuple[Shot, int]:
        _, *pose, camera = struct.unpack_from("<I7dI", data, at)
        end = data.index(0, at + 64)
        (keypoints,) = struct.unpack_from("<Q", data, end + 1)
        return Shot(data[at + 64 : end].decode(), camera, tuple(pose)), end + 9 + 24 * keypoints

    def text(line: str, rest: Iterator[str]) -> Shot:
        _, qw, qx, qy, qz, x, y, z, camera, name = line.split(maxsplit=9)
        # The next line is the keypoints, however empty. Reading its end refuses a file that leaves those lines out.
        [float(number) for number in next(rest, "").rsplit(maxsplit=1)[1:]]
        return Shot(name, int(camera), tuple(map(float, (qw, qx, qy, qz, x, y, z))))

    return _read(model / "images", binary, text)


def read_points(model: Path) -> list[tuple[float, ...]]:
    """Rows of x, y, z, red, green, blue. The file is optional."""

    def binary(data: bytes, at: int) -> tuple[tuple[float, ...], int]:
        point = struct.unpack_from("<8x3d3B8xQ", data, at)
        return point[:6], at + 51 + 8 * point[6]

    def text(line: str, rest: Iterator[str]) -> tuple[float, ...]:
        _, x, y, z, red, green, blue, *_ = line.split(maxsplit=7)
        return tuple(map(float, (x, y, z, red, green, blue)))

    return _read(model / "points3D", binary, text) if file_of(model / "points3D") else []


def file_of(stem: Path) -> Path | None:
    return next(filter(Path.is_file, (stem.with_suffix(".bin"), stem.with_suffix(".txt"))), None)


def _read[Record](
    stem: Path, binary: Callable[[bytes, int], tuple[Record, int]], text: Callable[[str, Iterator[str]], Record]
) -> list[Record]:
    file = file_of(stem)
    if not file:
        raise UserError(f"The COLMAP model in {stem.parent} has no {stem.name}.bin or {stem.name}.txt.")
    records: list[Record] = []
    try:
        if file.suffix == ".bin":
            data, at = file.read_bytes(), 8
            for _ in range(*struct.unpack_from("<Q", data)):
                record, at = binary(data, at)
                records.append(record)
        else:
            lines = map(str.strip, file.read_text("utf-8-sig").split("\n"))
            for line in lines:
                if line and not line.startswith("#"):
                    records.append(text(line, lines))
    except (struct.error, OverflowError):
        raise UserError(f"{file} is cut short or damaged at record {len(records) + 1}.") from None
    except ValueError as error:
        raise UserError(f"{file} cannot be read at record {len(records) + 1} ({error}).") from None
    return records
