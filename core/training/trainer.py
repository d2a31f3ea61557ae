"""Training, one step at a time. No threads: the command line and the engine each drive it."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from statistics import fmean
from time import perf_counter
from types import TracebackType
from typing import Any, Self

import torch

from .. import methods
from ..errors import UserError
from ..kernels import Kernels
from ..scenes.frames import Frames
from ..scenes.scene import skipped_warning
from ..settings import BACKGROUNDS, text_of
from .history import EVENTS, History
from .plan import Plan
from .runs import Run, RunFolder
from .scores import quick_psnr

LOG_EVERY = 20  # steps; reading the loss makes a GPU wait
WATCHED_VIEWS = 10  # the live PSNR is of at most this many test views
SCORE_EVERY = 0.02  # of the run


class Trainer:
    """Use it in a `with` block: the run is saved when the block ends, unless by an error."""

    def __init__(
        self, plan: Plan, kernels: Kernels | None = None, report: Callable[[float], None] = lambda share: None
    ) -> None:
        """`report` hears what share of the photos has been loaded."""
        self.kernels = kernels = kernels or Kernels()
        self.record, scene, settings = plan.record, plan.scene, plan.record.settings
        pool = scene.test or scene.train
        watched = pool[:: -(-len(pool) // WATCHED_VIEWS)]
        total = len(scene.train) + len(watched)
        self._frames = Frames(scene.train, settings.downscale, kernels.device, lambda done: report(done / total))
        self._watched = Frames(watched, settings.downscale, kernels.device)
        self.warning = skipped_warning([*scene.skipped, *self._frames.damaged, *self._watched.damaged])

        self.scene, self.history = scene, History()
        if plan.source:
            run = Run.read(plan.source)
            self.record, self.history = replace(run.record, settings=settings, origin=self.record.origin), run.history()
            self.model = replace(run, record=self.record).model(kernels)
            self._note("continue")
        else:
            self.model = methods.start(kernels, self.record.extent, settings, scene, self._frames)
        self.record = replace(self.record, gaussians=self.model.count)
        self._losses: list[torch.Tensor] = []
        self._scored = self.record.clock.periods(SCORE_EVERY) if self.history.scores else -1
        self._warm = False

        if plan.out:
            self.folder = RunFolder(plan.out, fresh=plan.out != plan.source)
        else:
            self.folder = RunFolder.new(Path(self.record.scene))
        self.save()  # a folder that cannot be written should fail now, not after an hour

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type[BaseException] | None, error: BaseException | None, trace: TracebackType | None) -> None:
        self.close(save=kind is None)

    def close(self, save: bool = True) -> None:
        try:
            if save:
                self.save()
        finally:
            self.folder.close()

    @property
    def finished(self) -> bool:
        return self.record.clock.progress >= 1

    def summary(self) -> str:
        record = self.record
        count = f", {record.gaussians:,} Gaussians" if record.gaussians else ""
        score = (
            f", {self.history.scores[-1][1]:.2f} dB on {'test' if record.has_test else 'training'} views"
            if self.history.scores
            else ""
        )
        return f"step {record.step:,}, {record.train_seconds:.0f} s{count}{score}"

    def step(self) -> None:
        start, clock = perf_counter(), self.record.clock
        for name in self.model.maintain(clock):
            if name != "densify":  # dozens of rounds would bury the other events
                self._note(name)
        self._losses.append(self.model.learn(self._frames, clock))

        # The first step of a process compiles or loads the kernels, which is not training.
        seconds = self.record.train_seconds + (perf_counter() - start if self._warm else 0)
        self._warm = True
        self.record = replace(self.record, step=clock.step + 1, train_seconds=seconds, gaussians=self.model.count)
        if self.record.step % LOG_EVERY == 0 or self.finished:
            loss = torch.stack(self._losses).mean().item()
            self.history.training.append([self.record.step, seconds, loss, self.model.gauge, self.kernels.megabytes()])
            self._losses.clear()

    def act(self, name: str) -> str:
        """One of the model's `actions`."""
        if name not in self.model.actions():
            raise UserError(f"The {self.record.settings.method} method cannot {name}.")
        done = self.model.actions()[name](self.record.clock)
        self.record = replace(self.record, gaussians=self.model.count)
        self._note(name)
        return done

    def change(self, **chosen: Any) -> str:
        """Go on with other settings."""
        record = self.record.continued(**chosen)
        self.model, self.record = Run(record, self.model.state()).model(self.kernels), record
        self._note("change settings")
        return f"Set {', '.join(f'{name} to {text_of(value)}'.replace('_', ' ') for name, value in chosen.items())}."

    def _note(self, event: str) -> None:
        self.history.events.append([self.record.step, EVENTS.index(event)])

    def chores(self) -> Iterator[None]:
        """Scoring and saving, if they are due. Yields between pieces of the work."""
        if (period := self.record.clock.periods(SCORE_EVERY)) != self._scored:
            self._scored, scores = period, []
            background = BACKGROUNDS[self.record.settings.background]
            for index in range(len(self._watched)):
                scores.append(quick_psnr(self.kernels, self.model, self._watched, index, background))
                yield
            self.history.scores.append([self.record.step, fmean(scores)])
        if self.finished or perf_counter() - self._saved_at > self.record.settings.save_every:
            self.save()

    def train(self, until: Callable[[], bool] = lambda: False) -> None:
        """Step until the run is finished or `until`, asked before each step, says to stop."""
        while not self.finished and not until():
            self.step()
            for _ in self.chores():
                pass

    def save(self) -> None:
        self._saved_at = perf_counter()
        self.folder.save(Run.of(self.record, self.model, self.history))
