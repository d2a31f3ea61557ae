"""Saving the run when the window's own loop cannot: it stops while the window is minimised, and dies with the X server."""

import ctypes
import os
import signal
import socket
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from threading import Event, Lock, Thread

PATIENCE = 1.5  # seconds for the loop to notice a signal by itself
IO_ERROR_HANDLER = ctypes.CFUNCTYPE(None, ctypes.c_void_p)


@contextmanager
def lifeline(conclude: Callable[[str], int]) -> Iterator[None]:
    """If need be, call `conclude` on whichever thread can, with the trouble if any, and exit with what it returns."""
    ended = Event()
    leaving = Lock()

    def leave(trouble: str = "") -> None:
        with leaving:
            if not ended.is_set():
                status = conclude(trouble)
                with suppress(OSError):
                    sys.stdout.flush()
                os._exit(status)

    def watch() -> None:
        if listener.recv(1) and not ended.wait(PATIENCE):
            leave()

    listener, ringer = socket.socketpair()
    ringer.setblocking(False)
    before = signal.set_wakeup_fd(ringer.fileno())  # Python's handlers wait for the main thread, but this does not
    Thread(target=watch, name="lifeline", daemon=True).start()
    try:
        with _on_losing_x(lambda: leave("The display was lost.")):
            yield
    finally:
        with leaving:
            ended.set()
        signal.set_wakeup_fd(before)
        ringer.close()
        listener.close()


@contextmanager
def _on_losing_x(leave: Callable[[], None]) -> Iterator[None]:
    """Xlib ends the process when its handler returns."""
    if sys.platform != "linux":
        yield
        return
    install = ctypes.CDLL("libX11.so.6").XSetIOErrorHandler
    install.argtypes = [ctypes.c_void_p]
    install.restype = ctypes.c_void_p
    handler = IO_ERROR_HANDLER(lambda display: leave())
    before = install(handler)
    try:
        yield
    finally:
        install(before)
