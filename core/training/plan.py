"""What to train and where to keep it: every check that needs neither PyTorch nor the pixels."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

import numpy as np

from ..errors import UserError
from ..formats.splat_files import splat_files_at
from ..scenes import layout_of, open_scene
from ..scenes.extent import Extent
from ..scenes.scene import Scene, instants
from ..scenes.sfm import is_video, photos_in
from ..settings import Settings
from .record import Record, already_a_run, is_run


@dataclass(frozen=True)
class Plan:
    scene: Scene
    record: Record
    source: Path | None  # the run to continue
    out: Path | None  # None is a new folder under ./runs

    @classmethod
    def of(cls, path: Path | str, out: Path | str | None = None, moved_to: Path | None = None, **chosen: Any) -> Self:
        """Train the scene at `path`, or continue the run there (whose scene may have moved), with these settings."""
        path, folder = Path(path), None if out is None else Path(out)
        if is_run(path):
            record = Source(path, scene=moved_to).pointed(Record.read(path)).continued(**chosen)
            plan = cls(scene_of(record), record, path, path if not folder or folder.resolve() == path.resolve() else folder)
        else:
            settings = Settings.choose(**chosen)
            scene = open_scene(path, settings.holdout)
            times = instants(scene.train)
            settings = settings.for_capture(len(times))
            extent = Extent.of_capture([view.camera for view in scene.train], scene.points, scene.depths)
            plan = cls(
                scene,
                Record(str(path.resolve()), settings, replace(extent, origin=scene.origin), times, bool(scene.test)),
                None,
                folder,
            )
        if plan.out and plan.out != plan.source:
            if is_run(plan.out):
                raise already_a_run(plan.out)
            if plan.out.resolve().is_relative_to(plan.record.scene):
                raise UserError(f"--out {plan.out} is inside the scene's folder, which is never written to.")
        return plan


@dataclass(frozen=True, eq=False)
class Source:
    """What a window opens: a scene, a run or a splat file, and how to train it."""

    path: Path
    out: Path | None = None
    chosen: dict[str, Any] = field(default_factory=dict)
    device: str = "auto"
    scene: Path | None = None  # where a run's scene is now
    flip: bool = False  # turn a splat file upside down
    planned: Plan | None = None

    def kind(self) -> str:
        """One of run, scene, splats and footage (photos or a video, with no cameras yet). Anything else is a scene."""
        path = self.path
        if is_run(path):
            return "run"
        if path.is_dir() and layout_of(path):
            return "scene"
        if is_video(path):
            return "footage"
        return (
            "splats"
            if splat_files_at(path)
            else "footage"
            if len(photos_in(path)) > 2 and not any(path.glob("*.json"))
            else "scene"
        )

    def saved(self) -> Self:
        if self.kind() not in ("run", "splats"):
            raise UserError(
                f"{self.path} is not a run or a splat file." if self.path.exists() else f"{self.path} does not exist."
            )
        return self

    def pointed(self, record: Record) -> Record:
        return replace(record, scene=str(self.scene.resolve())) if self.scene else record

    def plan(self) -> Plan:
        return self.planned or Plan.of(self.path, self.out, self.scene, **self.chosen)

    def checked(self) -> Self:
        """With its plan made now, so that a mistake is told early."""
        return replace(self, planned=self.plan())


def scene_of(record: Record) -> Scene:
    if not Path(record.scene).is_dir():
        raise UserError(f"This run's scene is no longer at {record.scene}; point to it with --scene.")
    scene = open_scene(record.scene, record.settings.holdout, record.extent.origin)
    if min(np.linalg.norm(view.camera.eye - record.extent.eye) for view in scene.views) > 0.05 * record.extent.scale:
        raise UserError(f"{record.scene} is not the scene that this run was trained on: its cameras are elsewhere.")
    return scene
