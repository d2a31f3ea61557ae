"""What `info` says about a path."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from ..formats.splat_files import instants_in, read_splats, splat_files_at, unread_motion
from ..scenes import open_scene
from ..scenes.scene import instants
from ..settings import Settings
from .messages import UNREAD_MOTION
from .plan import Source
from .record import Record


def describe(
    path: Path | str, holdout: int | None = None, tell: Callable[[str], None] = lambda note: None
) -> dict[str, Any]:
    path = Path(path)
    kind = Source(path).kind()
    if kind == "splats":
        first = read_splats((files := splat_files_at(path))[0])
        if network := unread_motion(files[0]):
            tell(UNREAD_MOTION.format(network))
        return {
            "gaussians": len(first.rows),
            "sh_degree": first.degree,
            "dropped": first.dropped,
            "frames": len(files) if len(files) > 1 else instants_in(first),
            **({"seconds": first.staging.seconds} if first.motion and first.staging else {}),
            "antialiased": bool(first.antialiasing),
        }
    if kind == "run":
        record = Record.read(path)
        return {
            "method": record.settings.method,
            "step": record.step,
            "gaussians": record.gaussians,
            "train_seconds": record.train_seconds,
            "progress": record.clock.progress,
            "scene": record.scene,
        }
    scene = open_scene(path, Settings(holdout=holdout).holdout)
    for note in scene.notes:
        tell(note)
    return {
        "format": scene.format,
        "train_views": len(scene.train),
        "test_views": len(scene.test),
        "val_views": len(scene.val),
        "times": len(instants(scene.views)),
        "width": scene.train[0].camera.width,
        "height": scene.train[0].camera.height,
        "points": len(scene.points),
        "masks": sum(view.mask is not None for view in scene.views),
        "depth_maps": sum(view.depth is not None for view in scene.views),
        "without_camera": scene.unplaced,
        "skipped": len(scene.skipped),
        "skipped_images": scene.skipped,
    }
