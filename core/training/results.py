"""What comes out of a saved run: scores, pictures and splat files."""

from collections.abc import Callable
from pathlib import Path
from statistics import fmean

import numpy as np

from ..errors import UserError
from ..formats.pictures import PictureFolder
from ..formats.ply import Cloud, write_cloud, write_ply
from ..scenes.frames import Frames
from ..scenes.scene import View
from .plan import scene_of
from .record import Record
from .scores import score_views
from .session import Session

Report = Callable[[float], None]
BATCH = 16  # photos decoded at a time for scoring


def views_of(session: Session, split: str) -> tuple[Record, list[View]]:
    if not session.record:
        raise UserError(f"{session.source.path} is a splat file, which has no {split} views; give a run.")
    scene = scene_of(session.record)
    if views := getattr(scene, split):
        return session.record, views
    advice = "; train with --holdout 8 to set some aside" if split == "test" else ""
    raise UserError(f"{scene.folder} has no {split} views{advice}.")


def evaluate(session: Session, split: str = "test", report: Report = lambda share: None) -> dict[str, float]:
    record, views = views_of(session, split)
    scores: list[tuple[float, float]] = []
    for first in range(0, len(views), BATCH):
        frames = Frames(views[first : first + BATCH], record.settings.downscale, session.kernels.device)
        scores += score_views(session.kernels, session.model, frames, session.background)
        report(min((first + BATCH) / len(views), 1))
    psnr, ssim = map(fmean, zip(*scores, strict=True))
    progress = {"step": record.step, "gaussians": record.gaussians, "train_seconds": record.train_seconds}
    return {"psnr": psnr, "ssim": ssim, "views": len(scores), **progress}


def render_split(session: Session, split: str, folder: Path, report: Report = lambda share: None) -> None:
    record, views = views_of(session, split)
    with PictureFolder(folder) as pictures:
        for done, view in enumerate(views, 1):
            pictures.add(
                session.model.draw(view.camera.reduced(record.settings.downscale), view.time, session.background).pixels()
            )
            report(done / len(views))


def export(session: Session, file: Path, time: float = 0.0) -> None:
    if file.suffix.lower() != ".ply" or file.name.lower().endswith(".compressed.ply"):
        raise UserError(f"{file} does not end in plain .ply, the one format that can be written.")
    if not 0 <= time <= 1:
        raise UserError(f"--time must be from 0 to 1, not {time}.")
    contents = session.model.contents(time)
    if isinstance(contents, Cloud):
        write_cloud(file, contents)
    else:
        write_ply(file, contents)


def export_frames(session: Session, folder: Path, count: int, report: Report = lambda share: None) -> None:
    """`count` files, evenly spaced from time 0 to time 1."""
    if not 1 <= count <= 100_000:
        raise UserError(f"--frames must be from 1 to 100000, not {count}.")
    if any(folder.glob("frame_*.ply")):  # a player would run on into the old frames
        raise UserError(f"{folder} already holds frames; choose another --out.")
    for number, time in enumerate(np.linspace(0, 1, count).tolist()):
        export(session, folder / f"frame_{number:05}.ply", time)
        report((number + 1) / count)
