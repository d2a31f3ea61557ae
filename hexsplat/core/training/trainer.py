"""Training, one step at a time. The command line and the engine each drive it."""

from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from math import isfinite
from pathlib import Path
from statistics import fmean
from time import perf_counter
from types import TracebackType
from typing import Any, Self

from .. import methods
from ..distributed import ProcessGroupError
from ..errors import UnsavedError, UserError
from ..kernels import Kernels
from ..memory import free_bytes, is_out_of_memory, megabytes_used
from ..methods.rehearsal import compile_kernels
from ..scenes.cache import Budget
from ..scenes.frames import Frames
from ..scenes.scene import skipped_warning
from ..schedule import Clock
from ..settings import BACKGROUNDS, FEWEST_CAP, MOST_GAUSSIANS, text_of
from .history import EVENTS, History
from .messages import COMPILING
from .plan import Plan
from .record import Record
from .runs import Run, RunFolder, save_elsewhere
from .scores import quick_psnr

LOG_EVERY = 20  # steps
WATCHED_VIEWS = 10  # the live PSNR is of at most this many test views
SCORE_EVERY = 0.02  # of the run
MOST_REJECTED = 10  # steps in a row
GROWTH_BYTES = 4000  # for each Gaussian, while a round of densification holds its old and new values and moments


