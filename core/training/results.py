"""What comes out of a model: scores, pictures, videos and splat files.

Long work is a generator of the share done. The command line runs it through; the engine draws frames between its
pieces, and cancels it by closing it.
"""

from collections.abc import Callable, Generator, Sequence
from pathlib import Path
from statistics import fmean

import numpy as np

from ..crop import Crop, cube_from_world
from ..errors import UserError
from ..formats.atomic import make_way
from ..formats.pictures import sequence
from ..formats.ply import Cloud, write_cloud, write_ply
from ..path import CameraPath
from ..scenes.frames import Frames
from ..scenes.scene import View
from ..splats.splats import Splats
from .messages import NUMBERED_PICTURES, NUMBERED_SPLATS, Frame, Request
from .plan import scene_of
from .record import Record
from .scores import score_views
from .session import Session

Work = Generator[float, None, None]
BATCH = 16  # photos decoded at a time for scoring


def views_of(session: Session, split: str) -> tuple[Record, list[View]]:
    if not session.record:
        raise UserError(f"{session.source.path} is a splat file, which has no {split} views.")
    scene = scene_of(session.record)
    if views := getattr(scene, split):
        return session.record, views
    advice = "; train with --holdout 8 to set some aside" if split == "test" else ""
    raise UserError(f"{scene.folder} has no {split} views{advice}.")


def evaluate(
    session: Session, split: str = "test", report: Callable[[float], None] = lambda share: None
) -> dict[str, float]:
    record, views = views_of(session, split)
    scores: list[tuple[float, float]] = []
    for first in range(0, len(views), BATCH):
        frames = Frames(views[first : first + BATCH], record.settings.downscale, session.kernels.device)
        for score in score_views(session.kernels, session.model, frames, session.easel.background):
            scores.append(score)
            report(len(scores) / len(views))
    psnr, ssim = map(fmean, zip(*scores, strict=True))
    progress = {"step": record.step, "gaussians": record.gaussians, "train_seconds": record.train_seconds}
    return {"psnr": psnr, "ssim": ssim, "views": len(scores), **progress}


def draw_each(session: Session, requests: Sequence[Request], take: Callable[[Frame], object]) -> Work:
    for done, request in enumerate(requests):
        easel = session.easel
        for picture in easel.bands(request, request.camera):  # noqa: B007 - the last one is whole
            if easel.model.by_rays:
                yield done / len(requests)
        take(easel.frame(request, picture))
        yield (done + 1) / len(requests)


def _render(session: Session, requests: Sequence[Request], out: Path, fps: float, overwrite: bool) -> Work:
    pictures = sequence(out, fps)
    make_way(out, NUMBERED_PICTURES, overwrite)
    with pictures as add:
        yield from draw_each(session, requests, lambda frame: add(frame.pixels))


def render_split(session: Session, split: str, out: Path, overwrite: bool = False) -> Work:
    record, views = views_of(session, split)
    return _render(
        session, [Request(view.camera.reduced(record.settings.downscale), view.time) for view in views], out, 30, overwrite
    )


def render_path(session: Session, path: CameraPath, out: Path, overwrite: bool = False, look: str = "colour") -> Work:
    if not path.count:
        raise UserError("The path has no keyframes, so there is nothing to render.")
    requests = [Request(shot.camera(path.width, path.height), shot.time, look, path.crop) for shot in path.frames]
    return _render(session, requests, out, path.fps, overwrite)


def export(session: Session, file: Path, time: float = 0.0, crop: Crop | None = None, overwrite: bool = False) -> Work:
    if file.suffix.lower() != ".ply" or file.name.lower().endswith(".compressed.ply"):
        raise UserError(f"{file} does not end in plain .ply, the one format that can be written.")
    if not 0 <= time <= 1:
        raise UserError(f"--time must be from 0 to 1, not {time}.")
    make_way(file, file.name, overwrite)
    contents = session.model.contents(time)
    if crop:
        points = contents.points if isinstance(contents, Cloud) else contents.means
        matrix = points.new_tensor(cube_from_world(crop))
        inside = ((points @ matrix[:, :3].T + matrix[:, 3] - 0.5).abs() <= 0.5).all(1)
        contents = type(contents)(*(values[inside] for values in vars(contents).values()))
    if isinstance(contents, Splats):
        write_ply(file, contents)
    else:
        write_cloud(file, contents)
    yield 1.0


def export_frames(session: Session, folder: Path, count: int, crop: Crop | None = None, overwrite: bool = False) -> Work:
    """`count` files, evenly spaced from time 0 to time 1."""
    if not 1 <= count <= 100_000:
        raise UserError(f"--frames must be from 1 to 100000, not {count}.")
    make_way(folder, NUMBERED_SPLATS, overwrite)
    for number, time in enumerate(np.linspace(0, 1, count).tolist()):
        for _ in export(session, folder / f"frame_{number:05}.ply", time, crop):
            yield (number + 1) / count
