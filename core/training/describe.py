"""What `info` says about a path. No image is decoded."""

from pathlib import Path
from typing import Any

from ..formats.splat_files import read_splats, splat_files_at
from ..scenes import open_scene
from ..scenes.scene import instants
from ..settings import Settings
from .plan import Source
from .record import Record


def describe(path: Path, holdout: int | None = None) -> dict[str, Any]:
    kind = Source(path).kind()
    if kind == "splats":
        first = read_splats((files := splat_files_at(path))[0])
        return {"gaussians": len(first.rows), "sh_degree": first.degree, "dropped": first.dropped, "frames": len(files)}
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
