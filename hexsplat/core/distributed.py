"""The processes that train one run together. torchrun starts them, and torch.distributed carries what they exchange."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from torch import Tensor, distributed

from .errors import UserError


class ProcessGroupError(UserError):
    """It may come in the middle of a step, so the model is not to be saved."""


@contextmanager
def _together() -> Iterator[None]:
    try:
        yield
    except torch.OutOfMemoryError:
        raise
    except RuntimeError as error:  # all that gloo raises
        raise ProcessGroupError(
            "Another training process has stopped, so this one does too; the last save stands."
        ) from error


@dataclass(frozen=True)
class ProcessGroup:
    """Every process must make the same calls in the same order. For a process on its own they do nothing."""

    rank: int = 0
    size: int = 1
    on_this_machine: int = 1

    @classmethod
    def join(cls, device: torch.device) -> Self:
        """The process group that torchrun's environment describes, once all of it has come."""
        if (size := int(os.environ.get("WORLD_SIZE", 1))) == 1:
            return cls()
        local_size = int(os.environ.get("LOCAL_WORLD_SIZE", 1))
        if device.type == "cuda":
            if local_size > (gpus := torch.cuda.device_count()):
                raise UserError(f"torchrun started {local_size} processes on a machine with {gpus} GPU{'s' * (gpus > 1)}.")
            torch.cuda.set_device(int(os.environ.get("LOCAL_RANK", 0)))
        os.environ.setdefault("NUMBA_NUM_THREADS", str(max((os.cpu_count() or 1) // local_size, 1)))
        with _together():
            distributed.init_process_group("cpu:gloo,cuda:nccl" if device.type == "cuda" else "gloo")
        return cls(distributed.get_rank(), size, local_size)

    @property
    def is_main(self) -> bool:
        return self.rank == 0

    def mean(self, values: Tensor) -> Tensor:
        """In place."""
        if self.size > 1:
            with _together():
                distributed.all_reduce(values)
            values /= self.size
        return values

    def greatest(self, values: Tensor) -> Tensor:
        """In place."""
        if self.size > 1:
            with _together():
                distributed.all_reduce(values, distributed.ReduceOp.MAX)
        return values

    def most(self, number: float) -> float:
        """The greatest of the processes' numbers. It passes between the hosts, so no GPU is waited for."""
        return self.greatest(torch.tensor(number, dtype=torch.float64)).item() if self.size > 1 else number

    def broadcast(self, make: Callable[[], bytes]) -> bytes:
        """What `make`, which only rank 0 calls, gives there."""
        data = make() if self.is_main else b""
        received = torch.zeros(int(self.most(len(data))), dtype=torch.uint8)
        received.numpy()[: len(data)] = np.frombuffer(data, np.uint8)
        with _together():
            distributed.broadcast(received, 0)
        return received.numpy().tobytes()

    def leave(self) -> None:
        """Together, so that none ends while rank 0 is still saving."""
        if self.size > 1:
            self.most(0)
            distributed.destroy_process_group()
