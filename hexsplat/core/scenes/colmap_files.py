"""COLMAP's model files, binary and text.

pycolmap can read them too, but it refuses models whose keypoints a script has blanked, and those train well.
"""

import struct
from collections.abc import Callable, Iterator
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ..camera import Array
from ..errors import UserError
from ..formats.names import with_plain_nans
from .panoramas import panorama_lens
from .scene import PANORAMA, Lens

# By COLMAP's model number, with the count of parameters.
MODELS = (
    ("SIMPLE_PINHOLE", 3), ("PINHOLE", 4), ("SIMPLE_RADIAL", 4), ("RADIAL", 5), ("OPENCV", 8), ("OPENCV_FISHEYE", 8),
    ("FULL_OPENCV", 12), ("FOV", 5), ("SIMPLE_RADIAL_FISHEYE", 4), ("RADIAL_FISHEYE", 5), ("THIN_PRISM_FISHEYE", 12),
    ("RAD_TAN_THIN_PRISM_FISHEYE", 16), ("SIMPLE_DIVISION", 4), ("DIVISION", 5), ("SIMPLE_FISHEYE", 3), ("FISHEYE", 4),
    ("EUCM", 6), (PANORAMA, 2),
)  # fmt: skip
CAMERA = 0  # the kind of sensor, which text files spell out
KEYPOINT = np.dtype([("x", "<f8"), ("y", "<f8"), ("point", "<i8")])

type Pose = tuple[float, ...]  # quaternion wxyz, then translation
UNMOVED: Pose = (1, 0, 0, 0, 0, 0, 0)


class Shot(NamedTuple):
    name: str
    number: int
    camera: int
    pose: Pose  # camera from world
    seen: str | memoryview  # its keypoints, as they are in the file

    def keypoints(self) -> Array:
        """Rows of x, y and the number of the point seen there."""
        if isinstance(self.seen, str):
            return np.array(self.seen.split(), float).reshape(-1, 3)
        return np.array(np.frombuffer(self.seen, KEYPOINT).tolist(), float).reshape(-1, 3)


class RigFrame(NamedTuple):
    rig: int
    pose: Pose  # rig from world
    shots: list[tuple[int, int]]  # each one's camera and number


def _lens(model: str, width: int, height: int, parameters: tuple[float, ...]) -> Lens:
    return panorama_lens(width, height) if model == PANORAMA else Lens(model, width, height, parameters)


def read_cameras(model: Path) -> dict[int, Lens]:
    def binary(data: bytes, at: int) -> tuple[tuple[int, Lens], int]:
        number, kind, width, height = struct.unpack_from("<IiQQ", data, at)
        if not 0 <= kind < len(MODELS):
            raise ValueError(f"lens model number {kind} is not supported")
        name, count = MODELS[kind]
        return (number, _lens(name, width, height, struct.unpack_from(f"<{count}d", data, at + 24))), at + 24 + 8 * count

    def text(line: str, rest: Iterator[str]) -> tuple[int, Lens]:
        number, name, width, height, *parameters = line.split()
        if (name, len(parameters)) not in MODELS:
            raise ValueError(f"a {name} lens with {len(parameters)} parameters is not supported")
        return int(number), _lens(name, int(width), int(height), tuple(map(float, parameters)))

    return dict(_read(model / "cameras", binary, text))


def read_images(model: Path) -> list[Shot]:
    def binary(data: bytes, at: int) -> tuple[Shot, int]:
        number, *pose, camera = struct.unpack_from("<I7dI", data, at)
        name_end = data.index(0, at + 64)
        name = data[at + 64 : name_end].decode(errors="surrogateescape")
        end = name_end + 9 + KEYPOINT.itemsize * struct.unpack_from("<Q", data, name_end + 1)[0]
        return Shot(name, number, camera, tuple(pose), memoryview(data)[name_end + 9 : end]), end

    def text(line: str, rest: Iterator[str]) -> Shot:
        number, *pose, camera, name = line.split(maxsplit=9)
        if len(pose) < 7:
            raise ValueError("it has too few values")
        # The next line is the keypoints, however empty. Reading its end refuses a file that leaves those lines out.
        keypoints = next(rest, "")
        [float(last) for last in keypoints.rsplit(maxsplit=1)[1:]]
        return Shot(name, int(number), int(camera), tuple(map(float, pose)), keypoints)

    return _read(model / "images", binary, text)


