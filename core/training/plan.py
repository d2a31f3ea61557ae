"""What to train and where to keep it: every check that needs neither PyTorch nor the pixels."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

from ..errors import UserError
from ..scenes import open_scene
from ..scenes.extent import Extent
from ..scenes.scene import Scene, instants
from ..settings import Settings
from .record import Record, already_a_run, is_run


@dataclass(frozen=True)
class Plan:
    scene: Scene
    record: Record
    source: Path | None  # the run to continue
    out: Path | None  # None is a new folder under ./runs

    @classmethod
    def of(cls, path: Path | str, out: Path | str | None = None, **chosen: Any) -> Self:
        """Train the scene at `path`, or continue the run there, with these settings changed."""
        path, folder = Path(path), None if out is None else Path(out)
        if is_run(path):
            record = Record.read(path)
            record = record.continued(**chosen)
            plan = cls(scene_of(record), record, path, path if not folder or folder.resolve() == path.resolve() else folder)
        else:
            settings = Settings.choose(**chosen)
            scene = open_scene(path, settings.holdout)
            times = instants(scene.train)
            if settings.method == "auto":
                settings = replace(settings, method="hexsplat" if len(times) > 1 else "gaussians")
            extent = Extent.of_capture([view.camera for view in scene.train], scene.points, scene.depths)
            plan = cls(scene, Record(str(path.resolve()), settings, extent, times, bool(scene.test)), None, folder)
        if plan.out and plan.out != plan.source:
            if is_run(plan.out):
                raise already_a_run(plan.out)
            if plan.out.resolve().is_relative_to(plan.record.scene):
                raise UserError(f"--out {plan.out} is inside the scene's folder, which is never written to.")
        return plan


@dataclass(frozen=True)
class Source:
    """What a window opens: a scene, a run or a splat file, and how to train it."""

    path: Path
    out: Path | None = None
    chosen: dict[str, Any] = field(default_factory=dict)
    device: str = "auto"

    def plan(self) -> Plan:
        return Plan.of(self.path, self.out, **self.chosen)


def scene_of(record: Record) -> Scene:
    if not Path(record.scene).is_dir():
        raise UserError(f"This run's scene is no longer at {record.scene}.")
    return open_scene(record.scene, record.settings.holdout)
