"""Runs on disk."""

from dataclasses import dataclass
from datetime import datetime
from itertools import count
from pathlib import Path
from typing import Self

import safetensors.torch
import torch
from filelock import FileLock, Timeout
from safetensors import SafetensorError, safe_open
from torch import Tensor

from ..errors import UserError
from ..formats.atomic import replacing
from ..kernels import Kernels
from ..methods import Method, restore
from .history import History
from .record import RUN_FILE, Record, already_a_run, damaged, is_run, run_file


@dataclass(frozen=True)
class Run:
    record: Record
    tensors: dict[str, Tensor]

    @classmethod
    def read(cls, folder: Path | str) -> Self:
        file = run_file(Path(folder))
        try:
            with safe_open(file, "pt") as opened:
                record = Record.of_metadata(opened.metadata(), file)
                # Cloned, because the tensors map the file and a save replaces it.
                return cls(record, {name: opened.get_tensor(name).clone() for name in opened.keys()})  # noqa: SIM118
        except SafetensorError as error:
            raise damaged(file, error) from None

    @classmethod
    def of(cls, record: Record, model: Method, history: History) -> Self:
        rows = {f"history.{name}": torch.tensor(rows, dtype=torch.float64) for name, rows in vars(history).items()}
        return cls(record, model.state() | rows)

    def history(self) -> History:
        return History(*(self.tensors.get(f"history.{name}", torch.empty(0)).tolist() for name in vars(History())))

    def model(self, kernels: Kernels) -> Method:
        try:
            return restore(kernels, self.record.extent, self.record.settings, self.tensors)
        except (KeyError, ValueError) as error:
            raise damaged(Path(RUN_FILE), error) from None


class RunFolder:
    """The right to write one run, held until `close` or the end of the process."""

    def __init__(self, path: Path, fresh: bool) -> None:
        self.path = path
        self._lock = FileLock(path / "run.lock", timeout=0, thread_local=False)
        try:
            path.mkdir(parents=True, exist_ok=True)
            self._lock.acquire()
        except Timeout:
            raise UserError(f"{path} is being trained by another process.") from None
        if fresh and is_run(path):
            self.close()
            raise already_a_run(path)

    @classmethod
    def new(cls, scene: Path) -> Self:
        """A folder of its own under ./runs, or beside the scene if that would be inside it."""
        runs = scene.parent / "runs" if Path.cwd().is_relative_to(scene) else Path("runs")
        name = f"{scene.name}-{datetime.now():%Y%m%d-%H%M%S}"
        runs.mkdir(exist_ok=True)
        for attempt in count(1):
            path = runs / (name if attempt == 1 else f"{name}-{attempt}")
            try:
                path.mkdir()
            except FileExistsError:
                continue
            break
        return cls(path, fresh=True)

    def save(self, run: Run) -> None:
        tensors = {name: tensor.cpu().contiguous() for name, tensor in run.tensors.items()}
        with replacing(self.path / RUN_FILE) as file:
            file.write(safetensors.torch.save(tensors, run.record.metadata()))

    def close(self) -> None:
        self._lock.release()
