"""Running training steps: as they come or, on a GPU, replayed as CUDA graphs.

A step's `work` is a function of named tensors that returns a few results. To be replayable it takes every number that
changes from those tensors, reads nothing back to the host, and leaves its effects only in tensors that it did not make.
"""

import warnings
from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import TypeAlias

import numpy as np
import torch
from torch import Tensor

from ..memory import pinned, upload
from .buffers import Buffers, Rooms

Given: TypeAlias = dict[str, Tensor]
Work: TypeAlias = Callable[[Given], Tensor]
Inputs: TypeAlias = Mapping[str, Tensor | np.ndarray | Sequence[float]]
MOST_NUMBERS = 48  # in an input that is not a tensor
MOST_GRAPHS = 16  # a capture whose photos all differ in size would otherwise record each and replay none


class Steps:
    def __init__(self, buffers: Buffers) -> None:
        self._buffers = buffers

    def run(self, work: Work, variant: Hashable, inputs: Inputs) -> list[float]:
        """`variant` stands for whatever else `work` depends on that changes from step to step."""
        device = self._buffers.device
        given = {k: v if isinstance(v, Tensor) else upload(np.array(v, np.float32), device) for k, v in inputs.items()}
        return work(given).tolist()

    def forget(self) -> None:
        """The model's tensors have been replaced."""


class Graph:
    """Recording runs nothing. All graphs of a model share their temporary memory, since one runs at a time."""

    def __init__(self, work: Callable[[], Tensor], other: "Graph | None") -> None:
        self._graph = torch.cuda.CUDAGraph()
        # Other threads go on saving the run and uploading photos.
        with torch.cuda.graph(self._graph, other._graph.pool() if other else None, capture_error_mode="thread_local"):
            self._results = work()

    def replay(self) -> Tensor:
        self._graph.replay()
        return self._results


class Awaited:
    """Results on their way to the host."""

    def __init__(self, results: Tensor) -> None:
        self._results = results.to("cpu", non_blocking=True, copy=True)
        self._arrival = torch.cuda.current_stream().record_event() if results.is_cuda else None

    def get(self) -> list[float]:
        if self._arrival:
            self._arrival.synchronize()
        return self._results.tolist()


class ReplayedSteps(Steps):
    """A variant is run as it comes the first time, which sizes its memory, recorded the second, and replayed after.

    `run` returns the results of the step before, so the device always has work queued. A step that overflows a room
    changes nothing (see `Kernels.verdict`), and the room has grown two steps later.
    """

    def __init__(self, buffers: Buffers) -> None:
        super().__init__(buffers)
        self.replays = 0
        self._rooms, self._recordable = Rooms(), True
        self._graphs: dict[Hashable, Graph] = {}
        self._seen: set[Hashable] = set()
        self._memory: object = None  # as those two knew it
        self._awaited: Awaited | None = None

    def forget(self) -> None:
        self._graphs.clear()
        self._seen.clear()

    def run(self, work: Work, variant: Hashable, inputs: Inputs) -> list[float]:
        given = self._staged(inputs)
        variant = (variant, *((name, each.shape) for name, each in given.items()))
        self._forget_if_moved()
        if self._recordable and variant in self._seen and variant not in self._graphs and len(self._graphs) < MOST_GRAPHS:
            try:
                self._graphs[variant] = Graph(
                    lambda: self._roomed(work, given, False), next(iter(self._graphs.values()), None)
                )
            except torch.OutOfMemoryError:
                raise
            except RuntimeError as error:
                self._recordable = False
                warnings.warn(f"Steps cannot be recorded as a CUDA graph, so they will be slower ({error}).", stacklevel=1)
        if variant in self._graphs:
            results, self.replays = self._graphs[variant].replay(), self.replays + 1
        else:
            results = self._roomed(work, given, True)
            self._forget_if_moved()
            self._seen.add(variant)

        earlier, self._awaited = self._awaited, Awaited(results)
        values = (earlier or self._awaited).get()
        for name in reversed(self._rooms.sizes):
            self._rooms.note(name, int(values.pop()))
        return values

    def _forget_if_moved(self) -> None:
        if self._memory != (memory := (self._buffers.moves, *self._rooms.sizes.values())):
            self._memory = memory
            self.forget()

    def _roomed(self, work: Work, given: Given, waits: bool) -> Tensor:
        """The results, then the length that each list needed."""
        self._buffers.rooms, self._rooms.waits = self._rooms, waits
        try:
            return torch.cat([work(given), *(needed[None].float() for needed in self._rooms.needs.values())])
        finally:
            self._buffers.rooms = None

    def _staged(self, inputs: Inputs) -> Given:
        """In memory that stays put. All the plain numbers travel in one copy."""
        given: Given = {}
        numbers = np.zeros((len(inputs), MOST_NUMBERS), np.float32)
        rows = self._buffers.get("numbers", *numbers.shape)
        for row, (name, each) in enumerate(inputs.items()):
            if isinstance(each, Tensor):
                given[name] = self._buffers.get(f"given {name}", *each.shape, dtype=each.dtype).copy_(each)
            else:
                numbers[row, : len(each)], given[name] = each, rows[row, : len(each)]
        rows.copy_(pinned(numbers, rows.device), non_blocking=True)
        return given
