"""What comes out of a model: scores, pictures, videos and splat files.

Long work is a generator of the share done. The command line runs it through; the engine draws frames between its
pieces, and cancels it by closing it.
"""

import shutil
from collections.abc import Callable, Generator, Sequence
from pathlib import Path
from statistics import fmean

import numpy as np

from ..camera import Camera
from ..crop import Crop, cube_from_world
from ..errors import UserError
from ..formats.atomic import make_way
from ..formats.pictures import sequence
from ..formats.ply_tables import write_cloud
from ..formats.rows import Stored
from ..formats.splat_files import WRITERS, ending_of, write_splats
from ..path import CameraPath
from ..scenes.frames import Frames
from ..scenes.scene import Scene, View, listing, skipped_warning
from ..splats.splats import Cloud
from .messages import NUMBERED_PICTURES, NUMBERED_SPLATS, Frame, Request
from .scores import score_view
from .session import Session

Work = Generator[float, None, None]
SIZE_OVER_PLY = {".ply": 1, ".compressed.ply": 0.25, ".splat": 0.13, ".spz": 0.12}  # about, at degree 3
USUAL_CAMERAS = 12
BATCH = 16  # photos decoded at a time for scoring


def _views(session: Session, scene: Scene | None, split: str) -> tuple[list[View], int]:
    """And the factor that reduces them to the training size."""
    if not scene:
        raise UserError(f"{session.source.path} holds only splats, and no {split} views.")
    if not (views := getattr(scene, split)):
        if getattr(session.cameras, split, None):
            raise UserError(f"All of this run's {split} views are missing from {scene.folder}, or unreadable.")
        advice = "; train with --holdout 8 to set some aside" if split == "test" and session.record else ""
        raise UserError(f"{scene.folder} has no {split} views{advice}.")
    return views, session.record.settings.downscale if session.record else 1


def evaluate(
    session: Session, split: str = "test", report: Callable[[float], None] = lambda share: None
) -> dict[str, float]:
    record = session.record
    scene = session.scene() if record else None
    views, downscale = _views(session, scene, split)
    assert record and scene and session.cameras
    scores: list[tuple[float, float]] = []
    lost = {view.name for view in getattr(session.cameras, split)}.intersection(scene.skipped)
    masked = []
    for first in range(0, len(views), BATCH):
        frames = Frames(views[first : first + BATCH], downscale, session.kernels.device)
        frames.load()
        lost.update(frames.damaged.values())
        for index, view in enumerate(frames.views):
            if score := score_view(session.kernels, session.model, frames, index, session.renderer.background):
                scores.append(score)
            elif index not in frames.damaged:
                masked.append(view.name)
            report((first + index + 1) / len(views))
    if not scores:
        raise UserError(f"No {split} view of {scene.folder} can be scored: each is unreadable or masked all over.")
    if lost:
        session.tell(skipped_warning(lost))
    if masked:
        session.tell(f"Not scored, being masked all over: {listing(masked)}.")
    psnr, ssim = map(fmean, zip(*scores, strict=True))
    progress = {"step": record.step, "gaussians": record.gaussians, "train_seconds": record.train_seconds}
    return {"psnr": psnr, "ssim": ssim, "views": len(scores), "skipped": len(lost) + len(masked), **progress}


def draw_each(session: Session, requests: Sequence[Request], take: Callable[[Frame], object]) -> Work:
    for done, request in enumerate(requests):
        renderer = session.renderer
        for picture in renderer.bands(request, request.camera):  # noqa: B007 - the last one is whole
            if renderer.model.by_rays:
                yield done / len(requests)
        take(renderer.frame(request, picture))
        yield (done + 1) / len(requests)


def _render(session: Session, requests: Sequence[Request], out: Path | str, fps: float, overwrite: bool) -> Work:
    out = Path(out)
    pictures = sequence(out, fps)
    make_way(out, NUMBERED_PICTURES, overwrite)
    with pictures as add:
        yield from draw_each(session, requests, lambda frame: add(frame.pixels))


def render_split(session: Session, split: str, out: Path | str, overwrite: bool = False) -> Work:
    views, downscale = _views(session, session.cameras, split)
    return _render(session, [Request(view.camera.reduced(downscale), view.time) for view in views], out, 30, overwrite)


