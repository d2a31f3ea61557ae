"""RealityScan's "Internal/External camera parameters": a CSV file beside the photos, and perhaps a PLY of points."""

import csv
from functools import partial
from pathlib import Path

import numpy as np
from scipy.spatial.transform import Rotation

from ..camera import OPENGL_FROM_OPENCV
from ..errors import UserError
from ..formats.documents import read_text, reading
from .files import Photos, files_that_start
from .scene import Lens, Scene
from .views import Views, check_count, cloud_in, radial_lens

FILM = 36  # millimetres, of the longer side
RENAMED = {"#name": "name", "yaw": "heading", "z": "alt", "f_35mm": "f", "px_norm": "px", "py_norm": "py"}
NUMBERS = ("x", "y", "alt", "heading", "pitch", "roll", "f", "px", "py", "k1", "k2", "k3", "k4", "t1", "t2")
DEGREE_OVER_METRE = 1e-3  # cameras that spread this much less across than up are in longitude and latitude


def _files(folder: Path) -> list[Path]:
    return files_that_start(folder, "csv", rb"(?m)^(?=[^\n]*#name)(?=[^\n]*\bpitch\b)(?=[^\n]*\bf(_35mm)?\b)")


def detect(folder: Path) -> bool:
    return bool(_files(folder))


def load(folder: Path) -> Scene:
    file = _files(folder)[0]
    lines = read_text(file).splitlines()
    first = next(number for number, line in enumerate(lines) if "#name" in line.lower())
    delimiter = max(",;\t", key=lines[first].count)  # a spreadsheet may have saved it, with decimal commas too
    try:
        header, *rows = (row for row in csv.reader(lines[first:], delimiter=delimiter) if any(map(str.strip, row)))
    except csv.Error as error:
        raise UserError(f"{file} is not valid CSV ({error}).") from None
    names = [RENAMED.get(name, name) for name in (each.strip().lower() for each in header)]
    check_count(rows, file)
    views = Views(folder)
    photos = Photos(folder)
    made = []
    eyes = []
    for number, row in enumerate(rows, 1):
        with reading(f"Camera {number} of {file}", "RealityScan"):
            if len(row) != len(names):
                raise ValueError(f"it has {len(row)} cells under {len(names)} headings")
            cells = dict(zip(names, row, strict=True))
            fields = {name: float(cell.replace(",", ".")) for name, cell in cells.items() if name in NUMBERS}
            pose = np.eye(4)
            pose[:3, :3] = Rotation.from_euler(
                "ZXY", (-fields["heading"], fields["pitch"], fields["roll"]), degrees=True
            ).as_matrix()
            pose[:3, 3] = fields["x"], fields["y"], fields["alt"]
            eyes.append(pose[:3, 3])
            made.append(
                views.make(folder, photos.name_of(cells["name"].strip()), pose @ OPENGL_FROM_OPENCV, partial(_lens, fields))
            )
    if (
        len(eyes) > 2
        and (spread := np.ptp(eyes, axis=0))[:2].max() < DEGREE_OVER_METRE * min(spread[2], 50)
        and np.abs(eyes[0][:2]).min() > 1
    ):
        raise UserError(f"{file} gives longitudes and latitudes; export it again in a coordinate system of metres.")
    return Scene(folder, "realityscan", made, [], [], *cloud_in(folder), calibration=file)


def _lens(fields: dict[str, float], path: Path, width: int, height: int) -> Lens:
    """The principal point is from the middle, in longer sides, and t1 is OpenCV's p2."""
    side = max(width, height)
    px, py, k1, k2, k3, k4, t1, t2 = (fields.get(name, 0.0) for name in ("px", "py", "k1", "k2", "k3", "k4", "t1", "t2"))
    focal = fields["f"] / FILM * side
    return radial_lens(width, height, (focal, focal, width / 2 + px * side, height / 2 + py * side), k1, k2, t2, t1, k3, k4)
