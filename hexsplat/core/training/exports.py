"""Splat files of a model, as its edits leave it. Long work is a generator of the share done."""

import shutil
from collections.abc import Generator
from dataclasses import replace
from pathlib import Path

import numpy as np

from ..camera import Camera
from ..crop import Crop
from ..editing.editor import found_placement
from ..editing.regions import Solid
from ..editing.survey import survey
from ..errors import UserError
from ..formats import rows as r
from ..formats.atomic import make_way
from ..formats.ply_tables import write_cloud
from ..formats.splat_files import UPRIGHT, WHOLE, WRITERS, ending_of, write_splats
from ..formats.staging import Staging
from ..methods.hexsplat import Hexsplat
from ..methods.replay import Replay
from ..placement import Placement
from ..splats.splats import rows_of
from .messages import NUMBERED_SPLATS
from .session import Session

Work = Generator[float, None, None]
USUAL_CAMERAS = 12
UNSEEN = 0.35  # pixels; a Gaussian that makes up fewer of every view is left out of a compact file
MINOR, MINOR_SHARE = 3.0, 0.08  # pixels, and the share of all contributions that those under it usually have
# About: bytes for each splat, for each of its higher harmonics' values, and for the file.
SIZES = {
    ".ply": (68, 4, 0),
    ".compressed.ply": (16.3, 1, 0),
    ".splat": (32, 0, 0),
    ".spz": (17, 0.6, 0),
    ".sog": (14, 0.1, 0),
    ".glb": (68, 4, 0),
    ".hexsplat": (12, 0.2, 0),
    ".html": (16, 0.27, 1.7e6),
}
PALETTE_BYTES, KEYFRAME_BYTES = 0.6, 4e5  # for each value of a SOG's palette; for a HexPlane's motion


def sizes(session: Session, time: float = 0.5, crop: Crop | None = None) -> dict[str, int]:
    """About how many bytes a file of each kind would have."""
    if session.model.by_rays:
        return {".ply": 15 * len(_cropped(session.model.contents(time).rows().cpu().numpy(), crop))}
    model = session.editable(time)
    table = model.gaussians.table
    means, opacities = model.cloud(time)
    kept = model.gaussians.shown().cpu().numpy() & (Solid(crop).contains(means.cpu().numpy()) if crop else True)
    lives = table.lives()
    higher = (table.life or table.values.shape[1]) - r.HIGHER.start
    lasting = int((kept & ~lives.brief.cpu().numpy()).sum() if lives else kept.sum())
    now = int((kept & (opacities > 0).cpu().numpy()).sum())
    result = {}
    for ending, (each, value, fixed) in SIZES.items():
        if ending in WHOLE:
            size = each * kept.sum() + value * higher * lasting + KEYFRAME_BYTES * (model.deformations(time) is not None)
        else:
            size = now * (each + value * higher) + (ending == ".sog") * PALETTE_BYTES * higher * min(0.7 * now, 1 << 16)
        result[ending] = int(fixed + size)
    return result


def _cropped(rows: r.Rows, crop: Crop | None) -> r.Rows:
    return rows[Solid(crop).contains(rows[:, :3])] if crop else rows


