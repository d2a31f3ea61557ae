"""What is open: a model to show and, once training has begun, its trainer."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import torch

from ..errors import UserError
from ..formats.ply import read_ply
from ..hexplane.emptiness import occupied_cells
from ..kernels import Kernels
from ..methods import Method
from ..methods.gaussians import Gaussians
from ..scenes.extent import Extent
from ..settings import BACKGROUNDS, Settings
from .messages import Frame, Mask, Request, Status
from .plan import Plan, Source
from .record import Record, is_run
from .runs import Run
from .trainer import Trainer, history_of

Report = Callable[[float], None]


class Session:
    model: Method

    def __init__(self, source: Source, report: Report = lambda share: None) -> None:
        """A scene gets its trainer at once. A run or a file is only read, so it needs neither its scene nor a lock."""
        self.source, self.kernels = source, Kernels(source.device)
        self.trainer: Trainer | None = None
        self._status = Status()
        if is_run(source.path):
            run = Run.read(source.path)
            self.model, (history, scores) = run.model(self.kernels), history_of(run)
            self._status = Status(record=run.record, folder=source.path, history=history, scores=scores)
        elif source.path.is_file():
            splats = read_ply(source.path)
            self.model = Gaussians.of(self.kernels, Extent.of_cloud(splats.means.numpy()), Settings(), splats)
        else:
            self.begin(source.plan(), report)

    @classmethod
    def of_saved(cls, path: Path, device: str = "auto") -> "Session":
        """A run or a splat file."""
        if not path.is_file():
            Record.read(path)
        return cls(Source(path, device=device))

    def begin(self, plan: Plan, report: Report) -> None:
        self.trainer = Trainer(plan, self.kernels, report)
        self.model = self.trainer.model

    def training(self, report: Report) -> Trainer:
        """The trainer, which a run gets when it is first needed."""
        if not self.record:
            raise UserError("A splat file has no photos to train on.")
        if not self.trainer:
            self.begin(self.source.plan(), report)
        assert self.trainer
        return self.trainer

    @property
    def record(self) -> Record | None:
        return self.trainer.record if self.trainer else self._status.record

    @property
    def background(self) -> tuple[float, float, float]:
        return BACKGROUNDS[self.record.settings.background if self.record else "black"]

    def status(self) -> Status:
        status = self._status
        if trainer := self.trainer:
            status = Status(
                record=trainer.record, folder=trainer.folder.path, history=trainer.history, scores=trainer.scores
            )
        instants = status.record.instants if status.record else ()
        return replace(status, extent=self.model.extent, instants=instants, gaussians=self.model.count)

    def mask(self) -> Mask:
        return Mask(occupied_cells(self.model.extent, self.model.clouds()), self.model.extent)

    def frame(self, request: Request, scale: float = 1.0, mask: Mask | None = None) -> Frame:
        camera = request.camera
        camera = camera.resized(max(round(camera.width * scale), 1), max(round(camera.height * scale), 1))
        picture = self.model.draw(camera, request.time, self.background)
        depth = torch.stack([picture.depth, picture.alpha], -1).cpu().numpy() if request.depth else None
        return Frame(request, picture.pixels(), depth, mask)

    def close(self) -> None:
        if self.trainer:
            self.trainer.close()
