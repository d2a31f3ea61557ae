"""A scene from one video of each fixed camera."""

import shutil
from collections import Counter
from pathlib import Path

import numpy as np

from ..errors import UserError, printable
from ..scenes.colmap_files import read_cameras, read_images, read_points
from ..scenes.colmap_poses import world_from_cameras
from ..scenes.scene import listing
from . import sfm
from .clips import MOVING_SIDE, Choices, Clip, size_note, thinned, trimmed
from .footage import JPEG, Report
from .models import MODEL, Placed, write_model, write_times
from .sound import starts_of

MATCHED_INSTANTS = 6  # whatever moves is somewhere else in each, and so gives new points to match


def prepare_rig(videos: list[Path], work: Path, report: Report, choices: Choices) -> list[str]:
    """Into `work/scene`. Returns what the user is to be told."""
    folder = videos[0].parent
    clips = list(map(Clip.of, videos))
    stems = Counter(video.stem for video in videos)
    names = ["_".join(printable(video.stem if stems[video.stem] == 1 else video.name).split()) for video in videos]
    timelines, notes = _timelines(clips, starts_of(videos))

    slowest = max(timelines, key=lambda seconds: np.median(np.diff(seconds)) if len(seconds) > 1 else 0)
    slack = np.median(np.diff(slowest)) / 2 if len(slowest) > 1 else 0
    shared = slowest[(slowest > max(t[0] for t in timelines) - slack) & (slowest < min(t[-1] for t in timelines) + slack)]
    if not len(shared):
        raise UserError(f"The videos in {folder} have no moment in common.")
    part = trimmed(shared, choices, folder)
    instants = shared[part[:1] if choices.moving is False else thinned(part, shared, choices.frames)]

    scene = work / "scene"
    side = choices.size or MOVING_SIDE
    files = [f"{number:05}.jpg" for number in range(len(instants))]
    for done, (name, clip, seconds) in enumerate(zip(names, clips, timelines, strict=True)):
        (scene / "images" / name).mkdir()
        nearest = np.searchsorted((seconds[1:] + seconds[:-1]) / 2, instants)
        for number, frame in enumerate(clip.frames(nearest)):
            report(0.3 * (done + number / len(files)) / len(clips))
            clip.picture(frame, side).save(scene / "images" / name / files[number], **JPEG)  # type: ignore[arg-type]

    matched = [files[k] for k in np.unique(np.linspace(0, len(files) - 1, MATCHED_INSTANTS).round().astype(int))]
    sfm.calibrate(
        {name: [f"{name}/{file}" for file in matched] for name in names}, work, lambda share: report(0.3 + 0.7 * share)
    )
    if not (model := scene / MODEL).is_dir():
        raise UserError(f"No cameras were found for {folder}: neighbouring videos must show much of the same, with texture.")
    shots, lenses, cloud = read_images(model), read_cameras(model), read_points(model)
    poses, _ = world_from_cameras(model, shots, lenses, cloud)
    shutil.rmtree(model)
    placed = [
        Placed(f"{shot.name}/{file}", pose, lenses[shot.camera])
        for shot, pose in zip(shots, poses, strict=True)
        for file in files
    ]
    write_model(scene, placed, cloud[:, 1:4], cloud[:, 4:] / 255)
    write_times(scene, {image.name: float(instants[k % len(files)] - instants[0]) for k, image in enumerate(placed)})
    if lost := set(names).difference(shot.name for shot in shots):
        notes.append(f"No camera was found for {listing(lost)}.")
        for name in lost:
            shutil.rmtree(scene / "images" / name)
    largest = max(clips, key=lambda clip: max(clip.size))
    return [f"Placed {len(shots)} of {len(names)} cameras, at {len(files):,} instants.", *notes, *size_note(largest, side)]


def _timelines(clips: list[Clip], starts: list[float | None]) -> tuple[list[np.ndarray], list[str]]:
    """The times of each one's frames by one clock, and how they were found."""
    heard = [clip.seconds[0] + start for clip, start in zip(clips, starts, strict=True) if start is not None]
    usual = float(np.median(heard)) if heard else 0.0
    timelines = [
        clip.seconds + (usual - clip.seconds[0] if start is None else start)
        for clip, start in zip(clips, starts, strict=True)
    ]
    if not heard:
        return timelines, ["The videos share no sound, so they are aligned by their first frames."]
    notes = [f"By their sound, the videos start within {np.ptp(heard):.2f} s of each other."]
    if deaf := [clip.path.name for clip, start in zip(clips, starts, strict=True) if start is None]:
        notes.append(
            f"No shared sound is in {listing(deaf)}, taken to start with the others; train --exclude leaves one out."
        )
    return timelines, notes
