"""Finding cameras for plain photos or a video, and points for cameras that have none."""

import json
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image
from scipy import ndimage

from ..camera import Array, Camera
from ..errors import UserError
from .colmap import TIMES
from .colmap_files import file_of, read_images
from .files import EXTENSIONS, in_natural_order
from .images import Pixels, header_of, read_image
from .videos import VIDEO_EXTENSIONS, video_frames, video_header

Report = Callable[[float], None]  # may raise, to cancel
FRAMES, MOST_PHOTOS = 150, 5000
HEARTBEAT = 0.2  # seconds between reports


def photos_in(folder: Path) -> list[Path]:
    """Its own, or else those one folder down."""
    for pattern in ("[!.]*", "[!.]*/[!.]*"):
        if found := [path for path in folder.glob(pattern) if path.suffix.lower() in EXTENSIONS]:
            return in_natural_order(found)
    return []


def is_video(path: Path) -> bool:
    return path.suffix.lower() in VIDEO_EXTENSIONS and path.is_file()


def _run(job: dict[str, Any], report: Report) -> None:
    worker, share = Path(__file__).with_name("sfm_worker.py"), [0.0]
    with tempfile.TemporaryDirectory() as work, Path(work, "errors").open("w+") as errors:
        pipes: dict[str, Any] = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": errors, "text": True}
        with (
            subprocess.Popen([sys.executable, "-P", worker], start_new_session=True, **pipes) as child,
            ThreadPoolExecutor(1) as reader,
        ):
            try:
                print(json.dumps(job | {"work": work}), file=child.stdin, flush=True)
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
            raise UserError(
                f"pycolmap failed: {(errors.read().strip() or f'it ended with {child.returncode}').splitlines()[-1]}"
            )


def sharpness(grey: np.ndarray) -> float:
    return float(ndimage.laplace(grey.astype(np.float32)).var())


def _sharp_frames(video: Path, wanted: int, report: Report) -> Iterator[tuple[Image.Image, float]]:
    """The sharpest of each of `wanted` equal stretches, upright, with its time."""
    width, height, length = video_header(video)
    shrink = max(max(width, height) // 640, 1)
    for _, stretch in groupby(video_frames(video), lambda numbered: numbered[0] * wanted // max(length, 1)):
        grey = {"width": width // shrink, "height": height // shrink, "format": "gray"}
        number, frame = max(stretch, key=lambda numbered: sharpness(numbered[1].to_ndarray(**grey)))
        report(min(number / max(length, 1), 1))
        yield frame.to_image().rotate(frame.rotation, expand=True), frame.time or 0.0


def prepare(source: Path, out: Path, report: Report = lambda share: None, frames: int = FRAMES, moving: bool = False) -> str:
    """Make a COLMAP scene, whole or not at all, and say how many images were placed. `frames` is of a video."""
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
    out.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=out.parent, prefix=".preparing-") as work:
        (images := Path(work, "scene", "images")).mkdir(parents=True)
        times: dict[str, float] = {}
        for number, photo in enumerate(photos):
            report(0.1 * number / len(photos))
            if name := _copy_upright(photo, images, photo.relative_to(source).as_posix()):
                times[name] = 0.0
        for image, time in () if photos else _sharp_frames(source, frames, lambda share: report(0.1 * share)):
            image.save(images / (name := f"{len(times):05}.jpg"), quality=97, subsampling=0)
            times[name] = time
        model = images.with_name("sparse") / "0"
        job = {"task": "reconstruct", "images": str(images), "names": list(times), "out": str(model), "video": not photos}
        job["sift"] = {"peak_threshold": 0.004}  # compression flattens faint texture
        job["one_camera"] = len({header_of(images / name) for name in times}) == 1
        _run(job, lambda share: report(0.1 + 0.9 * share))
        if not file_of(model / "images") or (placed := len(read_images(model))) < 3:
            raise UserError(f"No cameras were found for {source}: its images need texture, overlap and a camera that moves.")
        if moving:
            images.with_name(TIMES).write_text(json.dumps(times, indent=1))
        with suppress(FileNotFoundError):
            out.rmdir()
        images.parent.rename(out)
    return f"Placed {placed} of {len(photos) or len(times)} images."


def _copy_upright(photo: Path, images: Path, name: str) -> str | None:
    """JPEG files that need no turning are copied, with the focal length in their EXIF. Returns the copy's name."""
    (images / name).parent.mkdir(exist_ok=True)
    if not (size := header_of(photo)):
        return None
    if photo.suffix.lower() in (".jpg", ".jpeg") and size == header_of(photo, turned=True):
        shutil.copyfile(photo, images / name)
        return name
    if image := read_image(photo, turned=True):
        name = name if name.lower().endswith(".png") else f"{name}.png"
        image.save(images / name, compress_level=1)
    return name if image else None


def triangulate(shots: list[tuple[Camera, Pixels]], report: Report = lambda share: None) -> tuple[Array, Array]:
    """Points that photos of one instant agree on, and their colours."""
    with tempfile.TemporaryDirectory() as folder:
        names, cameras = [f"{k}.bmp" for k in range(len(shots))], []
        for name, (camera, pixels) in zip(names, shots, strict=True):
            Image.fromarray(pixels).convert("RGB").save(Path(folder, name))
            pose = np.linalg.inv(camera.world_from_camera)[:3].tolist()
            cameras.append({"intrinsics": [camera.fx, camera.fy, camera.cx, camera.cy], "camera_from_world": pose})
        job = {"task": "triangulate", "images": folder, "names": names, "cameras": cameras, "out": f"{folder}/points.npy"}
        _run(job | {"sift": {"max_num_features": 2048, "peak_threshold": 0.002}}, report)
        cloud = np.load(f"{folder}/points.npy")
    return cloud[:, :3], cloud[:, 3:] / 255
