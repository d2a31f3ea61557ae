"""What to train and where to keep it: every check that needs neither PyTorch nor the pixels."""

from dataclasses import dataclass, field, replace
from math import prod
from pathlib import Path
from typing import Any, Self

from ..errors import UserError
from ..extent import Extent
from ..formats.splat_files import splat_files_at
from ..scenes import ARCHIVES, layout_of, open_scene, scene_around
from ..scenes.scene import Scene, instants, is_rig, videos_of
from ..settings import DEVICES, Settings
from ..solving.footage import is_video, photos_in, videos_in
from .record import Record, already_a_run, is_run
from .roster import Roster


@dataclass(frozen=True)
class Plan:
    scene: Scene
    record: Record
    roster: Roster
    source: Path | None  # the run to continue
    out: Path | None  # None is a new folder under ./runs
    device: str = "auto"

    @classmethod
    def of(
        cls, path: Path | str, out: Path | str | None = None, scene: Path | str | None = None, device: str = "auto",
        **chosen: Any,
    ) -> Self:  # fmt: skip
        """Train the scene at `path` with these settings, or continue the run there, whose `scene` may have moved."""
        path = Path(path)
        folder = None if out is None else Path(out)
        if device not in DEVICES:
            raise UserError(f"--device must be one of {', '.join(DEVICES)}, not {device}.")
        if is_run(path):
            record = pointed(Record.read(path), scene).continued(**chosen)
            found, roster = Roster.read(path).find(record)
            record = replace(record, has_test=bool(found.test))
            in_place = not folder or folder.resolve() == path.resolve()
            plan = cls(found, record, roster, path, path if in_place else folder, device)
        else:
            settings = Settings.choose(**chosen)
            found = open_scene(path, settings.holdout, exclude=settings.exclude)
            times = instants(found.train)
            extent = Extent.of_capture([view.camera for view in found.train], found.points, found.depths)
            extent = replace(extent, origin=found.origin)
            videos = videos_of(found.train)
            filmed = bool(found.seconds) or is_rig(videos)
            settings = settings.for_capture(len(times), len(found.train) * found.poses_are_tracked, filmed)
            if settings.has_lives:
                pixels = prod(found.train[0].size) // settings.downscale**2
                fitting = settings.for_lives(len(found.train), len(times), len(videos), pixels)
                settings = replace(settings, **{name: each for name, each in fitting.items() if name not in chosen})
            record = Record(str(found.folder.resolve()), settings, extent, times, bool(found.test), duration=found.seconds)
            plan = cls(found, record, Roster.of(found), None, folder, device)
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
    moving: bool | None = None  # whether a video's scene moves, if that is not to be decided from it
    planned: Plan | None = None

    def kind(self) -> str:
        """One of run, scene, splats and footage (photos or a video, with no cameras yet). Anything else is a scene."""
        path = self.path
        if is_run(path):
            return "run"
        if path.suffix.lower() in ARCHIVES and path.is_file():
            return "scene"
        if (around := scene_around(path)).is_dir() and layout_of(around):
            return "scene"
        if is_video(path):
            return "footage"
        if splat_files_at(path):
            return "splats"
        return "footage" if (videos_in(path) or len(photos_in(path)) > 2) and not any(path.glob("*.json")) else "scene"

    def saved(self) -> Self:
        if self.kind() not in ("run", "splats"):
            raise UserError(
                f"{self.path} is not a run or a splat file." if self.path.exists() else f"{self.path} does not exist."
            )
        return self

    def plan(self) -> Plan:
        return self.planned or Plan.of(self.path, self.out, self.scene, self.device, **self.chosen)

    def checked(self) -> Self:
        """With its plan made now, so that a mistake is told early."""
        return replace(self, planned=self.plan())


def pointed(record: Record, scene: Path | str | None) -> Record:
    """To where its scene is now, if that is given."""
    return replace(record, scene=str(Path(scene).resolve())) if scene else record
