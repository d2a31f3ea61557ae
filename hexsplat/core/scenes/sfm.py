"""Finding cameras for plain photos or a video, and points for cameras that have none."""

import json
import subprocess
import sys
import tempfile
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from ..camera import Array, Camera
from ..errors import UserError
from ..formats.atomic import scratch_folder
from ..formats.photos import Pixels
from .colmap import TIMES
from .colmap_files import file_of, read_images
from .footage import Report, Still, is_video, photos_in, stills_of_photos, stills_of_video

FRAMES, MOST_PHOTOS = 150, 5000
HEARTBEAT = 0.2  # seconds between reports
COPYING = 0.1  # share of the work


def _run(job: dict[str, Any], folder: Path, report: Report) -> None:
    """In a temporary folder, which the worker removes if this process is killed."""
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


def _checked_photos(source: Path, out: Path, frames: int, moving: bool) -> list[Path]:
    """None for a video."""
    photos = photos_in(source) if source.is_dir() else []
    if not (photos or is_video(source)):
        raise UserError(
            f"{source} is neither a video nor a folder of photos." if source.exists() else f"{source} does not exist."
        )
    if moving and photos:
        raise UserError("--moving needs a video, whose frames have times.")
    if not 3 <= (len(photos) or frames) <= MOST_PHOTOS:
        raise UserError(f"Finding cameras takes from 3 to {MOST_PHOTOS} images, not {len(photos) or frames}.")
    if out.exists() and (not out.is_dir() or any(out.iterdir())):
        raise UserError(f"{out} already exists; choose another --out.")
    if out.resolve().is_relative_to(source.resolve()):
        raise UserError(f"--out {out} is inside the folder of photos, which is never written to.")
    return photos


def _by_lens(stills: list[Still]) -> list[list[str]]:
    groups = defaultdict(list)
    for still in stills:
        groups[still.lens].append(still.name)
    return list(groups.values())


def prepare(
    source: Path | str, out: Path | str, report: Report = lambda share: None, frames: int = FRAMES, moving: bool = False
) -> str:
    """Make a COLMAP scene, whole or not at all, and say how many images were placed. `frames` is of a video."""
    source, out = Path(source), Path(out)
    photos = _checked_photos(source, out, frames, moving)
    out.parent.mkdir(parents=True, exist_ok=True)
    with scratch_folder(out.parent, ".preparing-") as work:
        scene = work / "scene"
        (scene / "images").mkdir(parents=True)
        if photos:
            stills = list(stills_of_photos(source, photos, scene, lambda share: report(COPYING * share)))
        else:
            stills = list(stills_of_video(source, frames, scene, lambda share: report(COPYING * share)))
        job = {
            "task": "reconstruct",
            "lenses": _by_lens(stills),
            "masked": [still.name for still in stills if still.masked],
            "sift": {"peak_threshold": 0.004},  # compression flattens faint texture
        }
        _run(job, work, lambda share: report(COPYING + (1 - COPYING) * share))
        model = scene / "sparse" / "0"
        if not file_of(model / "images") or (placed := len(read_images(model))) < 3:
            raise UserError(f"No cameras were found for {source}: its images need texture, overlap and a camera that moves.")
        if moving:
            (scene / TIMES).write_text(json.dumps({still.name: still.time for still in stills}, indent=1))
        with suppress(FileNotFoundError):
            out.rmdir()
        scene.rename(out)
    return f"Placed {placed} of {len(photos) or len(stills)} images."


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