def read_points(model: Path) -> Array:
    """Rows of number, x, y, z, red, green, blue. The file is optional."""

    def binary(data: bytes, at: int) -> tuple[tuple[float, ...], int]:
        point = struct.unpack_from("<Q3d3B8xQ", data, at)
        return point[:7], at + 51 + 8 * point[7]

    def text(line: str, rest: Iterator[str]) -> tuple[float, ...]:
        number, x, y, z, red, green, blue, *_ = line.split(maxsplit=7)
        return tuple(map(float, (number, x, y, z, red, green, blue)))

    return np.array(_read(model / "points3D", binary, text) if file_of(model / "points3D") else [], float).reshape(-1, 7)


def read_rigs(model: Path) -> dict[int, dict[int, Pose]]:
    """For each rig, each of its cameras whose place is known, as camera from rig."""

    def binary(data: bytes, at: int) -> tuple[tuple[int, dict[int, Pose]], int]:
        number, count = struct.unpack_from("<II", data, at)
        at = at + 8
        cameras = dict[int, Pose]()
        for place in range(count):
            kind, sensor = struct.unpack_from("<iI", data, at)
            at += 8
            pose: Pose = UNMOVED
            if place:  # the first sensor is the rig's origin
                (posed,) = struct.unpack_from("<B", data, at)
                pose = struct.unpack_from("<7d", data, at + 1) if posed else ()
                at += 1 + 8 * len(pose)
            if kind == CAMERA and pose:
                cameras[sensor] = pose
        return (number, cameras), at

    def text(line: str, rest: Iterator[str]) -> tuple[int, dict[int, Pose]]:
        words = iter(line.split())
        cameras: dict[int, Pose] = {}
        number, count = map(int, islice(words, 2))
        for place in range(count):
            kind, sensor = islice(words, 2)
            pose = tuple(map(float, islice(words, 7 * int(next(words, ""))))) if place else UNMOVED
            if kind == "CAMERA" and len(pose) == 7:
                cameras[int(sensor)] = pose
        return number, cameras

    return dict(_read(model / "rigs", binary, text))


def read_frames(model: Path) -> list[RigFrame]:
    def binary(data: bytes, at: int) -> tuple[RigFrame, int]:
        _, rig, *pose, count = struct.unpack_from("<II7dI", data, at)
        end = at + 68 + 16 * count
        readings = struct.iter_unpack("<iIQ", data[at + 68 : end])
        return RigFrame(rig, tuple(pose), [(sensor, shot) for kind, sensor, shot in readings if kind == CAMERA]), end

    def text(line: str, rest: Iterator[str]) -> RigFrame:
        _, rig, qw, qx, qy, qz, x, y, z, _, *words = line.split()
        readings = zip(words[::3], words[1::3], words[2::3], strict=True)
        shots = [(int(sensor), int(shot)) for kind, sensor, shot in readings if kind == "CAMERA"]
        return RigFrame(int(rig), tuple(map(float, (qw, qx, qy, qz, x, y, z))), shots)

    return _read(model / "frames", binary, text)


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
            data = file.read_bytes()
            at = 8
            for _ in range(*struct.unpack_from("<Q", data)):
                record, at = binary(data, at)
                if at > len(data):
                    raise OverflowError
                records.append(record)
        else:
            lines = map(str.strip, with_plain_nans(file.read_text("utf-8-sig", "surrogateescape")).split("\n"))
            for line in lines:
                if line and not line.startswith("#"):
                    records.append(text(line, lines))
    except (struct.error, OverflowError):
        raise UserError(f"{file} is cut short or damaged at record {len(records) + 1}.") from None
    except ValueError as error:
        raise UserError(f"{file} cannot be read at record {len(records) + 1} ({error}).") from None
    return records
