"""Handing freed memory back to the system.

Frames of every size come and go on several threads, and glibc keeps what they leave between the blocks still in use:
hundreds of megabytes after some resizing and exporting. Other C libraries give it back themselves.
"""

import ctypes
import platform
from time import perf_counter

TRIM_EVERY = 5.0  # seconds


class Heap:
    def __init__(self) -> None:
        self._glibc = ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None
        self._trimmed_at = perf_counter()

    def tidy(self) -> None:
        if self._glibc and perf_counter() - self._trimmed_at > TRIM_EVERY:
            self._glibc.malloc_trim(0)
            self._trimmed_at = perf_counter()
