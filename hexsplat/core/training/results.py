"""What comes out of a model: scores, pictures, videos and splat files.

Long work is a generator of the share done. The command line runs it through; the engine draws frames between its
pieces, and cancels it by closing it.
"""

import shutil
from collections.abc import Callable, Generator, Sequence
from pathlib import Path

import numpy as np

from ..camera import Camera
from ..crop import Crop, cube_from_world
from ..errors import UserError
from ..formats.atomic import make_way
from ..formats.pictures import sequence
from ..formats.ply_tables import write_cloud
from ..formats.rows import Stored
from ..formats.splat_files import WRITERS, ending_of, write_splats
from ..orbits import SECONDS, orbit_among
from ..path import CameraPath
from ..splats.splats import Cloud
from .evaluation import evaluate as evaluate
from .messages import NUMBERED_PICTURES, NUMBERED_SPLATS, Frame, Request
from .session import Session

Work = Generator[float, None, None]
SIZE_OVER_PLY = {".ply": 1, ".compressed.ply": 0.25, ".splat": 0.13, ".spz": 0.12}  # about, at degree 3
USUAL_CAMERAS = 12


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
    views, downscale = session.views_of(session.cameras, split)
    return _render(session, [Request(view.camera.reduced(downscale), view.time) for view in views], out, 30, overwrite)


def render_path(session: Session, path: CameraPath, out: Path | str, overwrite: bool = False, look: str = "colour") -> Work:
    if not path.count:
        raise UserError("The path has no keyframes, so there is nothing to render.")
    requests = [Request(shot.camera(path.width, path.height), shot.time, look, path.crop) for shot in path.frames]
    return _render(session, requests, out, path.fps, overwrite)


def render_orbit(
    session: Session, out: Path | str, time: float | None = None, overwrite: bool = False, look: str = "colour"
) -> Work:
    """Along the default path, with the scene frozen at a time or else playing at its own speed."""
    plays = time is None and len(session.instants) > 1
    if not 0 <= (time or 0) <= 1:
        raise UserError(f"--time must be from 0 to 1, not {time}.")
    views = session.cameras.train if session.cameras else []
    path = orbit_among(views, session.model.extent, None if plays else time or 0.0, session.duration if plays else SECONDS)
    return render_path(session, path, out, overwrite, look)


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
