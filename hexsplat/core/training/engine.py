"""The background thread that owns the model: it trains, and between steps draws what a window asks for."""

import traceback
from collections import deque
from collections.abc import Callable, Generator, Iterator
from concurrent.futures import CancelledError, Future
from dataclasses import dataclass, replace
from functools import partial
from math import inf
from threading import Event, Thread
from time import perf_counter
from typing import TYPE_CHECKING, Any

from ..errors import UserError, sentence_of
from .messages import COMPILING, Frame, Notice, Request, Status
from .pacing import Pacer
from .plan import Source

if TYPE_CHECKING:
    from .session import Session
    from .trainer import Trainer

POLL = 0.02  # seconds to wait when only the passing of time can bring work
SAVE_EDITS_AFTER = 5.0  # idle seconds
FOLLOW = 1.0  # seconds between looks at whether another process has saved the run


@dataclass(frozen=True)
class Task:
    label: str
    done: str  # the notice when it has finished
    work: Generator[float, None, None]
    share: float = 0.0


class Engine:
    """Public methods are for other threads and return at once. `deliver` is called on the engine's thread."""

    def __init__(self, source: Source, deliver: Callable[[Frame], None]) -> None:
        self.status = Status(doing="Starting")  # replaced whole, so any thread may read it
        self.notices: deque[Notice] = deque(maxlen=50)
        self.failure: Exception | None = None  # why the first opening, or the last save, failed; the thread has ended
        self._deliver = deliver
        self._commands: deque[Callable[[], object]] = deque()
        self._request: Request | None = None  # a slot: the newest wins
        self._wake = Event()
        self._closing = Event()
        self._cancelled = Event()
        self._tasks: deque[Task] = deque()
        self._thread = Thread(target=self._run, args=(source,), name="engine")
        self._thread.start()

    def request(self, request: Request) -> None:
        self._request = request
        self._wake.set()

    def open(self, source: Source) -> None:
        """Save what is open and replace it. If the source cannot be opened, what is open stays."""
        self._send(partial(self._replace, source))

    def open_beside(self, source: Source | None) -> None:
        """A run or a splat file to compare with, or nothing."""

        def command() -> None:
            if source:
                self._announce(f"Opening {source.path.name}")
                other = replace(source, device=self._session.source.device).saved()
                self._session.beside = self._opened(other, f"{source.path.name}: ")
            else:
                self._session.beside = None
            self._changed("")

        self._send(command)

    def train(self, training: bool) -> None:
        self._send(partial(self._set_training, training))

    def step(self) -> None:
        """Pause, after one more step."""
        self.train(False)
        self._send(self._step)

    def stop_at(self, step: int | None) -> None:
        self._send(partial(setattr, self, "_stop_at", step))

    def act(self, name: str) -> None:
        """One of `Status.actions`."""
        self._send(lambda: self._changed(self._trainer().act(name)))

    def change(self, **settings: Any) -> None:
        self._send(lambda: self._changed(self._trainer().change(**settings)))

    def save(self) -> None:
        def command() -> None:
            if self._session.source.scene or not self._session.record:
                self._trainer()
            self._session.save()
            self.notices.append(Notice(f"The run is saved in {self.status.folder}."))

        self._send(command)

    def edit(self, edit: Callable[["Session"], str]) -> None:
        """It waits for long work, which is to see one model throughout."""

        def work(session: "Session") -> Generator[float, None, None]:
            self._changed(edit(session))
            yield from ()

        self.start("Editing", "", work)

    def start(self, label: str, done: str, work: Callable[["Session"], Generator[float, None, None]]) -> None:
        """Long work, which yields the share done. Training waits for it, so that it sees one model throughout."""
        self._send(lambda: self._tasks.append(Task(label, done, work(self._session))))

    def cancel(self) -> None:
        self._cancelled.set()
        self._send(self._cancel)

    def call[Result](self, function: Callable[["Session"], Result]) -> Future[Result]:
        """Run a function between two steps. If it fails, that is a notice and the future is cancelled."""
        future: Future[Result] = Future()

        def command() -> None:
            try:
                future.set_result(function(self._session))
            finally:
                future.cancel()

        self._send(command)
        return future

    def close(self) -> None:
        """Obey what has been sent, cancel long work, save the run, and wait for the thread to end."""
        self._closing.set()
        self._wake.set()
        self._thread.join()

    def _send(self, command: Callable[[], object]) -> None:
        self._commands.append(command)
        self._wake.set()

    def _run(self, source: Source) -> None:
        try:
            self._begin(self._opened(source))
            try:
                while self._commands or not self._closing.is_set():
                    self._wake.clear()
                    self._guarded_turn()
                self._cancel()
            finally:
                self._session.close()
        except CancelledError:
            self.failure = None if self._closing.is_set() else UserError("Opening was cancelled.")
        except Exception as error:
            self.failure = error

    def _opened(self, source: Source, prefix: str = "") -> "Session":
        from .session import Session  # noqa: PLC0415 - loads PyTorch, while the window is already up

        return Session(source, self._preparing, lambda warning: self.notices.append(Notice(prefix + warning)))

    def _begin(self, session: "Session") -> None:
        from .presenter import Presenter  # noqa: PLC0415

        self._session = session
        self._pacer = Pacer()
        self._presenter = Presenter(self._pacer, self._deliver)
        self._changed_at = inf
        self._stop_at: int | None = None
        self._after_step: Iterator[None] | None = None
        self._training = self._stepped = self._painted = False
        self._set_training(bool(session.trainer))

    def _replace(self, source: Source) -> None:
        self._announce(f"Opening {source.path.name}")
        old = self._session
        old.save()  # before anything is let go, and so that this very run can be opened
        new = self._opened(source)
        self._cancel()
        old.close(save=False)
        self._request = None
        self._begin(new)

    def _guarded_turn(self) -> None:
        status = replace(self._session.status(), training=self._training, stop_at=self._stop_at)
        task = self._tasks[0] if self._tasks else None
        self.status = replace(status, doing=task.label, share=task.share, cancellable=True) if task else status
        try:
            self._turn()
        except CancelledError:
            pass
        except Exception as error:
            if not isinstance(error, UserError | OSError):
                traceback.print_exc()
            self.notices.append(Notice(sentence_of(error), failed=True))

    def _turn(self) -> None:
        """The most urgent piece of work, or a wait for some. Work that fails is not tried again."""
        playing = bool(self._request and self._request.playing)
        stepping = bool(self._after_step or self._training) and self._pacer.may_step(perf_counter(), playing)
        # Playback asks for frames without end, so other work takes every second turn.
        owed = self._painted and playing and (stepping or self._tasks)
        self._painted = False
        if self._commands:
            self._commands.popleft()()
        elif not owed and self._paint():
            self._painted = True
        elif self._tasks:
            task = self._tasks.popleft()
            if (share := next(task.work, None)) is None:
                self._changed(task.done)
            else:
                self._tasks.appendleft(replace(task, share=share))
        elif stepping:
            training = self._training
            after_step = self._after_step
            self._training = False
            self._after_step = None
            if not after_step:
                self._step()
            elif not next(after_step, True):
                self._after_step = after_step
            self._training = training and not self._must_stop()
        elif self._pacer.moving(perf_counter() - POLL):
            self._wake.wait(POLL)
        elif self._session.has_unsaved_edits and perf_counter() - self._changed_at > SAVE_EDITS_AFTER:
            self._changed_at = inf  # if it fails, not again until the next edit
            self._session.save()
        elif self._session.follow():
            self._presenter.outdate()
        else:
            self._wake.wait(FOLLOW)

    def _paint(self) -> bool:
        if not (request := self._request):
            return False
        if not self._presenter.warm:
            self._announce(COMPILING)
        try:
            return self._presenter.paint(self._session.renderer, request, self._training)
        except Exception:
            self._presenter.give_up()
            raise

    def _announce(self, doing: str, share: float | None = None) -> None:
        self.status = replace(self.status, doing=doing, share=share, cancellable=False)

    def _preparing(self, doing: str, share: float) -> None:
        if self._closing.is_set() or self._cancelled.is_set():
            raise CancelledError
        self.status = replace(self.status, doing=doing, share=share, cancellable=True)

    def _trainer(self) -> "Trainer":
        return self._session.training()

    def _set_training(self, training: bool) -> None:
        self._training = training and not self._trainer().finished

    def _must_stop(self) -> bool:
        trainer = self._trainer()
        if trainer.finished:
            self.notices.append(Notice(f"Training has finished. The run is in {trainer.folder.path}."))
        elif self._stop_at is not None and trainer.record.step >= self._stop_at:
            self.notices.append(Notice(f"Paused at step {trainer.record.step:,}."))
            self._stop_at = None
        else:
            return False
        return True

    def _step(self) -> None:
        trainer = self._trainer()
        start = perf_counter()
        if not self._stepped:
            self._announce(COMPILING)
        trainer.step()
        self._pacer.stepped(now := perf_counter(), now - start)
        self._stepped = True
        self._after_step = trainer.score_and_save()
        self._presenter.outdate()

    def _changed(self, notice: str) -> None:
        self._presenter.outdate()
        self._changed_at = perf_counter()
        if notice:
            self.notices.append(Notice(notice))

    def _cancel(self) -> None:
        self._cancelled.clear()
        while self._tasks:
            (task := self._tasks.pop()).work.close()
            self.notices.append(Notice(f"{task.label} was cancelled."))
