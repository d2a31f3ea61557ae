"""What comes out of a model: pictures and videos here, and from their own modules scores and splat files.

Long work is a generator of the share done. The command line runs it through; the engine draws frames between its
pieces, and cancels it by closing it.
"""

from collections.abc import Callable, Sequence
from pathlib import Path

from ..errors import UserError
from ..formats.atomic import make_way
from ..formats.pictures import NOT_FOLDERS, VIDEOS, sequence, write_floats
from ..orbits import SECONDS, orbit_among
from ..path import CameraPath
from .evaluation import evaluate
from .exports import Work, export, export_frames
from .messages import NUMBERED_PICTURES, Frame, Request
from .session import Session

__all__ = ["draw_each", "evaluate", "export", "export_frames", "render_orbit", "render_path", "render_split"]


def draw_each(session: Session, requests: Sequence[Request], take: Callable[[Frame], object]) -> Work:
    for done, request in enumerate(requests):
        renderer = session.renderer
        for picture in renderer.bands(request, request.camera):  # noqa: B007 - the last one is whole
            if renderer.by_rays:
                yield done / len(requests)
        take(renderer.frame(request, picture))
        yield (done + 1) / len(requests)


def _render(session: Session, requests: Sequence[Request], out: Path | str, fps: float, overwrite: bool) -> Work:
    out = Path(out)
    if requests and requests[0].look == "distance":
        yield from _render_depths(session, requests, out, overwrite)
        return
    pictures = sequence(out, fps)
    make_way(out, NUMBERED_PICTURES, overwrite)
    with pictures as add:
        yield from draw_each(session, requests, lambda frame: add(frame.pixels))


def _render_depths(session: Session, requests: Sequence[Request], folder: Path, overwrite: bool) -> Work:
    """00000.tiff… of 32-bit floats: scene units along the optical axis, and 0 where nothing is."""
    if folder.suffix.lower() in (*VIDEOS, *NOT_FOLDERS):
        raise UserError(f"Depths are written as TIFF files into a folder, which {folder} is not.")
    make_way(folder, NUMBERED_PICTURES.replace(".png", ".tiff"), overwrite)
    for number, request in enumerate(requests):
        *_, picture = session.renderer.bands(request, request.camera)
        write_floats(folder / f"{number:05}.tiff", picture.depth.cpu().numpy())
        yield (number + 1) / len(requests)


def render_split(session: Session, split: str, out: Path | str, overwrite: bool = False, look: str = "colour") -> Work:
    """`look` is one of the window's, or "distance" for the depths themselves."""
    views, downscale = session.views_of(session.cameras, split)
    return _render(session, [Request(view.camera.reduced(downscale), view.time, look) for view in views], out, 30, overwrite)


def render_path(session: Session, path: CameraPath, out: Path | str, overwrite: bool = False, look: str = "colour") -> Work:
    if not path.count:
        raise UserError("The path has no keyframes, so there is nothing to render.")
    requests = [
        Request(shot.camera(path.width, path.height), shot.time, look, path.crop, background=path.background)
        for shot in path.frames
    ]
    return _render(session, requests, out, path.fps, overwrite)


def render_orbit(
    session: Session, out: Path | str, time: float | None = None, overwrite: bool = False, look: str = "colour"
) -> Work:
    """Along the default path, with the scene frozen at a time or else playing at its own speed."""
    plays = time is None and len(session.instants) > 1
    if not 0 <= (time or 0) <= 1:
        raise UserError(f"--time must be from 0 to 1, not {time}.")
    views = session.cameras.train if session.cameras else []
    path = orbit_among(
        views, session.levelled_extent, None if plays else time or 0.0, session.duration if plays else SECONDS
    )
    return render_path(session, path, out, overwrite, look)
