"""COLMAP's lens models, served by a script: importing pycolmap takes over a process's signals, and brings a second OpenMP.

For each line of JSON on standard input, a lens and a number of nodes, it writes doubles: fx, fy, cx, cy, width and height of
the widest pinhole picture that the lens fills, then the lens's pixel at each of nodes × nodes points across that picture.
They are all NaN if it cannot be undistorted.
"""

import json
import sys
from contextlib import suppress

import numpy as np
import pycolmap


def answer(model: str, width: int, height: int, parameters: list[float], nodes: int) -> np.ndarray:
    with suppress(ValueError, TypeError, RuntimeError):
        real = pycolmap.Camera(model=model, width=width, height=height, params=parameters)
        ideal = pycolmap.undistort_camera(pycolmap.UndistortCameraOptions(), real)
        fx, fy, cx, cy = ideal.params
        x, y = np.meshgrid((np.linspace(0, ideal.width, nodes) - cx) / fx, (np.linspace(0, ideal.height, nodes) - cy) / fy)
        pixels = real.img_from_cam(np.stack([x, y, np.ones_like(x)], -1).reshape(-1, 3))
        return np.append([fx, fy, cx, cy, ideal.width, ideal.height], pixels)
    return np.full(6 + 2 * nodes**2, np.nan)


if __name__ == "__main__":
    pycolmap.logging.minloglevel = 3
    for line in sys.stdin:
        sys.stdout.buffer.write(answer(*json.loads(line)).tobytes())
        sys.stdout.buffer.flush()
