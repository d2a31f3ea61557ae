"""Writing a file or a folder so that it is there whole or not at all."""

import os
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from time import sleep
from typing import BinaryIO

from ..errors import UserError

PATIENCE = (0.05, 0.2, 0.5, 1, 2, 4)  # seconds


def move_over(source: Path, target: Path) -> None:
    """Windows refuses while another process, such as a window that follows the run or a virus scanner, has either open."""
    for wait in PATIENCE if sys.platform == "win32" else ():
        with suppress(PermissionError):
            source.replace(target)
            return
        sleep(wait)
    source.replace(target)


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f"{path.name}.partial")
    try:
        with partial.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        move_over(partial, path)
    finally:
        partial.unlink(missing_ok=True)


def in_the_way(out: Path, numbered: str) -> list[Path]:
    """The files that writing to `out` would replace: itself, or in a folder those that match a pattern."""
    return sorted(out.glob(numbered)) if out.is_dir() else [out] if out.is_file() and out.stat().st_size else []


def make_way(out: Path, numbered: str, overwrite: bool) -> None:
    """Old numbered files are removed, or a shorter sequence would run on into them."""
    found = in_the_way(out, numbered)
    if found and not overwrite:
        raise UserError(f"{found[0]} already exists; choose another --out, or add --overwrite.")
    if out.is_dir():
        for file in (*found, *out.glob(f"{numbered}.partial")):
            file.unlink()


@contextmanager
def scratch_folder(parent: Path, prefix: str) -> Iterator[Path]:
    """A temporary folder. Those of the same prefix that killed processes have left there are removed first."""
    from filelock import FileLock, Timeout  # noqa: PLC0415 - slow to import

    for stale in parent.glob(f"{prefix}*/"):
        with suppress(Timeout, OSError):
            with FileLock(stale / "lock", timeout=0):
                pass
            shutil.rmtree(stale)
    with TemporaryDirectory(dir=parent, prefix=prefix) as folder, FileLock(Path(folder, "lock")):
        yield Path(folder)
