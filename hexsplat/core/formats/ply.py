"""Splats in PLY: as Inria's release writes them, and as PlayCanvas compresses them."""

import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from scipy.spatial import KDTree
from scipy.special import expit, logit

from ..antialiasing import Antialiasing
from ..constants import FARTHEST, Y0
from ..errors import UserError
from . import rows as r
from .ply_tables import PIECE, Ply, as_bytes, write_tables
from .staging import KEY, Staging

FOCAL = "trained_focal_length"  # our comment
CHUNK = 256  # splats that share their ranges in a compressed file
RANGES = [
    f"{end}_{name}"
    for names in (("x", "y", "z"), ("scale_x", "scale_y", "scale_z"), "rgb")
    for end in ("min", "max")
    for name in names
]
SPACETIME = ["trbf_center", "trbf_scale", *(f"motion_{k}" for k in range(9)), *(f"omega_{k}" for k in range(4))]
PACKED = ["packed_position", "packed_rotation", "packed_scale", "packed_color"]
VECTOR, QUATERNION, COLOUR = (11, 10, 11), (2, 10, 10, 10), (8, 8, 8, 8)  # bits, from the most significant


def _numbered(prefix: str, count: int) -> list[str]:
    return [f"{prefix}_{k}" for k in range(count)]


def _columns(higher: int) -> list[str]:
    rest = r.by_harmonic(np.array([_numbered("f_rest", higher)]))[0, : r.MOST_HIGHER].tolist()
    return ["x", "y", "z", *_numbered("scale", 3), *_numbered("rot", 4), "opacity", *_numbered("f_dc", 3), *rest]


def _higher(path: Path, names: set[str]) -> int:
    if (count := sum(name.startswith("f_rest_") for name in names)) not in (*r.DEGREES, 72):
        raise UserError(f"{path} has {count} f_rest properties, which is no degree of harmonics from 0 to 4.")
    return count


