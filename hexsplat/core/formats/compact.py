"""Our own .hexsplat: a whole scene, with its motion, as whole numbers in a ZIP file. docs/formats.md specifies it."""

import zipfile
from collections.abc import Iterator
from dataclasses import dataclass
from math import log
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from scipy.special import expit

from ..antialiasing import Antialiasing
from ..attributes import LASTING
from ..errors import UserError
from . import rows as r
from .archives import meta_in, pack, unpacking
from .atomic import replacing
from .staging import Staging

VERSION = 1
MOST_SHARED = 1 << 28  # numbers in an array that has no row for each splat
RGB_FROM_OPPONENTS = np.array([[2, 2, 2], [6**0.5, 0, -(6**0.5)], [2**0.5, -(8**0.5), 2**0.5]], np.float32) / 12**0.5

# Steps, for the splats that show most. Lengths are in pixels at the scene's scale.
POSITION, LOG_SCALE, ROTATION, OPACITY, FIRST, HIGHER = 0.16, 0.09, 1 / 50, 1 / 40, 0.03, 0.025
BIRTH, LOG_DURATION = 0.25, 0.1  # the first in instants
TURN, GROW, FADE, TINT = 0.005, 0.03, 0.1, 0.03
MOTION = 2.5  # times those, for the coefficients of keyframes: most are zero, so few errors add up
WEIGHT = 1 / 15
COARSER_UNDER = (3.0, 0.75)  # pixels that a splat contributes at most; under each, its steps are doubled
HIGHER_COARSER_UNDER = (300, 40, 8, 1.5)  # the same for the higher harmonics
USUAL_FOCAL = 1200.0


@dataclass(frozen=True)
class Coded:
    values: np.ndarray  # [rows, columns]
    step: float
    coarseness: Any = 1  # each row is rounded to this many steps
    delta: bool = False  # rows are stored as differences from the one before


def write_compact(path: Path, stored: r.Stored, tell: r.Tell) -> None:
    with replacing(path) as file:
        pack_compact(file, stored)


