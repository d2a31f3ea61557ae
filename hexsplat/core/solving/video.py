"""A scene from one video, hand-held or on a tripod."""

import shutil
from collections.abc import Iterator
from math import atan, degrees
from pathlib import Path

import numpy as np
from scipy import ndimage

from ..errors import UserError
from ..scenes.scene import Lens
from . import odometry, sfm
from .clips import MOVING_SIDE, STILL_SIDE, Choices, Clip, size_note, thinned, trimmed
from .footage import JPEG, Report, Still, is_panorama
from .models import MODEL, Placed, write_model, write_times
from .tracks import SIDE, tracks_in

STILL_FRAMES = 150
PANORAMA_SIDE = 5760
MOST_TRACKED = 3600  # frames
MOST_LOST = 0.1  # share of the frames without tracks above which the cameras are found by matching features
ENOUGH_PLACED = 0.9  # by that matching, or else the tracks are used after all
NO_TRAVEL, LITTLE_TRAVEL = 2.0, 3.0  # degrees round what is shown; matching finds no cameras in less than the second


def prepare_video(path: Path, work: Path, report: Report, choices: Choices) -> list[str]:
    """Into `work/scene`. Returns what the user is to be told."""
    clip = Clip.of(path)
    part = trimmed(clip.seconds, choices, path)
    if is_panorama(path, clip.size):
        return _prepare_panoramas(clip, part, work, report, choices)
    followed = part[:: -(-len(part) // MOST_TRACKED)]
    sharpness: list[float] = []
    shapes: list[tuple[int, int]] = []

    def pictures() -> Iterator[np.ndarray]:
        for frame in clip.frames(followed):
            report(0.2 * len(sharpness) / len(followed))
            picture = np.asarray(clip.picture(frame, SIDE))
            sharpness.append(float(ndimage.laplace(picture[::2, ::2, 1].astype(np.float32)).var()))
            shapes.append(picture.shape[1::-1])
            yield picture

    seen, colours = tracks_in(pictures())
    solved = odometry.solve(seen, len(followed), max(shapes[0]), lambda share: report(0.2 + 0.3 * share))
    moves = solved.moves if choices.moving is None else choices.moving
    if moves:
        places = thinned(np.arange(len(followed)), clip.seconds[followed], choices.frames)
    else:
        stretches = np.array_split(np.arange(len(followed)), min(choices.frames or STILL_FRAMES, len(followed)))
        places = np.array([max(stretch, key=sharpness.__getitem__) for stretch in stretches])

    scene = work / "scene"
    side = choices.size or (MOVING_SIDE if moves else STILL_SIDE)
    names = [f"{number:05}.jpg" for number in range(len(places))]
    for number, frame in enumerate(clip.frames(followed[places])):
        report(0.5 + 0.1 * number / len(places))
        (image := clip.picture(frame, side)).save(scene / "images" / names[number], **JPEG)  # type: ignore[arg-type]
    if moves:
        write_times(scene, dict(zip(names, (clip.seconds[followed[places]] - clip.seconds[part[0]]).tolist(), strict=True)))
    notes = [_decision(moves, choices.moving is None), *size_note(clip, side)]

    points = solved.bundle.positions(solved.still)
    angle = _angle_travelled(solved.bundle.eyes, points)
    tracked = solved.lost <= MOST_LOST * len(followed)
    if not tracked or (not moves and angle > LITTLE_TRAVEL and sfm.has_solver()):
        placed = sfm.reconstruct(
            [Still(name) for name in names], work, lambda share: report(0.6 + 0.4 * share), in_order=True
        )
        if placed >= (ENOUGH_PLACED * len(names) if tracked else 3):
            return [f"Placed {placed} of {len(names)} images.", *notes]
        if not tracked:
            raise UserError(f"No cameras were found for {path}: its frames need texture, and to follow on from each other.")
        shutil.rmtree(scene / MODEL, ignore_errors=True)

    bundle = solved.bundle
    pinhole = (bundle.focal * image.width / shapes[0][0], image.width / 2, image.height / 2)
    lens = (
        Lens("SIMPLE_RADIAL", *image.size, (*pinhole, bundle.distortion))
        if bundle.distortion
        else Lens("SIMPLE_PINHOLE", *image.size, pinhole)
    )
    poses = np.tile(np.eye(4), (len(places), 1, 1))
    poses[:, :3, :3] = bundle.rotations[places].mT
    poses[:, :3, 3] = bundle.eyes[places]
    write_model(
        scene, [Placed(name, pose, lens) for name, pose in zip(names, poses, strict=True)], points, colours[solved.still]
    )
    return [f"Placed {len(names)} of {len(names)} images.", *notes, _freedom(angle)]


def _prepare_panoramas(clip: Clip, part: np.ndarray, work: Path, report: Report, choices: Choices) -> list[str]:
    """By matching features, since corners are followed only through a pinhole."""
    numbers = thinned(part, clip.seconds, choices.frames or STILL_FRAMES)
    stills = [Still(f"{place:05}.jpg", panorama=True) for place in range(len(numbers))]
    for place, frame in enumerate(clip.frames(numbers)):
        report(0.2 * place / len(numbers))
        clip.picture(frame, choices.size or PANORAMA_SIDE).save(work / "scene" / "images" / stills[place].name, **JPEG)  # type: ignore[arg-type]
    if (placed := sfm.reconstruct(stills, work, lambda share: report(0.2 + 0.8 * share), in_order=True)) < 3:
        raise UserError(f"No cameras were found for {clip.path}: its frames need texture, and a camera that travels.")
    if choices.moving:
        write_times(
            work / "scene", {still.name: clip.seconds[number] for still, number in zip(stills, numbers, strict=True)}
        )
    kind = "moving, as asked" if choices.moving else "still (--moving overrules that)"
    return [f"Placed {placed} of {len(stills)} images.", f"It is a 360° video, taken to be {kind}."]


def _decision(moves: bool, ours: bool) -> str:
    if not ours:
        return f"The scene is taken to {'move' if moves else 'be still'}, as asked."
    if moves:
        return "Something moves in it, so it is a moving scene (--still overrules that)."
    return "Nothing moves in it, so it is a still scene (--moving overrules that)."


def _angle_travelled(eyes: np.ndarray, points: np.ndarray) -> float:
    """Degrees between the two cameras that are farthest apart, as seen from the scene."""
    if not len(points):
        return 0.0
    one = eyes[np.linalg.norm(eyes - eyes.mean(0), axis=1).argmax()]
    travel = np.linalg.norm(eyes - one, axis=1).max()
    return degrees(2 * atan(travel / 2 / np.median(np.linalg.norm(points - eyes.mean(0), axis=1))))


def _freedom(angle: float) -> str:
    if angle < NO_TRAVEL:
        return "The camera stayed in one place, so depths are unknown: the view can be turned, but hardly moved."
    return f"The camera went {angle:.0f}° round what it shows, and the view can be moved about that far."
