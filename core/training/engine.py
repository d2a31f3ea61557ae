"""The background thread that owns the model: it trains, and between steps draws what a window asks for."""

import traceback
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError, Future
from dataclasses import replace
from functools import partial
from threading import Event, Thread
from time import perf_counter
from typing import TYPE_CHECKING, TypeVar

from ..errors import UserError, sentence_of
from .messages import Frame, Mask, Notice, Request, Status
from .pacing import Pacer
from .plan import Source

if TYPE_CHECKING:
    from .session import Session
    from .trainer import Trainer

Result = TypeVar("Result")
POLL = 0.02  # seconds to wait when only the passing of time can bring work
COMPILING = "Preparing kernels (the first launch compiles them)"


class Engine:
    """Public methods are for other threads and return at once. `deliver` is called on the engine's thread."""

    def __init__(self, source: Source, deliver: Callable[[Frame], None]) -> None:
        self.status = Status(doing="Starting")  # replaced whole, so any thread may read it
        self.notices: deque[Notice] = deque(maxlen=50)
        self.failure: Exception | None = None  # why opening, or the last save, failed; the thread has then ended
        self._deliver = deliver
        self._commands: deque[Callable[[], object]] = deque()
        self._request: Request | None = None  # a slot: the newest wins
        self._wake, self._closing = Event(), Event()

        self._pacer = Pacer()
        self._answered: Request | None = None
        self._sharp = self._current = self._training = self._drawn = self._stepped = False
        self._mask: Mask | None = None
        self._mask_current = False
        self._chores: Iterator[None] | None = None
        self._thread = Thread(target=self._run, args=(source,), name="engine")
        self._thread.start()

    def request(self, request: Request) -> None:
        self._request = request
        self._wake.set()

    def train(self, training: bool) -> None:
        self._send(partial(self._set_training, training))

    def step(self) -> None:
        """Pause, after one more step."""
        self._send(partial(self._set_training, False))
        self._send(self._step)

    def densify(self) -> None:
        self._send(self._densify)

    def picture(self, request: Request) -> Future[Frame]:
        """A sharp frame that no newer request replaces."""
        return self.call(lambda session: session.frame(request, mask=session.mask() if request.mask else None))

    def call(self, function: Callable[["Session"], Result]) -> Future[Result]:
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
        """Obey what has been sent, save the run, and wait for the thread to end."""
        self._closing.set()
        self._wake.set()
        self._thread.join()

    def _send(self, command: Callable[[], object]) -> None:
        self._commands.append(command)
        self._wake.set()

    def _run(self, source: Source) -> None:
        try:
            from .session import Session  # noqa: PLC0415 - loads PyTorch, while the window is already up

            self._session = Session(source, self._loading)
            try:
                self._set_training(bool(self._session.trainer))
                self._serve()
            finally:
                self._session.close()
        except CancelledError:
            pass
        except Exception as error:
            self.failure = error

    def _serve(self) -> None:
        while self._commands or not self._closing.is_set():
            self._wake.clear()
            try:
                self.status = replace(self._session.status(), training=self._training)
                self._turn()
            except Exception as error:
                if not isinstance(error, UserError | OSError | CancelledError):
                    traceback.print_exc()
                self.notices.append(Notice(sentence_of(error), failed=True))
                self._training, self._chores, self._sharp, self._current = False, None, True, True

    def _turn(self) -> None:
        """The most urgent piece of work, or a wait for some."""
        now, pacer, request = perf_counter(), self._pacer, self._request
        if self._commands:
            self._commands.popleft()()
        elif request and request is not self._answered:
            pacer.requested(now)
            self._draw(request, pacer.scale if self._drawn else 1.0)
        elif request and not pacer.moving(now) and (not self._sharp or self._refresh_due(now)):
            self._draw(request, 1.0)
        elif (self._chores or self._training) and pacer.may_step(now, bool(request and request.playing)):
            if not self._chores:
                self._step()
            elif next(self._chores, True):
                self._chores = None
        else:
            self._wake.wait(POLL if pacer.moving(now) else None)

    def _refresh_due(self, now: float) -> bool:
        return not self._current and (not self._training or self._pacer.refresh_due(now))

    def _announce(self, doing: str, share: float | None = None) -> None:
        self.status = replace(self.status, doing=doing, share=share)

    def _loading(self, share: float) -> None:
        if self._closing.is_set():
            raise CancelledError
        self._announce("Loading photos", share)

    def _trainer(self) -> "Trainer":
        return self._session.training(self._loading)

    def _set_training(self, training: bool) -> None:
        self._training = training and not self._trainer().finished
        if self._training and not self._stepped and (warning := self._trainer().warning):
            self.notices.append(Notice(warning))

    def _draw(self, request: Request, scale: float) -> None:
        start, refreshing, self._answered = perf_counter(), request is self._answered, request
        if not self._drawn:
            self._announce(COMPILING)
        if request.mask and not self._mask_current and (refreshing or not self._mask or not self._training):
            self._mask, self._mask_current = self._session.mask(), True
        masked = perf_counter()
        self._deliver(self._session.frame(request, scale, self._mask if request.mask else None))
        now = perf_counter()
        if self._drawn:
            self._pacer.drew(now, now - masked, scale)
            self._pacer.spent(now, now - start)
        self._drawn, self._sharp, self._current = True, scale == 1, self._mask_current or not request.mask

    def _step(self) -> None:
        trainer, start = self._trainer(), perf_counter()
        if not self._stepped:
            self._announce(COMPILING)
        trainer.step()
        self._pacer.stepped(now := perf_counter(), now - start)
        self._stepped, self._current, self._mask_current = True, False, False
        self._chores = trainer.chores()
        if self._training and trainer.finished:
            self._training = False
            self.notices.append(Notice(f"Training has finished. The run is in {trainer.folder.path}."))

    def _densify(self) -> None:
        trainer, before = self._trainer(), self._session.model.count
        trainer.densify()
        self._current = self._mask_current = False
        self.notices.append(Notice(f"Densified from {before:,} to {trainer.model.count:,} Gaussians."))