def pack_compact(file: BinaryIO, stored: r.Stored) -> None:
    assert stored.staging
    arrays, members = {}, {}
    for name, coded in _coded(stored, stored.staging):
        numbers = (np.rint(coded.values / (coded.step * coded.coarseness)) * coded.coarseness).astype(np.int64).T
        numbers = np.diff(numbers, prepend=0) if coded.delta else numbers
        folded = np.ascontiguousarray(numbers << 1 ^ numbers >> 63, "<u8")
        if (width := max(-(-int(folded.max(initial=0)).bit_length() // 8), 1)) > 6:
            raise UserError(f"The {name} of these splats span too wide a range for this format; crop them, or write PLY.")
        members[name] = folded.view(np.uint8).reshape(*folded.shape, 8)[..., :width].transpose(2, 0, 1).tobytes()
        arrays[name] = {"shape": coded.values.shape, "bytes": width, "step": coded.step, "delta": coded.delta}
    meta = {"format": "hexsplat", "version": VERSION, "count": len(stored.rows), "antialiased": bool(stored.antialiasing)}
    meta |= {"motion": stored.motion and stored.motion.kind, "staging": stored.staging.fields(), "arrays": arrays}
    pack(file, meta, members, zipfile.ZIP_DEFLATED)


def _usual_distance(stored: r.Stored, staging: Staging) -> float:
    """The scene's scale, unless most splats are nearer than that, as when cameras all look one way."""
    scale = staging.extent.scale
    distances = np.linalg.norm(stored.rows[:, r.MEANS] - staging.extent.eye, axis=1)
    return float(np.clip(1.25 * np.median(distances), scale / 10, scale)) if len(distances) else scale


def _coded(stored: r.Stored, staging: Staging) -> Iterator[tuple[str, Coded]]:
    motion = stored.motion
    pixel = _usual_distance(stored, staging) / (staging.focal or USUAL_FOCAL)
    interval = 1 / max(staging.instants - 1, 1)
    shown = np.full(len(stored.rows), np.inf) if stored.contributions is None else stored.contributions
    grades = sum(shown < limit for limit in COARSER_UNDER)
    groups = np.zeros(len(shown))
    if motion and motion.kind == "lives":  # those of one time lie together, to be drawn together
        groups = np.where(motion.own[:, 1] < LASTING, 1 + np.rint(motion.own[:, 0] / (4 * interval)).clip(0), 0)
    order = r.z_order(stored.rows[:, r.MEANS])
    order = order[np.lexsort((groups[order], np.asarray(grades)[order]))]
    rows = stored.rows[order]
    coarse = 2 ** np.asarray(grades)[order, None]

    opponents = (rows[:, r.FIRST.start :].reshape(len(rows), (rows.shape[1] - 11) // 3, 3) @ RGB_FROM_OPPONENTS.T).reshape(
        len(rows), rows.shape[1] - 11
    )
    fineness = np.clip(2 * (groups == 0).sum() / max(len(rows), 1), 0.3, 1)  # where few have harmonics, they cost little
    yield "means", Coded(rows[:, r.MEANS], POSITION * pixel, np.minimum(coarse, 2), delta=True)
    yield "log_scales", Coded(r.without_slivers(rows[:, r.LOG_SCALES]).clip(log(0.02 * pixel)), LOG_SCALE, coarse)
    yield "rotations", Coded(r.rotation_vectors(r.unit_quats(rows)), ROTATION, coarse)
    yield "root_opacities", Coded(np.sqrt(expit(rows[:, r.LOGITS])), OPACITY)
    yield "colours", Coded(opponents[:, :3], FIRST, coarse, delta=True)
    yield (
        "harmonics",
        Coded(opponents[:, 3:], HIGHER * fineness, 2 ** sum(shown[order, None] < limit for limit in HIGHER_COARSER_UNDER)),
    )
    if not motion:
        return
    own = motion.own[order]
    if motion.kind == "lives":
        yield "births", Coded(own[:, :1], BIRTH * interval, delta=True)
        yield "log_durations", Coded(own[:, 1:2].clip(max=LASTING + 1) + (own[:, 1:2] >= LASTING), LOG_DURATION)
        yield "velocities", Coded(own[:, 2:], POSITION * pixel / interval, coarse)
    elif motion.kind == "spacetime":
        yield "polynomials", Coded(own, min(POSITION * pixel, 1e-3))
    else:
        assert motion.nodes is not None and motion.keyframes is not None
        yield "nodes", Coded(motion.nodes, POSITION * pixel, delta=True)
        by_node = np.argsort(own[:, :4], 1)
        yield "links", Coded(np.take_along_axis(own[:, :4], by_node, 1), 1, delta=True)
        yield "weights", Coded(np.take_along_axis(own[:, 4:], by_node, 1), WEIGHT)
        yield from _factored(
            motion.keyframes, MOTION * np.repeat([POSITION * pixel, TURN, GROW, FADE, TINT], [3, 4, 1, 1, 3])
        )


def _factored(keyframes: np.ndarray, steps: np.ndarray) -> Iterator[tuple[str, Coded]]:
    """Keyframes [times, nodes, 12] as their principal curves through time, and how much of each every number has."""
    curves = (keyframes / steps).reshape(len(keyframes), -1)
    basis = np.linalg.eigh(curves @ curves.T)[1][:, ::-1]
    amounts = basis.T @ curves
    rank = max(int((np.square(amounts).mean(1) > 0.02).sum()), 1)
    yield "units", Coded(steps[None], steps.min() / 4096)
    yield "curves", Coded(basis[:, :rank], 2**-20)
    yield "amounts", Coded(amounts[:rank].reshape(rank, -1, 12).transpose(1, 0, 2).reshape(-1, 12 * rank), 1)


def read_compact(path: Path) -> r.Stored:
    with unpacking(path, "hexsplat") as folder:
        meta = meta_in(folder)
        if meta["format"] != "hexsplat":
            raise ValueError("it is of another format")
        if meta["version"] > VERSION:
            raise UserError(
                f"{path} is in version {meta['version']}, from a newer hexsplat; this one reads up to {VERSION}."
            )
        r.check_count(path, count := int(meta["count"]))

        def array(name: str, length: int | None, columns: int | None) -> np.ndarray:
            about = meta["arrays"][name]
            rows, width = map(int, about["shape"])
            size = rows * width * int(about["bytes"])
            fits = length in (None, rows) and columns in (None, width) and 1 <= about["bytes"] <= 6
            if not fits or min(rows, width) < 0 or rows * width > max(MOST_SHARED, r.MOST_HIGHER * count):
                raise ValueError(f"its {name} are of the wrong shape")
            with (folder / name).open("rb") as file:
                planes = np.frombuffer(file.read(size + 1), np.uint8).reshape(about["bytes"], width, rows)
            folded = planes[0].astype(np.int16 if len(planes) == 1 else np.int64)
            for place, plane in enumerate(planes[1:], 1):
                folded |= plane.astype(np.int64) << 8 * place
            numbers = folded >> 1 ^ -(folded & 1)
            return np.multiply(
                numbers.cumsum(1, np.int64) if about["delta"] else numbers, float(about["step"]), dtype=np.float32
            ).T

        higher = array("harmonics", count, None)
        opponents = np.hstack([array("colours", count, 3), higher]).reshape(count, (r.DEGREES[higher.shape[1]] + 1) ** 2, 3)
        rows = r.assembled(
            array("means", count, 3),
            array("log_scales", count, 3),
            r.from_rotation_vectors(array("rotations", count, 3)),
            r.logits_of(255 * np.square(array("root_opacities", count, 1))),
            (opponents @ RGB_FROM_OPPONENTS).reshape(count, 3 + higher.shape[1]),
        )
        motion = None
        if (kind := meta["motion"]) == "lives":
            parts = (array(name, count, width) for name, width in (("births", 1), ("log_durations", 1), ("velocities", 3)))
            motion = r.Motion(kind, r.assembled(*parts))
        elif kind == "spacetime":
            motion = r.Motion(kind, array("polynomials", count, r.POLYNOMIALS))
        elif kind:
            nodes, curves, links = array("nodes", None, 3), array("curves", None, None), array("links", count, 4)
            if not (
                0 <= links.min(initial=0) <= links.max(initial=0) < len(nodes) and 0 < len(curves) * len(nodes) < MOST_SHARED
            ):
                raise ValueError("its links lead to no node, or its keyframes are none or too many")
            amounts = array("amounts", len(nodes), 12 * curves.shape[1]).reshape(len(nodes), -1, 12) * array("units", 1, 12)
            weights = array("weights", count, 4)
            own = r.assembled(links, weights / weights.sum(1, keepdims=True).clip(1e-9))
            motion = r.Motion("keyframes", own, nodes, np.tensordot(curves, amounts, (1, 1)))
        if not (staging := Staging.of(meta["staging"])):
            raise ValueError("it has no first view")
    return r.Stored(
        rows, Antialiasing() if meta.get("antialiased") else None, np.array(staging.extent.origin), staging, motion
    )