class Trainer:
    """Use it in a `with` block: the run is saved when the block ends, unless by a bug in the middle of a step."""

    def __init__(
        self,
        plan: Plan,
        kernels: Kernels | None = None,
        report: Callable[[str, float], None] = lambda doing, share: None,
        tell: Callable[[str], None] = lambda warning: None,
    ) -> None:
        """`report` hears how the preparation is going, and `tell` whatever goes wrong without stopping the training.

        Each process of the kernels' process group makes the same calls. Only rank 0 has a `folder`, and scores and saves.
        """
        self.kernels = kernels = kernels or Kernels(plan.device)
        self.record = plan.record
        self.scene = plan.scene
        self.history = History()
        self._tell = tell
        self._group = kernels.process_group
        settings = plan.record.settings
        free = free_bytes(kernels.device)
        self._losses: list[float] = []
        self._rejected = 0
        self._warm = False
        self._damaged = set(plan.scene.skipped)
        self._saving: Future[None] | None = None
        self._roster = plan.roster.arrays()
        self._whole = True  # no step has been left half done
        for note in filter(None, (*plan.scene.notes, skipped_warning(plan.scene.skipped))) if self._group.is_main else ():
            tell(note)

        budget = Budget.of(kernels.device, settings, self._group.on_this_machine)
        loading = partial(report, "Loading photos")
        self._frames = Frames(
            plan.scene.train,
            settings.downscale,
            kernels.device,
            loading,
            budget,
            self._group,
            (plan.scene.points, plan.scene.colours),
        )
        if settings.seconds:  # decoding would take from the time that the schedule is fitted into
            self._frames.load()
        if not settings.max_gaussians:
            sharing = self._group.on_this_machine if kernels.device.type == "cpu" else 1
            space = free / sharing - self._frames.cache.pixels.nbytes
            self.record = self.record.continued(
                max_gaussians=min(max(int(space / GROWTH_BYTES), FEWEST_CAP), MOST_GAUSSIANS)
            )
        with ExitStack() as held:
            held.callback(self._frames.close)
            if self._group.is_main:
                self._open_run(plan, report, held)
            if self._group.size > 1:
                run = Run.broadcast(self._group, self._run)
                self.record = run.record
                self.model = run.model(kernels)
            self._frames.loader.fill()
            if kernels.device.type == "cuda":
                report(COMPILING, 0)
                compile_kernels(self.record.extent, self.record.settings, self._frames)
            self._held = held.pop_all()

    def _open_run(self, plan: Plan, report: Callable[[str, float], None], held: ExitStack) -> None:
        """Make or restore the model, and take the run's folder."""
        kernels = self.kernels
        settings = self.record.settings
        pool = plan.scene.test or plan.scene.train
        self._watched = Frames(pool[:: -(-len(pool) // WATCHED_VIEWS)], settings.downscale, kernels.device)
        self._watched.readable()
        if not plan.source:
            self.model, self.scene = methods.start(kernels, self.record.extent, settings, plan.scene, self._frames, report)
            self.record = replace(self.record, extent=self.model.extent)
        self.folder = (
            RunFolder(plan.out, fresh=plan.out != plan.source) if plan.out else RunFolder.new(Path(self.record.scene))
        )
        held.callback(self.folder.close)
        if plan.source:
            self._restore(plan.source)
            self._note("continue")
        self.record = replace(self.record, gaussians=self.model.count)
        self._scored = self.record.clock.periods(SCORE_EVERY) if self.history.scores else -1
        self.save()  # a folder that cannot be written should fail now, not after an hour

    def _restore(self, folder: Path) -> None:
        """The saved model and history, under the present settings."""
        run = Run.read(folder)
        if run.warning:
            self._tell(run.warning)
        self.record = replace(
            self.record, step=run.record.step, train_seconds=run.record.train_seconds, gaussians=run.record.gaussians
        )
        self.model = replace(run, record=self.record).model(self.kernels)
        self.history = run.history()
        self._rewind_from(run.record)

    def _rewind_from(self, before: Record) -> None:
        if self.record.clock.progress < before.clock.progress:
            self.model.rewind(self._frames, self.record.clock)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type[BaseException] | None, error: BaseException | None, trace: TracebackType | None) -> None:
        usable = self._whole or isinstance(error, UserError | KeyboardInterrupt)
        self.close(save=usable and not isinstance(error, ProcessGroupError))

    def close(self, save: bool = True) -> None:
        """If the run's folder fails, it is saved elsewhere and the error says where. Failing that it stays open."""
        try:
            if save:
                self.save()
        except UserError as error:
            if not (elsewhere := save_elsewhere(self._run())):
                raise UnsavedError(str(error), self.close) from None
            self._held.close()
            raise UserError(f"{str(error).rstrip('.')}, so it is saved in {elsewhere}.") from None
        self._held.close()

    @property
    def finished(self) -> bool:
        return self.record.clock.progress >= 1

    def summary(self) -> str:
        record = self.record
        scores = self.history.scores
        count = f", {record.gaussians:,} Gaussians" if record.gaussians else ""
        score = f", {scores[-1][1]:.2f} dB on {'test' if record.has_test else 'training'} views" if scores else ""
        return f"step {record.step:,}, {record.train_seconds:.0f} s{count}{score}"

    def step(self) -> None:
        start = perf_counter()
        clock = self.record.clock
        self._whole = False
        loss = self._advance(clock)
        self._whole = True
        # The first step of a process compiles or loads the kernels, which is not training.
        seconds = self.record.train_seconds + self._group.most(perf_counter() - start if self._warm else 0)
        self.record = replace(self.record, step=clock.step + 1, train_seconds=seconds, gaussians=self.model.count)
        self._warm = True
        self._rejected = 0 if isfinite(loss) else self._rejected + 1
        if self._rejected == MOST_REJECTED:
            self._rejected = 0
            if self._group.is_main:
                self._await_save()
                self._restore(self.folder.path)
            raise UserError(
                f"The loss is no longer a number, so training has paused at its last save, step {self.record.step:,}."
            )
        self._losses += [loss] * isfinite(loss)
        if self._losses and (self.record.step % LOG_EVERY == 0 or self.finished):
            self.history.training.append(
                [self.record.step, seconds, fmean(self._losses), self.model.workload, megabytes_used(self.kernels.device)]
            )
            self._losses.clear()

    def _advance(self, clock: Clock) -> float:
        count = self.model.count
        settings = self.record.settings
        if (
            clock.step % LOG_EVERY == 0
            and count < settings.cap
            and self._group.most(free_bytes(self.kernels.device) < GROWTH_BYTES * count)
        ):
            self.record = self.record.continued(max_gaussians=count)
            self.model.cap(count)  # `change` would copy the model
            self._tell(f"Memory is running short, so the Gaussians are capped at {count:,}.")
        try:
            for name in self.model.maintain(self._frames, clock):
                if name != "densify":  # dozens of rounds would bury the other events
                    self._note(name)
            return self.model.step(self._frames, clock)
        except Exception as error:
            if not is_out_of_memory(error):
                raise
        self.kernels.buffers.clear()
        self._whole = True
        raise UserError(
            "Memory ran out, so training has paused; the run can be continued with a lower --max-gaussians or --rays."
        )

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
        before = self.record
        record = self.record.continued(**chosen)
        self.model = Run(record, self.model.state()).model(self.kernels)
        self.record = record
        self._rewind_from(before)
        self._note("change settings")
        return f"Set {', '.join(f'{name} to {text_of(value)}'.replace('_', ' ') for name, value in chosen.items())}."

    def _note(self, event: str) -> None:
        self.history.events.append([self.record.step, EVENTS.index(event)])

    def score_and_save(self) -> Iterator[None]:
        """Scoring and saving, if they are due. Yields between pieces of the work."""
        found = {*self._frames.damaged.copy().values(), *(self._watched.damaged.values() if self._group.is_main else ())}
        if fresh := found - self._damaged:
            self._damaged |= fresh
            self._tell(skipped_warning(fresh))
        if not self._group.is_main:
            return
        if (period := self.record.clock.periods(SCORE_EVERY)) != self._scored:
            self._scored = period
            scores = []
            background = BACKGROUNDS[self.record.settings.background]
            for index in self._watched.readable():
                scores.append(quick_psnr(self.kernels, self.model, self._watched, index, background))
                yield
            if scores := [score for score in scores if score is not None]:
                self.history.scores.append([self.record.step, fmean(scores)])
        due = perf_counter() - self._saved_at > self.record.settings.save_every and not self._rejected
        if self.finished or due:
            self._await_save()
            try:
                self._saving = self._start_save()
            except UserError as error:
                self._tell(str(error))
        if self.finished or (self._saving and self._saving.done()):
            self._await_save()

    def train(self, until: Callable[[], bool] = lambda: False) -> None:
        """Step until the run is finished or `until`, asked before each step, says to stop."""
        while not self.finished and not self._group.most(bool(until())):
            self.step()
            for _ in self.score_and_save():
                pass

    def _start_save(self) -> Future[None]:
        self._saved_at = perf_counter()
        return self.folder.save(self._run())

    def _run(self) -> Run:
        """A copy. If there is no memory for one, the working memory makes way."""
        for _ in range(2):
            try:
                return Run.of(self.record, self.model, self.history, self._roster)
            except Exception as error:
                if not is_out_of_memory(error):
                    raise
            self.kernels.buffers.clear()
        raise UnsavedError("There is too little free memory to save the run.", self.close)

    def _await_save(self) -> None:
        """A timed save that failed is told and tried again later: the disk may have space by then."""
        saving = self._saving
        self._saving = None
        if saving and (error := saving.exception()):
            self._tell(str(error))

    def save(self) -> None:
        if self._group.is_main:
            self._await_save()
            self._start_save().result()
