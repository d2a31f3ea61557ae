"""The thread between the engine and the screen, which puts overlays on frames."""

from collections import deque
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING

from hexsplat.core.errors import UserError, sentence_of
from hexsplat.core.training.messages import Frame, Notice

if TYPE_CHECKING:
    from .overlays import Overlays


class Compositor:
    """No OpenGL context may ever be current on the main thread, where Dear PyGui has its own."""

    def __init__(self) -> None:
        self.finished: deque[Frame] = deque(maxlen=1)
        self.notices: deque[Notice] = deque(maxlen=50)
        self._waiting: deque[Frame] = deque(maxlen=1)
        self._thread = ThreadPoolExecutor(1, "compositor")

    def offer(self, frame: Frame) -> None:
        """For the screen: a newer frame replaces one that is still waiting."""
        self._waiting.append(frame)
        self.run(self._finish_newest)

    def run(self, work: Callable[[], str | None]) -> None:
        """On the compositor's thread. What `work` returns or raises is a notice."""

        def guarded() -> None:
            try:
                if text := work():
                    self.notices.append(Notice(text))
            except Exception as error:
                self.notices.append(Notice(sentence_of(error), failed=True))

        self._thread.submit(guarded)

    @cached_property
    def _overlays(self) -> "Overlays":
        try:
            from .overlays import Overlays  # noqa: PLC0415 - moderngl is not built for every platform

            return Overlays()
        except Exception as error:
            raise UserError(f"Overlays need moderngl and OpenGL 3.3, which could not be started ({error}).") from None

    def compose(self, frame: Frame) -> Frame:
        return frame if frame.depth is None else replace(frame, pixels=self._overlays.draw(frame))

    def _finish_newest(self) -> None:
        with suppress(IndexError):
            frame = self._waiting.pop()
            try:
                frame = self.compose(frame)
            finally:
                self.finished.append(frame)

    def close(self) -> None:
        self.run(lambda: self._overlays.release() if "_overlays" in vars(self) else None)
        self._thread.shutdown()
