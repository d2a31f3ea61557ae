"""Training, one step at a time. No threads: the command line and the engine each drive it."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from statistics import fmean
from time import perf_counter
from types import TracebackType
from typing import Self

import numpy as np
import torch

from ..kernels import Kernels
from ..methods import first_state
from ..scenes.frames import Frames
from ..scenes.scene import skipped_warning
from ..settings import BACKGROUNDS
from .plan import Plan
from .runs import Run, RunFolder
from .scores import score_views

LOG_EVERY = 20  # steps; reading the loss makes a GPU wait
WATCHED_VIEWS = 10  # the live PSNR is of at most this many test views
SCORE_EVERY = 0.02  # of the run


def history_of(run: Run) -> tuple[list[list[float]], list[list[float]]]:
    """Rows of step, seconds, loss and Gaussians; rows of step and PSNR."""
    training, scores = (run.tensors.get(f"history.{name}", torch.empty(0)).tolist() for name in ("training", "scores"))
    return training, scores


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
        self._times = np.array([view.time for view in self._frames.views])
        self._random_background = settings.random_background and self._frames.has_transparency()

        if plan.source:
            run = Run.read(plan.source)
            self.record = replace(run.record, settings=settings)
        else:
            run = Run(self.record, first_state(scene, self._frames, self.record.extent, settings))
        self.model = replace(run, record=self.record).model(kernels)
        self.record = replace(self.record, gaussians=self.model.count)
        self.history, self.scores = history_of(run)
        self._errors: list[torch.Tensor] = []
        self._scored = self.record.clock.periods(SCORE_EVERY) if self.scores else -1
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
        score = f", {self.scores[-1][1]:.2f} dB on {'test' if record.has_test else 'training'} views" if self.scores else ""
        return f"step {record.step:,}, {record.train_seconds:.0f} s, {record.gaussians:,} Gaussians{score}"

    def step(self) -> None:
        start, clock, settings = perf_counter(), self.record.clock, self.record.settings
        self.model.maintain(clock)
        index = self.model.choose_view(self._times, clock)
        factor = 4 if clock.progress < settings.quarter_size_until else 2 if clock.progress < settings.half_size_until else 1
        camera, photo = self._frames.shot(index, factor)
        background = BACKGROUNDS[settings.background]
        if self._random_background:
            background = tuple(clock.random("background").random(3).tolist())
        self._errors.append(self.model.learn(camera, self._times[index], photo, background, clock))

        # The first step of a process compiles or loads the kernels, which is not training.
        seconds = self.record.train_seconds + (perf_counter() - start if self._warm else 0)
        self._warm = True
        self.record = replace(self.record, step=clock.step + 1, train_seconds=seconds, gaussians=self.model.count)
        if self.record.step % LOG_EVERY == 0 or self.finished:
            absolute, unlike, _ = torch.stack(self._errors).mean(0).tolist()
            loss = (1 - settings.ssim_weight) * absolute + settings.ssim_weight * unlike
            self.history.append([self.record.step, seconds, loss, self.model.count])
            self._errors.clear()

    def densify(self) -> None:
        self.model.densify(self.record.clock)
        self.record = replace(self.record, gaussians=self.model.count)

    def chores(self) -> Iterator[None]:
        """Scoring and saving, if they are due. Yields between pieces of the work."""
        if (period := self.record.clock.periods(SCORE_EVERY)) > self._scored:
            self._scored, scores = period, []
            background = BACKGROUNDS[self.record.settings.background]
            for score, _ in score_views(self.kernels, self.model, self._watched, background):
                scores.append(score)
                yield
            self.scores.append([self.record.step, fmean(scores)])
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
        history = {
            "history.training": torch.tensor(self.history, dtype=torch.float64).reshape(-1, 4),
            "history.scores": torch.tensor(self.scores, dtype=torch.float64).reshape(-1, 2),
        }
        self.folder.save(Run(self.record, self.model.state() | history))
