"""A run's scores on one split of its views."""

from collections.abc import Callable, Iterator
from dataclasses import fields
from statistics import fmean
from typing import Any

from torch import Tensor

from ..errors import UserError
from ..scenes.frames import Frames, heeded
from ..scenes.moving import median_picture, moving_pixels
from ..scenes.scene import View, listing, skipped_warning, videos_of
from ..settings import GROUPS_OF, RunSettings, Settings
from .scores import over_background, psnr, scores_of
from .session import Session

type Metric = Callable[[Tensor, Tensor], float]  # of two pictures [3, H, W] from 0 to 1
BATCH = 16  # photos decoded at a time
MEDIAN_PIXELS = 1.5e8  # of a fixed camera's photos that its median picture is taken over; more are thinned evenly
UNTOLD = ("save_every", "cache_gb", "store_gb")  # settings that do not change a result


def evaluate(
    session: Session, split: str = "test", report: Callable[[float], None] = lambda share: None, per_view: bool = False,
    lpips: Metric | None = None,
) -> dict[str, Any]:  # fmt: skip
    """Means over the views; for fixed cameras also "moving_psnr", of the squared error pooled over all moving pixels."""
    record = session.record
    scene = session.scene() if record else None
    views, _ = session.views_of(scene, split)
    assert record and scene and session.cameras
    scored = []
    lost = {view.name for view in getattr(session.cameras, split)}.intersection(scene.skipped)
    masked: list[str] = []
    moving = [0.0, 0]
    for done, (view, result) in enumerate(each_view(session, views, lpips), 1):
        if isinstance(result, dict):
            moving = [total + each for total, each in zip(moving, result.pop("moving", (0, 0)), strict=True)]
            scored.append((view, result))
        else:
            (lost.add if result == "damaged" else masked.append)(view.name)
        report(done / len(views))
    if not scored:
        raise UserError(f"No {split} view of {scene.folder} can be scored: each is unreadable or masked all over.")
    if lost:
        session.tell(skipped_warning(lost))
    if masked:
        session.tell(f"Not scored, being masked all over: {listing(masked)}.")

    summary: dict[str, Any] = {name: fmean(result[name] for _, result in scored) for name in scored[0][1]}
    if moving[1]:
        summary["moving_psnr"] = psnr(moving[0] / moving[1])
    summary |= {"views": len(scored), "skipped": len(lost) + len(masked)}
    summary |= {"step": record.step, "gaussians": record.gaussians, "train_seconds": record.train_seconds}
    if per_view:
        results = dict(scored)
        summary["per_view"] = [{"name": view.name, "time": view.time} | results[view] for view in views if view in results]
    return summary


def each_view(
    session: Session, views: list[View], lpips: Metric | None = None
) -> Iterator[tuple[View, dict[str, Any] | str]]:
    """Its scores, or "damaged" or "masked". "moving" is the summed squared error of its moving pixels, and their number."""
    background = session.renderer.background
    for frames, median in _batches(session, views):
        for index, view in enumerate(frames.views):
            camera, photo = frames.shot(index)
            colour = session.model.draw(camera, view.time, background).colour.clamp_(max=1)
            if not (scores := scores_of(session.kernels, colour, photo, background)):
                yield view, "damaged" if index in frames.damaged else "masked"
                continue
            result: dict[str, Any] = dict(zip(("psnr", "ssim"), scores, strict=True))
            if lpips:
                result["lpips"] = lpips(colour, over_background(photo, background).where(heeded(photo), colour))
            if median is not None:
                places = moving_pixels(photo, median).flatten().nonzero()[:, 0]
                wanted = over_background(photo.flatten(0, 1)[None, places], background)[:, 0]
                result["moving"] = ((colour.flatten(1)[:, places] - wanted).square().sum().item() / 3, len(places))
            yield view, result


def _batches(session: Session, views: list[View]) -> Iterator[tuple[Frames, Tensor | None]]:
    """Decoded photos, with their camera's median picture if the cameras are fixed."""
    assert session.record

    def decoded(some: list[View]) -> Frames:
        frames = Frames(some, downscale, session.kernels.device)
        frames.load()
        return frames

    downscale = session.record.settings.downscale
    videos = [[views[index] for index in video] for video in videos_of(views)]
    fixed = len(videos) <= len(views) / 3
    for video in videos if fixed else [views]:
        median = None
        if fixed:
            pixels = len(video) * video[0].camera.width * video[0].camera.height / downscale**2
            sample = decoded(video[:: int(pixels // MEDIAN_PIXELS) + 1])
            if photos := [sample.shot(index)[1] for index in range(len(sample)) if index not in sample.damaged]:
                median = median_picture(photos)
            if len(sample) == len(video):
                yield sample, median
                continue
        for first in range(0, len(video), BATCH):
            yield decoded(video[first : first + BATCH]), median


def differing(settings: list[Settings]) -> list[dict[str, Any]]:
    """For each, the settings in which they are not all alike, of those that some of their methods use."""
    groups = dict.fromkeys([RunSettings, *(group for each in settings for group in GROUPS_OF[each.method])])
    names = [declared.name for group in groups for declared in fields(group) if declared.name not in UNTOLD]
    names = [name for name in names if len({getattr(each, name) for each in settings}) > 1]
    return [{name: getattr(each, name) for name in names} for each in settings]
