"""Finding cameras by matching features, and points for cameras that have none. `sfm_worker` does the work."""

import json
import subprocess
import sys
import tempfile
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from ..camera import Array, Camera
from ..errors import UserError
from ..formats.photos import Pixels
from ..scenes.colmap_files import file_of, read_images
from .footage import Report, Still
from .models import MODEL

HEARTBEAT = 0.2  # seconds between reports


def has_solver() -> bool:
    """pycolmap is not built for every platform."""
    return bool(find_spec("pycolmap"))


def _run(job: dict[str, Any], folder: Path, report: Report) -> None:
    """In a temporary folder, which the worker removes if this process is killed."""
    if not has_solver():
        raise UserError("Matching photos needs pycolmap, which is not installed; find the cameras with COLMAP itself.")
    command = [sys.executable, "-P", str(Path(__file__).with_name("sfm_worker.py"))]
    share = [0.0]
    with (folder / "errors").open("w+", errors="replace") as errors:
        pipes: dict[str, Any] = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": errors, "text": True}
        with (
            subprocess.Popen(command, cwd=folder, start_new_session=True, **pipes) as child,
            ThreadPoolExecutor(1) as reader,
        ):
            try:
                print(json.dumps(job), file=child.stdin, flush=True)
                reading = reader.submit(share.extend, map(float, child.stdout or ()))
                while not reading.done():
                    report(share[-1])
                    with suppress(TimeoutError):
                        reading.result(HEARTBEAT)
                child.wait()
            finally:
                child.kill()
        if child.returncode:
            errors.seek(0)
            cause = errors.read().strip() or f"it ended with {child.returncode}"
            raise UserError(f"pycolmap failed: {cause.splitlines()[-1]}")


def _by_lens(stills: list[Still]) -> list[list[str]]:
    groups = defaultdict(list)
    for still in stills:
        groups[still.lens].append(still.name)
    return list(groups.values())


def reconstruct(stills: list[Still], work: Path, report: Report, in_order: bool = False) -> int:
    """Make the model of `work/scene`, and return how many images are in it. They are `in_order` if they are a video's."""
    job = {
        "task": "reconstruct",
        "lenses": _by_lens(stills),
        "masked": [still.name for still in stills if still.masked],
        "panoramas": [still.name for still in stills if still.panorama],
        "in_order": in_order,
        "sift": {"peak_threshold": 0.004},  # compression flattens faint texture
    }
    _run(job, work, report)
    model = work / "scene" / MODEL
    return len(read_images(model)) if file_of(model / "images") else 0


def calibrate(cameras: dict[str, list[str]], work: Path, report: Report) -> None:
    """Make a model with an image for each fixed camera, from its images at the same few instants, if one can be made."""
    sift = {"peak_threshold": 0.002, "max_num_features": 3000}
    _run(
        {"task": "calibrate", "cameras": cameras, "lenses": list(cameras.values()), "masked": [], "sift": sift}, work, report
    )


def triangulate(shots: list[tuple[Camera, Pixels]], report: Report = lambda share: None) -> tuple[Array, Array]:
    """Points that photos of one instant agree on, and their colours."""
    with tempfile.TemporaryDirectory() as folder:
        images = Path(folder, "scene", "images")
        cameras = {}
        images.mkdir(parents=True)
        for number, (camera, pixels) in enumerate(shots):
            Image.fromarray(pixels).convert("RGB").save(images / (name := f"{number}.bmp"))
            pose = np.linalg.inv(camera.world_from_camera)[:3].tolist()
            cameras[name] = {"intrinsics": [camera.fx, camera.fy, camera.cx, camera.cy], "camera_from_world": pose}
        job = {"task": "triangulate", "lenses": [[name] for name in cameras], "masked": [], "cameras": cameras}
        _run(job | {"sift": {"max_num_features": 2048, "peak_threshold": 0.002}}, Path(folder), report)
        cloud = np.load(f"{folder}/points.npy")
    return cloud[:, :3], cloud[:, 3:] / 255
