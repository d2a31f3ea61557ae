"""From footage of any kind to a COLMAP scene, whole or not at all."""

from contextlib import suppress
from pathlib import Path
from typing import Any

from ..errors import UserError
from ..formats.atomic import scratch_folder
from ..formats.photos import EXR, refusal_of_exr
from . import sfm
from .clips import Choices
from .footage import Report, is_video, photos_in, stills_of_photos, videos_in
from .rig import prepare_rig

MOST_PHOTOS, MOST_CAMERAS = 5000, 200
COPYING = 0.1  # share of the work on photos


def prepare(source: Path | str, out: Path | str, report: Report = lambda share: None, **chosen: Any) -> str:
    """Of photos, a video, or a folder with a video from each fixed camera. Says what it found. `Choices` has the options."""
    source, out = Path(source), Path(out)
    choices = Choices(**chosen)
    videos = videos_in(source)
    photos = [] if videos else photos_in(source)
    _check(source, out, choices, photos, videos)
    out.parent.mkdir(parents=True, exist_ok=True)
    with scratch_folder(out.parent, ".preparing-") as work:
        scene = work / "scene"
        (scene / "images").mkdir(parents=True)
        if len(videos) > 1:
            notes = prepare_rig(videos, work, report, choices)
        elif videos:
            from .video import prepare_video  # noqa: PLC0415 - OpenCV is large

            notes = prepare_video(videos[0], work, report, choices)
        else:
            stills = list(stills_of_photos(source, photos, scene, lambda share: report(COPYING * share)))
            if (placed := sfm.reconstruct(stills, work, lambda share: report(COPYING + (1 - COPYING) * share))) < 3:
                raise UserError(
                    f"No cameras were found for {source}: its images need texture, overlap and a camera that moves."
                )
            notes = [f"Placed {placed} of {len(photos)} images."]
        with suppress(FileNotFoundError):
            out.rmdir()
        scene.rename(out)
    return " ".join(notes)


def _check(source: Path, out: Path, choices: Choices, photos: list[Path], videos: list[Path]) -> None:
    if not (photos or videos):
        if exr := next(source.glob(f"*{EXR}", case_sensitive=False), None):
            raise refusal_of_exr(exr)
        raise UserError(
            f"{source} is neither a video nor a folder of photos or videos."
            if source.exists()
            else f"{source} does not exist."
        )
    if photos and choices.moving:
        raise UserError("--moving needs a video, whose frames have times.")
    if photos and (choices.start, choices.end, choices.size) != (Choices.start, Choices.end, None):
        raise UserError("--start, --end and --size are for videos.")
    count = len(photos) or (3 if choices.frames is None else choices.frames)
    if not 3 <= count <= MOST_PHOTOS:
        raise UserError(f"Finding cameras takes from 3 to {MOST_PHOTOS} images, not {count}.")
    if len(videos) > MOST_CAMERAS:
        raise UserError(f"{source} has {len(videos)} videos, more than the limit of {MOST_CAMERAS}.")
    if not 0 <= choices.start < choices.end:
        raise UserError("--start must be 0 or more, and less than --end.")
    if choices.size is not None and choices.size < 64:
        raise UserError(f"--size must be at least 64, not {choices.size}.")
    if out.exists() and (not out.is_dir() or any(out.iterdir())):
        raise UserError(f"{out} already exists; choose another --out.")
    if not is_video(source) and out.resolve().is_relative_to(source.resolve()):
        raise UserError(f"--out {out} is inside the folder of footage, which is never written to.")