def _usual_cameras(session: Session) -> list[Camera]:
    """Some that it was trained from or, if none are known, the first view."""
    extent = session.model.extent
    if not session.cameras:
        return [Camera.looking_at(extent.eye, extent.focus, extent.up, extent.fov, 1920, 1080)]
    views = session.cameras.train
    return [view.camera.reduced(session.downscale) for view in views[:: len(views) // USUAL_CAMERAS + 1]]


def _knows_its_way_up(session: Session) -> bool:
    return bool(session.cameras or session.placement or (isinstance(session.model, Replay) and session.model.staging))


def _placement(session: Session, upright: bool | None, ending: str) -> Placement | None:
    """The user's, or else the one that is found. A file that says nothing of its way up is left as it is."""
    if upright is False or (upright is None and (ending not in UPRIGHT or not _knows_its_way_up(session))):
        return None
    if session.model.by_rays:
        return Placement(session.model.extent.up, session.model.extent.focus)
    return session.placement or found_placement(session.editable(0))


def _staging(session: Session) -> Staging:
    model = session.model
    extent = session.levelled_extent
    moves = len(session.instants) > 1
    focal = model.antialiasing.focal if model.antialiasing else 0.0
    return Staging(extent, session.renderer.background, focal, session.duration * moves, max(len(session.instants), 1))


def _whole(session: Session, crop: Crop | None) -> Generator[float, None, r.Stored]:
    """With its motion, and without what no training view shows."""
    if isinstance(session.model, Replay) and len(session.model.files) > 1:
        raise UserError(
            "Frames share no Gaussians, so they cannot be packed into one file; export the run that they came from."
        )
    model = session.editable(0)
    table = model.gaussians.table
    rows = rows_of(table.values, table.count).cpu().numpy()
    motion = None
    if table.life:
        rows, motion = rows[:, : table.life], r.Motion("lives", rows[:, table.life :])
    elif isinstance(model, Hexsplat):
        motion = model.recorded()
    elif isinstance(session.model, Replay):
        motion = session.model.motion
    kept = model.gaussians.shown().cpu().numpy() & np.isfinite(rows).all(1)
    if crop:
        kept &= Solid(crop).contains(model.cloud(0.5)[0].cpu().numpy())
    contributions = None
    if session.record and session.cameras:
        surveyed = yield from survey(model, session.cameras.train, session.downscale, session.renderer.background)
        # Where Gaussians are many to a pixel, none contributes much, and they are to be judged against each other.
        contributions = surveyed.greatest.cpu().numpy() / min(surveyed.under(MINOR_SHARE) / MINOR + 1e-9, 1)
        kept &= contributions > UNSEEN
    origin = np.array(session.model.extent.origin)
    return r.Stored(rows, session.model.antialiasing, origin, _staging(session), motion, contributions).only(kept)


def _still(session: Session, time: float, crop: Crop | None, placement: Placement | None) -> r.Stored:
    model = session.model
    extent = model.extent
    rows = _cropped(model.contents(time).rows().cpu().numpy(), crop)
    staging = _staging(session) if _knows_its_way_up(session) else None
    if not placement:
        return r.Stored(rows, model.antialiasing, np.array(extent.origin), staging)
    turn, shift = placement.turn(extent), placement.shift(extent)
    if model.by_rays:
        return r.Stored(np.hstack([placement.scale * rows[:, :3] @ turn.T + shift, rows[:, 3:]]))
    staging = staging and replace(staging, extent=placement.applied(extent))
    return r.Stored(r.transformed(rows, turn, placement.scale, shift), model.antialiasing, staging=staging)


def _write_still(session: Session, file: Path, stored: r.Stored, placement: Placement | None, flip: bool) -> None:
    if not session.model.by_rays:
        extent = session.model.extent
        cameras = _usual_cameras(session)
        if placement:
            eyes = (placement.scale * placement.turn(extent) @ each.eye + placement.shift(extent) for each in cameras)
            cameras = [camera.moved(eye - camera.eye) for camera, eye in zip(cameras, eyes, strict=True)]
        write_splats(file, stored, session.tell, cameras, flip)
    elif ending_of(file) == ".ply":
        write_cloud(
            file, stored.rows[:, :3] + stored.origin if stored.origin.any() else stored.rows[:, :3], stored.rows[:, 3:]
        )
    else:
        raise UserError(f"A radiance field exports coloured points, which {file.name} cannot hold; write plain .ply.")


def export(
    session: Session, file: Path | str, time: float = 0.0, crop: Crop | None = None, overwrite: bool = False,
    upright: bool | None = None, flip: bool = False,
) -> Work:  # fmt: skip
    """By default it is `upright` if its format has a way up. `flip` gives an SPZ file the axes of a PLY."""
    file = Path(file)
    if not 0 <= time <= 1:
        raise UserError(f"--time must be from 0 to 1, not {time}.")
    if file.is_dir():
        raise UserError(f"{file} is a folder; name a file, or give --frames.")
    if not session.record and file.resolve() == session.source.path.resolve() and session.status().edits:
        raise UserError(f"{file} is the original of these edits; choose another name.")
    make_way(file, "", overwrite)
    if ending_of(file) in WHOLE and not session.model.by_rays:
        if upright:
            raise UserError(f"{file.name} keeps the scene's coordinates and knows its way up, so it needs no --upright.")
        stored = yield from _whole(session, crop)
        write_splats(file, stored, session.tell)
    else:
        placement = _placement(session, upright, ending_of(file))
        _write_still(session, file, _still(session, time, crop, placement), placement, flip)
    yield 1.0


def frames_size(session: Session, count: int, crop: Crop | None = None, ending: str = ".ply") -> int:
    """About how many bytes `export_frames` writes."""
    return count * sizes(session, 0.5, crop).get(ending, 0)


def export_frames(
    session: Session, folder: Path | str, count: int, crop: Crop | None = None, overwrite: bool = False,
    upright: bool | None = None, flip: bool = False,
) -> Work:  # fmt: skip
    """`count` files, evenly spaced from time 0 to time 1, in the format that the folder's name ends in, or else PLY."""
    folder = Path(folder)
    if (ending := ending_of(folder) or ".ply") in WHOLE:
        raise UserError(f"One {ending} file holds all of the motion, so it takes no --frames.")
    assert ending in WRITERS
    if folder.is_file():
        raise UserError(f"{folder} is a file, and frames are written into a folder.")
    if not 1 <= count <= 100_000:
        raise UserError(f"--frames must be from 1 to 100000, not {count}.")
    if folder.resolve() == session.source.path.resolve() and not session.record:
        raise UserError(f"{folder} is where these frames are read from; choose another --out.")
    size = frames_size(session, count, crop, ending)
    free = shutil.disk_usage(next(filter(Path.exists, (folder, *folder.parents)))).free
    if size > free:
        raise UserError(f"{count:,} frames would take {size / 1e6:,.0f} MB, and the disk has {free / 1e6:,.0f} MB free.")
    make_way(folder, NUMBERED_SPLATS + ending, overwrite)
    session.tell(f"Writing {count:,} frames, about {size / 1e6:,.1f} MB in all.")
    placement = _placement(session, upright, ending)
    for number, time in enumerate(np.linspace(0, 1, count).tolist()):
        _write_still(session, folder / f"frame_{number:05}{ending}", _still(session, time, crop, placement), placement, flip)
        yield (number + 1) / count
