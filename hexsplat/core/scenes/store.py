"""Decoded photos on disk, for captures that do not fit in memory: a file of raw RGBA for each.

A file is named by a hash of all that its pixels depend on, and appears whole or not at all. So there is no index to
keep in step, any number of processes can share the folder, and any file can be deleted at any time.
"""

import hashlib
import os
import shutil
import tempfile
from collections.abc import Collection
from contextlib import suppress
from functools import cached_property, lru_cache
from pathlib import Path

from ..errors import UserError, sentence_of
from ..formats.photos import Pixels
from .scene import View

EDITION = 2  # raise it when a file would hold other bytes
SPARED = 2 * 10**9  # bytes of the disk that are left free


class Store:
    def __init__(self) -> None:
        self._stamp = lru_cache(None)(_stamp)

    @cached_property
    def folder(self) -> Path:
        from platformdirs import user_cache_path  # noqa: PLC0415 - a capture that fits in memory trains without it

        return user_cache_path("hexsplat", appauthor=False) / "frames"

    def file_of(self, view: View, downscale: int) -> Path:
        files = (self._stamp(view.path), view.frame, self._stamp(view.mask))
        sources = (EDITION, *files, view.size, view.lens, view.turned, view.alpha_masks, downscale)
        return self.folder / f"{hashlib.sha256(repr(sources).encode()).hexdigest()[:32]}.rgba"

    def contents(self) -> dict[Path, int]:
        """Bytes of each file, the longest unused first. That includes what an interrupted write left."""
        found = []
        for file in self.folder.glob("*.rgba"):
            with suppress(FileNotFoundError):
                found.append((file.stat(), file))
        return {file: status.st_size for status, file in sorted(found, key=lambda each: each[0].st_mtime_ns)}

    def free_up(self, wanted: Collection[Path], size: int, limit: int) -> int:
        """Delete other files until the wanted ones, `size` bytes in all, will fit.

        Returns the most bytes that could be made to. If that is less than `size`, nothing has been deleted.
        """
        self.folder.mkdir(0o700, parents=True, exist_ok=True)
        others = self.contents()
        space = max(min(limit, sum(others.values()) + shutil.disk_usage(self.folder).free - SPARED), 0)
        for file in wanted:
            if others.pop(file, None) is not None:
                with suppress(FileNotFoundError):
                    os.utime(file)
        excess = size + sum(others.values()) - space
        for file, length in others.items():
            if excess <= 0 or size > space:
                break
            excess -= length * _deleted(file)
        return space

    def write(self, file: Path, pixels: Pixels) -> None:
        try:
            self.folder.mkdir(0o700, parents=True, exist_ok=True)
            with tempfile.NamedTemporaryFile(suffix=".rgba", dir=self.folder, delete=False) as partial:
                partial.write(pixels.data)
                partial.flush()
                os.fsync(partial.fileno())
            with suppress(FileNotFoundError, PermissionError):  # the store was cleared, or another has mapped the same bytes
                Path(partial.name).replace(file)
            _deleted(Path(partial.name))
        except OSError as error:
            raise UserError(f"Photos cannot be stored in {self.folder} ({sentence_of(error).rstrip('.')}).") from None

    def clear(self) -> None:
        for file in self.contents():
            _deleted(file)


def _deleted(file: Path) -> bool:
    """Windows keeps a file that a process has mapped."""
    with suppress(PermissionError):
        file.unlink(missing_ok=True)
        return True
    return False


def _stamp(path: Path | None) -> tuple[str, int, int] | None:
    return (str(path.resolve()), (status := path.stat()).st_size, status.st_mtime_ns) if path else None
