"""What is open: a model to show and, once training has begun, its trainer."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from typing import Self

from ..distributed import ProcessGroup
from ..errors import UserError, sentence_of
from ..formats.splat_files import splat_files_at, unread_motion
from ..kernels import Kernels
from ..kernels.devices import name_of, obstacle
from ..methods import Model
from ..methods.replay import Replay
from ..scenes.inria import inria_views
from ..scenes.scene import Scene, View, usual_duration
from ..settings import BACKGROUNDS, Settings
from ..solving.footage import is_video
from ..solving.prepare import prepare
from .history import History
from .messages import UNREAD_MOTION, Status
from .plan import Source, pointed
from .record import RUN_FILE, Record
from .renderer import Renderer
from .roster import Roster
from .runs import Run, new_folder
from .trainer import Trainer


class Session:
    _model: Model
    _roster: Roster

    def __init__(
        self,
        source: Source,
        report: Callable[[str, float], None] = lambda doing, share: None,
        tell: Callable[[str], None] = lambda warning: None,
        process_group: ProcessGroup | None = None,
    ) -> None:
        """A scene gets its trainer at once. A run or a file is only read, so it needs neither its scene nor a lock."""
        self.source = source
        self.kernels = Kernels(source.device, process_group=process_group)
        self._report = report
        self.tell = tell
        self.device_name = name_of(self.kernels.device)
        if source.device == "auto" and (cause := obstacle()):
            tell(f"The CPU is used, because {cause}.")
        self.trainer: Trainer | None = None
        self.cameras: Scene | None = None  # the views without their photos
        self._record: Record | None = None
        self._renderer: Renderer | None = None
        self._history = History()
        self._stamp = 0
        self._from_video = is_video(source.path)
        kind = source.kind()
        if kind == "run":
            self._read_run()
        elif kind == "splats":
            files = splat_files_at(source.path)
            views = inria_views(source.path)
            self.cameras = Scene(source.path, "cameras", views) if views else None
            self._model = Replay(self.kernels, files, [view.camera for view in views], source.flip)
            if network := unread_motion(files[0]):
                tell(UNREAD_MOTION.format(network))
            if self._model.dropped:
                tell(f"Dropped {self._model.dropped:,} splats that have a value that is not a number, or no rotation.")
        else:
            plan = (self._prepared() if kind == "footage" else source).plan()
            self.trainer = Trainer(plan, self.kernels, report, tell)
            self.cameras = self.trainer.scene

    @classmethod
    def of_saved(cls, path: Path | str, device: str = "auto") -> Self:
        return cls(Source(Path(path), device=device).saved())

    def _prepared(self) -> Source:
        folder = new_folder(self.source.path.resolve(), "-scene")
        try:
            placed = prepare(
                self.source.path, folder, partial(self._report, "Finding the cameras"), moving=self.source.moving
            )
        except BaseException:
            folder.rmdir()
            raise
        self.tell(f"{placed} The scene is in {folder}.")
        return replace(self.source, path=folder)

    def _saved_at(self) -> int:
        with suppress(OSError):
            return (self.source.path / RUN_FILE).stat().st_mtime_ns
        return self._stamp

    def _read_run(self) -> None:
        self._stamp = self._saved_at()  # first, so that a checkpoint which cannot be read is not tried again
        run = Run.read(self.source.path)
        self._model = run.model(self.kernels)
        self._history = run.history()
        self._record = pointed(run.record, self.source.scene)
        if not self.cameras:
            self._roster = run.roster()
            self.cameras = self._roster.cameras(run.record)
        if run.warning:
            self.tell(run.warning)

    def follow(self) -> bool:
        """Read the run again if another process has saved it since."""
        if changed := bool(self._record and not self.trainer and self._saved_at() != self._stamp):
            self._read_run()
        return changed

    def training(self) -> Trainer:
        """The trainer, which a run gets when it is first needed."""
        if not self.record:
            raise UserError("A splat file has no photos to train on.")
        if not self.trainer:
            self.trainer = Trainer(self.source.plan(), self.kernels, self._report, self.tell)
            del self._model
        return self.trainer

    @property
    def model(self) -> Model:
        return self.trainer.model if self.trainer else self._model

    @property
    def record(self) -> Record | None:
        return self.trainer.record if self.trainer else self._record

    @property
    def instants(self) -> Sequence[float]:
        return self.record.instants if self.record else self.model.instants if isinstance(self.model, Replay) else ()

    @property
    def duration(self) -> float:
        """Seconds from time 0 to time 1."""
        return (self.record and self.record.duration) or usual_duration(len(self.instants))

    @property
    def renderer(self) -> Renderer:
        if not self._renderer or self._renderer.model is not self.model:
            settings = self.record.settings if self.record else Settings(background="black")
            self._renderer = Renderer(self.kernels, self.model, BACKGROUNDS[settings.background], settings.downscale)
        return self._renderer

    def scene(self) -> Scene | None:
        """A run's views with their photos, or the cameras of a splat file."""
        if self.trainer:
            return self.trainer.scene
        return self._roster.find(self._record)[0] if self._record else self.cameras

    def views_of(self, scene: Scene | None, split: str) -> tuple[list[View], int]:
        """And the factor that reduces them to the training size."""
        if not scene:
            raise UserError(f"{self.source.path} holds only splats, and no {split} views.")
        if not (views := getattr(scene, split)):
            if getattr(self.cameras, split, None):
                raise UserError(f"All of this run's {split} views are missing from {scene.folder}, or unreadable.")
            advice = "; train with --holdout 8 to set some aside" if split == "test" and self.record else ""
            raise UserError(f"{scene.folder} has no {split} views{advice}.")
        return views, self.record.settings.downscale if self.record else 1

    @cached_property
    def _scene(self) -> Scene | None:
        """A run is shown without its scene, whatever is wrong with that."""
        try:
            return self.scene()
        except Exception as error:
            self.tell(sentence_of(error))
            return self.cameras

    def status(self) -> Status:
        model, trainer, record = self.model, self.trainer, self.record
        return Status(
            source=self.source,
            device=self.device_name,
            extent=model.extent,
            gaussians=model.count,
            instants=self.instants,
            duration=self.duration,
            video=self.source.path if self._from_video else None,
            record=record,
            scene=trainer.scene if trainer else self._scene,
            folder=trainer.folder.path if trainer else self.source.path if record else None,
            history=trainer.history if trainer else self._history,
        )

    def close(self) -> None:
        if self.trainer:
            self.trainer.close()