def read_ply(path: Path) -> r.Stored:
    """The origin is zero, unless the file has far positions as doubles."""
    ply = Ply.open(path)
    origin = np.zeros(3)
    if not (vertex := ply.elements.get("vertex")):
        raise UserError(f"{path} has no vertex element, so it holds no splats.")
    r.check_count(path, vertex.count)
    if "packed_position" in vertex.names:
        return r.Stored(_read_compressed(ply), _mark_in(ply), staging=_staging_in(ply))
    opacity = "opacity_linear" if "opacity_linear" in vertex.names else "opacity"
    if not {opacity, "scale_0"} <= vertex.names:
        meshed = "face" in ply.elements and ply.elements["face"].count
        raise UserError(f"{path} holds {'a mesh' if meshed else 'a plain point cloud'}, not splats.")
    columns = _columns(_higher(path, vertex.names))
    flat = "scale_2" not in vertex.names
    renamed = {"opacity": opacity, "scale_2": "scale_1" if flat else "scale_2"}
    rows = ply.columns("vertex", [renamed.get(name, name) for name in columns])
    motion = None
    if "trbf_center" in vertex.names:
        if "f_t_0" in vertex.names:
            raise UserError(
                f"{path} is of Spacetime Gaussians' full model, whose colours need its network; the lite one opens."
            )
        motion = r.Motion("spacetime", ply.columns("vertex", SPACETIME))
        motion.own[:, -4:] = _quotients(motion.own[:, -4:], rows[:, r.QUATS])
        rows[:, r.FIRST] = (rows[:, r.FIRST] - 0.5) / Y0
    if opacity == "opacity_linear" or _marked_linear(ply, "opacit|alpha"):
        rows[:, r.LOGITS] = logit(rows[:, r.LOGITS].clip(0, 1))
    if _marked_linear(ply, "scale"):
        rows[:, r.LOG_SCALES] = np.log(rows[:, r.LOG_SCALES])
    if flat:  # 2D Gaussians
        rows[:, 5] = rows[:, 3:5].min(1) - 7
    if "filter_3D" in vertex.names:
        _bake_filter(rows, ply.columns("vertex", ["filter_3D"]))
    if vertex.record and vertex.record["x"].itemsize == 8:
        means = ply.columns("vertex", columns[:3], np.float64)
        sample = means[np.isfinite(means).all(1)][:: len(means) // 4096 + 1]
        if len(sample) and np.abs(middle := np.median(sample, 0)).max() > FARTHEST * np.ptp(sample, axis=0).max():
            origin = middle
            rows[:, r.MEANS] = means - middle
    return r.Stored(rows, _mark_in(ply), origin, _staging_in(ply), motion)


def _quotients(above: np.ndarray, below: np.ndarray) -> np.ndarray:
    """Of quaternions: q + t omega is (1 + t omega / q) q."""
    axes = below[:, :1] * above[:, 1:] - above[:, :1] * below[:, 1:] - np.cross(above[:, 1:], below[:, 1:])
    return np.column_stack([(above * below).sum(1), axes]) / np.square(below).sum(1, keepdims=True)


def _staging_in(ply: Ply) -> Staging | None:
    return next((Staging.of(each.removeprefix(KEY)) for each in ply.comments if each.startswith(f"{KEY} {{")), None)


def _mark_in(ply: Ply) -> Antialiasing | None:
    """As Brush, splat-transform and Postshot write it."""
    comments = "\n".join(ply.comments)
    if not re.search(r"splatrendermode\W+(mip|antialias)|anti.?alias(ed|ing)?\W+(1|true|yes|on)\b", comments):
        return None
    focal = re.search(rf"{FOCAL} (\d{{1,9}}(\.\d+)?)", comments)
    return Antialiasing(float(focal[1]) if focal else 0.0)


def _comments(stored: r.Stored) -> list[str]:
    comments = []
    if mark := stored.antialiasing:
        comments += ["SplatRenderMode: mip", "antialiased 1", *[f"{FOCAL} {mark.focal:.3f}"] * bool(mark.focal)]
    if stored.staging:
        comments.append(f"{KEY} {stored.staging.text()}")
    return comments


def _marked_linear(ply: Ply, what: str) -> bool:
    """Whether a comment says that it is stored after its activation: "opacity linear", "linear_opacity=1" and the like."""
    between = r"([\W_]+(is|are|as|stored|space|encoding|activation|mode|format|type|representation|values?))*[\W_]*"
    mark = re.compile(rf"({what})[a-z]*{between}linear|(^|[,;]\s*|with |is_)linear[\W_]*({what})(?![a-z]*\W+(0|false|no))")
    return any(mark.search(comment) for comment in ply.comments)


def _bake_filter(rows: r.Rows, deviations: np.ndarray) -> None:
    """Mip-Splatting's 3D filter (Yu et al. 2024) widens each Gaussian and keeps its integral."""
    widened = 0.5 * np.logaddexp(2 * rows[:, r.LOG_SCALES], 2 * np.log(np.abs(deviations)))
    shrinkage = np.exp(np.nan_to_num(rows[:, r.LOG_SCALES] - widened, nan=0.0).sum(1, keepdims=True))
    rows[:, r.LOGITS] = logit(expit(rows[:, r.LOGITS].astype(float)) * shrinkage)
    rows[:, r.LOG_SCALES] = widened


def write_ply(path: Path, stored: r.Stored, tell: r.Tell) -> None:
    """Positions are doubles if there is an origin to add."""
    rows, origin = stored.rows, stored.origin
    columns = _columns(rows.shape[1] - 14)
    higher = rows.shape[1] - 14
    names = [
        "nx",
        "ny",
        "nz",
        *_numbered("f_dc", 3),
        *_numbered("f_rest", higher),
        "opacity",
        *_numbered("scale", 3),
        *_numbered("rot", 4),
    ]
    picks = [columns.index(name) if name in columns else 0 for name in names]
    kind, code = ("double", "<f8") if origin.any() else ("float", "<f4")

    def pieces() -> Iterator[np.ndarray]:
        for first in range(0, len(rows), PIECE):
            rest = (piece := rows[first : first + PIECE]).take(picks, 1)
            rest[:, :3] = 0
            yield np.hstack([as_bytes(piece[:, r.MEANS] + origin, code), as_bytes(rest, "<f4")])

    write_tables(
        path,
        {"vertex": (len(rows), [*(f"{kind} {axis}" for axis in "xyz"), *(f"float {name}" for name in names)], pieces())},
        _comments(stored),
    )


def _fields(bits: tuple[int, ...]) -> tuple[np.ndarray, np.ndarray]:
    """Each field's shift and its greatest value."""
    return (32 - np.cumsum(bits)).astype(np.uint32), (2 ** np.array(bits) - 1).astype(np.uint32)


def _unpacked(words: np.ndarray, bits: tuple[int, ...]) -> np.ndarray:
    shifts, tops = _fields(bits)
    return (words[:, None] >> shifts & tops).astype(np.float32) / tops.astype(np.float32)


def _packed(shares: np.ndarray, bits: tuple[int, ...]) -> np.ndarray:
    shifts, tops = _fields(bits)
    return ((shares.clip(0, 1) * tops + 0.5).astype(np.uint32) << shifts).sum(1, np.uint32)


def _read_compressed(ply: Ply) -> r.Rows:
    position, rotation, scale, colour = ply.columns("vertex", PACKED, np.uint32).T
    coloured = "chunk" in ply.elements and "min_r" in ply.elements["chunk"].names  # older files' colours run from 0 to 1
    ranges = ply.columns("chunk", RANGES[: 18 if coloured else 12])
    sh = ply.elements.get("sh")
    if len(ranges) * CHUNK < len(position) or (sh and sh.count != len(position)):
        raise UserError(f"{ply.path} has too few chunks, or harmonics, for its {len(position):,} splats.")
    if not coloured:
        ranges = np.hstack([ranges, np.broadcast_to(np.array([0, 0, 0, 1, 1, 1], np.float32), (len(ranges), 6))])
    low, high = ranges.reshape(-1, 3, 2, 3).transpose(2, 0, 1, 3).reshape(2, -1, 9).repeat(CHUNK, 1)[:, : len(position)]
    rgba, turn = _unpacked(colour, COLOUR), _unpacked(rotation, QUATERNION)
    values = low + np.hstack([_unpacked(position, VECTOR), _unpacked(scale, VECTOR), rgba[:, :3]]) * (high - low)
    higher = np.empty((len(position), 0), np.uint8)
    if sh and sh.names:
        higher = ply.columns("sh", _columns(_higher(ply.path, sh.names))[14:], np.uint8)
    worth = np.array([-4, *((np.arange(1, 255) + 0.5) / 32 - 4), 4], np.float32)
    quats = r.from_smallest_three(rotation >> 30, 2 * turn[:, 1:] - 1)
    return r.assembled(values[:, :6], quats, r.logits_of(255 * rgba[:, 3:]), (values[:, 6:] - 0.5) / Y0, worth[higher])


def write_compressed(path: Path, stored: r.Stored, tell: r.Tell) -> None:
    rows = stored.rows
    order = KDTree(rows[:, r.MEANS], CHUNK // 4, balanced_tree=False, compact_nodes=False).indices if len(rows) else []
    near, starts = rows[:, :14].take(order, 0), np.arange(0, len(rows), CHUNK)  # neighbours share a chunk
    values = np.hstack([near[:, r.MEANS], near[:, r.LOG_SCALES].clip(-20, 20), 0.5 + Y0 * near[:, r.FIRST]])
    low, high = (end.reduceat(values, starts) for end in (np.minimum, np.maximum))
    shares = (values - low.repeat(CHUNK, 0)[: len(rows)]) / (high - low).clip(1e-30).repeat(CHUNK, 0)[: len(rows)]
    largest, others = r.smallest_three(r.unit_quats(near))
    words = (
        _packed(shares[:, :3], VECTOR),
        _packed(np.column_stack([largest / 3, (others + 1) / 2]), QUATERNION),
        _packed(shares[:, 3:6], VECTOR),
        _packed(np.hstack([shares[:, 6:], expit(near[:, r.LOGITS])]), COLOUR),
    )
    ranges = np.stack([low.reshape(-1, 3, 3), high.reshape(-1, 3, 3)], 2).reshape(-1, 18)
    elements = {
        "chunk": (len(starts), [f"float {name}" for name in RANGES], [as_bytes(ranges, "<f4")]),
        "vertex": (len(rows), [f"uint {name}" for name in PACKED], [as_bytes(np.column_stack(words), "<u4")]),
    }
    if higher := rows.shape[1] - 14:
        body = r.by_channel(r.levels(32 * rows[:, r.HIGHER] + 127.5, "higher harmonics", path, tell).take(order, 0))
        elements["sh"] = (len(rows), [f"uchar {name}" for name in _numbered("f_rest", higher)], [body])
    write_tables(path, dict(elements), _comments(stored))
