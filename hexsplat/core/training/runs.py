"""Runs on disk. docs/runs.md specifies them."""

import json
import os
import shutil
import zlib
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cache
from itertools import count
from pathlib import Path
from tempfile import mkdtemp
from typing import Any, Self

import numpy as np
import torch
from filelock import FileLock, Timeout
from safetensors import SafetensorError
from safetensors.torch import load, save, save_file
from torch import Tensor

from ..distributed import ProcessGroup
from ..errors import UserError
from ..formats.atomic import move_over
from ..kernels import Kernels
from ..methods import Method, restore
from .history import History
from .migrations import migrated_tensors
from .record import PREVIOUS_FILE, RUN_FILE, Record, already_a_run, is_run, read_newest
from .roster import Roster


def _checksum(record: str, tensors: dict[str, Tensor]) -> str:
    total = zlib.crc32(record.encode())
    for name in sorted(tensors):
        total = zlib.crc32(tensors[name].numpy().ravel().data, zlib.crc32(name.encode(), total))
    return f"{total:08x}"


@dataclass(frozen=True)
class Run:
    record: Record
    tensors: dict[str, Tensor]
    warning: str = ""  # says so if the newest checkpoint was damaged, and this is the one before

    @classmethod
    def read(cls, folder: Path | str) -> "Run":
        def checked(opened: Any, record: Record) -> Run:
            # Copied, so that each is aligned for the kernels.
            tensors = {name: torch.tensor(opened.get_tensor(name)) for name in opened.keys()}  # noqa: SIM118
            if _checksum(opened.metadata()["record"], tensors) != opened.metadata()["checksum"]:
                raise ValueError("its checksum is wrong")
            return cls(record, migrated_tensors(int(opened.metadata()["version"]), tensors))

        run, warning = read_newest(Path(folder), checked)
        return replace(run, warning=warning)

    @classmethod
    def of(cls, record: Record, model: Method, history: History, roster: dict[str, np.ndarray]) -> Self:
        """`roster` is its `arrays`."""
        arrays = roster | {f"history.{name}": np.array(rows, float) for name, rows in vars(history).items()}
        return cls(record, model.state() | {name: torch.from_numpy(array) for name, array in arrays.items()})

    @classmethod
    def broadcast(cls, process_group: ProcessGroup, make: Callable[[], "Run"]) -> Self:
        """What `make`, which only rank 0 calls, gives there."""
        made = cache(make)
        metadata = json.loads(process_group.broadcast(lambda: json.dumps(made().record.metadata()).encode()))
        tensors = load(process_group.broadcast(lambda: save(made().on_host())))
        return cls(Record.of_metadata(metadata, Path("rank 0's run")), {k: v.clone() for k, v in tensors.items()})

    def on_host(self) -> dict[str, Tensor]:
        return {name: tensor.cpu().contiguous() for name, tensor in self.tensors.items()}

    def history(self) -> History:
        return History(*(self.tensors[f"history.{name}"].tolist() for name in vars(History())))

    def roster(self) -> Roster:
        return Roster.of_arrays(self.tensors, lambda name: self.tensors[name].numpy())

    def model(self, kernels: Kernels) -> Method:
        try:
            return restore(kernels, self.record.extent, self.record.settings, self.tensors)
        except (KeyError, ValueError) as error:
            raise UserError(f"This run's tensors do not fit its settings ({error}).") from None


class RunFolder:
    """The right to write one run, held until `close` or the end of the process."""

    def __init__(self, path: Path, fresh: bool) -> None:
        self.path = path
        self._lock = FileLock(path / "run.lock", timeout=0, thread_local=False)
        self._writer = ThreadPoolExecutor(1, "saver")
        try:
            path.mkdir(parents=True, exist_ok=True)
            self._lock.acquire()
        except Timeout:
            raise UserError(f"{path} is being trained by another process.") from None
        if fresh and is_run(path):
            self.close()
            raise already_a_run(path)
        for pattern in (".tmp??????", f"{RUN_FILE}.partial", "screenshots/*.png.partial"):  # of a process that was killed
            for leftover in path.glob(pattern):
                leftover.unlink()

    @classmethod
    def new(cls, scene: Path) -> Self:
        return cls(new_folder(scene), fresh=True)

    def save(self, run: Run) -> Future[None]:
        """On another thread. The tensors must not change meanwhile."""
        return self._writer.submit(self._write, run)

    def _write(self, run: Run) -> None:
        tensors = run.on_host()
        metadata = run.record.metadata()
        file = self.path / RUN_FILE
        partial = self.path / f"{RUN_FILE}.partial"
        try:
            save_file(tensors, partial, metadata | {"checksum": _checksum(metadata["record"], tensors)})
            partial.chmod(self.path.stat().st_mode & 0o666)  # it is made private, and others may be following the run
            with partial.open("r+b") as written:
                os.fsync(written.fileno())
            with suppress(FileNotFoundError):
                move_over(file, self.path / PREVIOUS_FILE)
            move_over(partial, file)
        except (SafetensorError, OSError) as error:
            raise UserError(
                f"The run could not be saved in {self.path} ({getattr(error, 'strerror', None) or error})."
            ) from None
        finally:
            with suppress(OSError):
                partial.unlink()

    def close(self) -> None:
        self._writer.shutdown()
        self._lock.release()


def save_elsewhere(run: Run) -> Path | None:
    """In a new, private folder: among the user's data or, failing that, the temporary files. None if neither will do."""
    from platformdirs import user_data_path  # noqa: PLC0415 - training runs without it

    for place in (user_data_path("hexsplat", appauthor=False), None):
        with suppress(OSError, UserError), ExitStack() as undo:
            if place:
                place.mkdir(parents=True, exist_ok=True)
            path = Path(mkdtemp(prefix="hexsplat-run-", dir=place))
            undo.callback(shutil.rmtree, path)
            with closing(RunFolder(path, fresh=True)) as folder:
                folder.save(run).result()
            undo.pop_all()
            return path
    return None


def new_folder(source: Path, kind: str = "") -> Path:
    """An empty folder of its own under ./runs, or beside the source if that would be inside it."""
    runs = source.parent / "runs" if Path.cwd().is_relative_to(source) else Path("runs")
    name = f"{source.stem if source.is_file() else source.name}{kind}-{datetime.now():%Y%m%d-%H%M%S}"
    runs.mkdir(exist_ok=True)
    for attempt in count(1):
        with suppress(FileExistsError):
            (path := runs / (name if attempt == 1 else f"{name}-{attempt}")).mkdir()
            break
    return path