def render_path(session: Session, path: CameraPath, out: Path | str, overwrite: bool = False, look: str = "colour") -> Work:
    if not path.count:
        raise UserError("The path has no keyframes, so there is nothing to render.")
    requests = [Request(shot.camera(path.width, path.height), shot.time, look, path.crop) for shot in path.frames]
    return _render(session, requests, out, path.fps, overwrite)


def _rows(session: Session, time: float, crop: Crop | None) -> tuple[np.ndarray, bool]:
    """What is exported, and whether it is a cloud of points."""
    contents = session.model.contents(time)
    rows = contents.rows()
    if crop:
        matrix = rows.new_tensor(cube_from_world(crop))
        rows = rows[((rows[:, :3] @ matrix[:, :3].T + matrix[:, 3] - 0.5).abs() <= 0.5).all(1)]
    return rows.cpu().numpy(), isinstance(contents, Cloud)


def _usual_cameras(session: Session) -> list[Camera]:
    """Some that it was trained from or, if none are known, the first view."""
    extent = session.model.extent
    if not session.cameras:
        return [Camera.looking_at(extent.eye, extent.focus, extent.up, extent.fov, 1920, 1080)]
    views = session.cameras.train
    downscale = session.record.settings.downscale if session.record else 1
    return [view.camera.reduced(downscale) for view in views[:: len(views) // USUAL_CAMERAS + 1]]


def export(session: Session, file: Path | str, time: float = 0.0, crop: Crop | None = None, overwrite: bool = False) -> Work:
    file = Path(file)
    if not 0 <= time <= 1:
        raise UserError(f"--time must be from 0 to 1, not {time}.")
    if file.is_dir():
        raise UserError(f"{file} is a folder; name a file, or give --frames.")
    make_way(file, "", overwrite)
    rows, is_cloud = _rows(session, time, crop)
    origin = np.array(session.model.extent.origin)
    if not is_cloud:
        write_splats(file, Stored(rows, session.model.antialiasing, origin), session.tell, _usual_cameras(session))
    elif ending_of(file) == ".ply":
        write_cloud(file, rows[:, :3] + origin if origin.any() else rows[:, :3], rows[:, 3:])
    else:
        raise UserError(f"A radiance field exports coloured points, which {file.name} cannot hold; write plain .ply.")
    yield 1.0


def frames_size(session: Session, count: int, crop: Crop | None = None) -> int:
    """About how many bytes `export_frames` writes."""
    rows, is_cloud = _rows(session, 0.5, crop)
    return count * len(rows) * (15 if is_cloud else 4 * rows.shape[1] + 12)


def export_frames(
    session: Session, folder: Path | str, count: int, crop: Crop | None = None, overwrite: bool = False
) -> Work:
    """`count` files, evenly spaced from time 0 to time 1, in the format that the folder's name ends in, or else PLY."""
    folder = Path(folder)
    if (ending := ending_of(folder) or ".ply") not in WRITERS:
        raise UserError(f"Frames cannot be written as {ending}, but only as {', '.join(WRITERS)}.")
    if folder.is_file():
        raise UserError(f"{folder} is a file, and frames are written into a folder.")
    if not 1 <= count <= 100_000:
        raise UserError(f"--frames must be from 1 to 100000, not {count}.")
    if folder.resolve() == session.source.path.resolve() and not session.record:
        raise UserError(f"{folder} is where these frames are read from; choose another --out.")
    size = int(frames_size(session, count, crop) * SIZE_OVER_PLY[ending])
    free = shutil.disk_usage(next(filter(Path.exists, (folder, *folder.parents)))).free
    if size > free:
        raise UserError(f"{count:,} frames would take {size / 1e6:,.0f} MB, and the disk has {free / 1e6:,.0f} MB free.")
    make_way(folder, NUMBERED_SPLATS + ending, overwrite)
    session.tell(f"Writing {count:,} frames, about {size / 1e6:,.1f} MB in all.")
    for number, time in enumerate(np.linspace(0, 1, count).tolist()):
        for _ in export(session, folder / f"frame_{number:05}{ending}", time, crop):
            yield (number + 1) / count
