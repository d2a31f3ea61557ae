"""What is open: a model to show and, once training has begun, its trainer."""

from collections.abc import Callable
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Self

from ..errors import UserError
from ..formats.ply import read_ply
from ..kernels import Kernels
from ..methods import Method
from ..methods.gaussians import Gaussians
from ..scenes.extent import Extent
from ..scenes.scene import Scene
from ..settings import BACKGROUNDS, Settings
from .drawing import Easel
from .history import History
from .messages import Status
from .plan import Source, scene_of
from .record import Record, is_run, run_file
from .runs import Run
from .trainer import Trainer

Report = Callable[[float], None]


class Session:
    def __init__(self, source: Source, report: Report = lambda share: None) -> None:
        """A scene gets its trainer at once. A run or a file is only read, so it needs neither its scene nor a lock."""
        self.source, self.kernels = source, Kernels(source.device)
        self.trainer: Trainer | None = None
        self._easel: Easel | None = None
        self._record, self._history = None, History()
        if is_run(source.path):
            run = Run.read(source.path)
            self._record, self._history, self._model = run.record, run.history(), run.model(self.kernels)
        elif source.path.is_file():
            splats = read_ply(source.path)
            self._model = Gaussians.of(self.kernels, Extent.of_cloud(splats.means.numpy()), Settings(), splats)
        else:
            self.trainer = Trainer(source.plan(), self.kernels, report)

    @classmethod
    def of_saved(cls, path: Path | str, device: str = "auto") -> Self:
        """A run or a splat file."""
        if not (path := Path(path)).is_file():
            run_file(path)
        return cls(Source(path, device=device))

    def training(self, report: Report) -> Trainer:
        """The trainer, which a run gets when it is first needed."""
        if not self.record:
            raise UserError("A splat file has no photos to train on.")
        if not self.trainer:
            self.trainer = Trainer(self.source.plan(), self.kernels, report)
            del self._model
        return self.trainer

    @property
    def model(self) -> Method:
        return self.trainer.model if self.trainer else self._model

    @property
    def record(self) -> Record | None:
        return self.trainer.record if self.trainer else self._record

    @property
    def easel(self) -> Easel:
        if not self._easel or self._easel.model is not self.model:
            settings = self.record.settings if self.record else Settings(background="black")
            self._easel = Easel(self.kernels, self.model, BACKGROUNDS[settings.background], settings.downscale)
        return self._easel

    @cached_property
    def _scene(self) -> Scene | None:
        with suppress(UserError):
            return scene_of(self.record) if self.record else None
        return None

    def status(self) -> Status:
        model, trainer, record = self.model, self.trainer, self.record
        return Status(
            source=self.source,
            extent=model.extent,
            gaussians=model.count,
            actions=tuple(model.actions()) if record else (),
            record=record,
            scene=trainer.scene if trainer else self._scene,
            folder=trainer.folder.path if trainer else self.source.path if record else None,
            history=trainer.history if trainer else self._history,
        )

    def close(self) -> None:
        if self.trainer:
            self.trainer.close()
