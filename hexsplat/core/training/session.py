"""What is open: a model to show and, once training has begun, its trainer."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from typing import Self, cast

from ..distributed import ProcessGroup
from ..editing.editor import Editable
from ..editing.history import Edits
from ..errors import UserError, sentence_of
from ..extent import Extent
from ..formats.splat_files import splat_files_at, unread_motion
from ..formats.staging import Staging
from ..kernels import Kernels
from ..kernels.devices import name_of, obstacle
from ..methods import Method, Model
from ..methods.replay import Replay
from ..placement import Placement
from ..scenes.inria import inria_views
from ..scenes.scene import Scene, View, usual_duration
from ..settings import BACKGROUNDS
from ..solving.footage import is_video
from ..solving.prepare import prepare
from .history import History
from .messages import UNREAD_MOTION, Status
from .plan import Source, pointed
from .record import RUN_FILE, Record
from .renderer import Renderer
from .roster import Roster
from .runs import Run, RunFolder, new_folder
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
        self._folder: RunFolder | None = None  # of a run that is being edited and not trained
        self._unsaved = False
        self.beside: Session | None = None  # a second run or file, to compare it with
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
        if changed := bool(self._record and not (self.trainer or self._unsaved) and self._saved_at() != self._stamp):
            self._read_run()
        return bool(self.beside and self.beside.follow()) or changed

    def training(self) -> Trainer:
        """The trainer, which a run gets when it is first needed."""
        if not self.record:
            raise UserError("A splat file has no photos to train on.")
        if not self.trainer:
            self.save()
            self._let_go()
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
        known = self.record.duration if self.record else self._staging.seconds if self._staging else 0
        return known or usual_duration(len(self.instants))

    @property
    def _staging(self) -> Staging | None:
        return self.model.staging if isinstance(self.model, Replay) else None

    @property
    def downscale(self) -> int:
        return self.record.settings.downscale if self.record else 1

    def editable(self, time: float) -> Editable:
        """The model, or that frame of it."""
        if self.model.by_rays:
            raise UserError("A radiance field has no Gaussians to edit; the View tab crops it.")
        return cast(Editable, self.model.at(time) if isinstance(self.model, Replay) else self.model)

    @property
    def _edits(self) -> Edits:
        return Edits({}) if self.model.by_rays else self.editable(0).gaussians.edits

    @property
    def placement(self) -> Placement | None:
        return self._edits.placement

    @property
    def levelled_extent(self) -> Extent:
        """The model's, with the way up that the user has set."""
        return replace(self.model.extent, up=self.placement.up) if self.placement else self.model.extent

    def edit(self, edit: Callable[[Editable], str], keep: bool = True) -> str:
        """One of `editing.editor`'s. If it is to `keep`, it goes into the run at the next `save`. No file is changed."""
        model = self.editable(0)
        if isinstance(self.model, Replay):
            return self.model.edit(edit)
        if keep and not (self.trainer or self._folder or self._unsaved):
            try:
                self._folder = RunFolder(self.source.path, fresh=False)
            except (UserError, OSError) as error:
                self.tell(
                    f"{sentence_of(error).rstrip('.')}, so edits cannot be saved with the run; exports will have them."
                )
        self._unsaved |= keep
        return edit(model)

    def save(self) -> None:
        """A run that is being trained, or its edits."""
        if self.trainer:
            self.trainer.save()
        elif self._folder and self._unsaved and self._record:
            self._folder.save(Run.of(self._record, cast(Method, self._model), self._history, self._roster.arrays())).result()
            self._stamp = self._saved_at()
        self._unsaved &= not (self.trainer or self._folder)

    @property
    def has_unsaved_edits(self) -> bool:
        return self._unsaved and bool(self.trainer or self._folder)

    def _let_go(self) -> None:
        if self._folder:
            self._folder.close()
            self._folder = None

    @property
    def renderer(self) -> Renderer:
        if not self._renderer or self._renderer.model is not self.model:
            background = BACKGROUNDS[self.record.settings.background if self.record else "black"]
            background = self._staging.background if self._staging else background
            self._renderer = Renderer(self.kernels, self.model, background, self.downscale)
        self._renderer.beside = self.beside.renderer if self.beside else None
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
        return views, self.downscale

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
            background=self.renderer.background,
            has_motion=bool(self.renderer.moving),
            edits=self._edits.count,
            undone=self._edits.undone,
            placement=self.placement,
            beside=self.beside.status() if self.beside else None,
            history=trainer.history if trainer else self._history,
        )

    def close(self, save: bool = True) -> None:
        if self.trainer:
            self.trainer.close(save)
        elif save:
            self.save()
        self._let_go()
