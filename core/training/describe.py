"""What `info` says about a path. Only headers are read."""

from pathlib import Path
from typing import Any

from ..formats.ply_header import Header
from ..scenes import open_scene
from ..scenes.scene import instants
from ..settings import Settings
from .record import Record, is_run


def describe(path: Path, holdout: int | None = None) -> dict[str, Any]:
    if path.is_file():
        header = Header.read(path)
        return {"gaussians": header.count, "sh_degree": header.degree}
    if is_run(path):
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
    return {
        "format": scene.format,
        "train_views": len(scene.train),
        "test_views": len(scene.test),
        "val_views": len(scene.val),
        "times": len(instants(scene.views)),
        "width": scene.train[0].camera.width,
        "height": scene.train[0].camera.height,
        "points": len(scene.points),
        "skipped": len(scene.skipped),
        "skipped_images": scene.skipped,
    }
