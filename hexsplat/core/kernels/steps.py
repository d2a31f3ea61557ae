"""Running training steps: as they come or, on a GPU, replayed as CUDA graphs.

A step's `work` is a function of named tensors that returns a few results. To be replayable it takes every number that
changes from those tensors, reads nothing back to the host, and leaves its effects only in tensors that it did not make.
"""

import warnings
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, cached_property, partial

import numpy as np
import torch
from torch import Tensor

from ..memory import pinned, upload
from .buffers import Buffers, Capacities

type Given = dict[str, Tensor]
type Work = Callable[[Given], Tensor]
type Inputs = Mapping[str, Tensor | np.ndarray | Sequence[float]]
MOST_INPUTS, MOST_NUMBERS = 16, 96  # of a step, and in an input that is not a tensor
MOST_GRAPHS = 16  # a capture whose photos all differ in size would otherwise record each and replay none


class Steps:
    def __init__(self, buffers: Buffers) -> None:
        self._buffers = buffers

    def run(self, work: Work, variant: Hashable, inputs: Inputs) -> list[float]:
        """`variant` stands for whatever else `work` depends on that changes from step to step."""
        device = self._buffers.device
        given = {k: v if isinstance(v, Tensor) else upload(np.array(v, np.float32), device) for k, v in inputs.items()}
        return work(given).tolist()

    def keep_in_place(self, owner: object, *names: str) -> None:
        """Before a step: these attributes are tensors that the work uses, and may have been replaced since the last."""

    def forget(self) -> None:
        """Other tensors have been replaced, or the lists are about to have quite other lengths."""


@cache
def _recording_stream() -> torch.cuda.Stream:
    return torch.cuda.Stream()


class Graph:
    """Recording runs nothing. All graphs of a model share their temporary memory, since one runs at a time."""

    def __init__(self, work: Callable[[], Tensor], other: "Graph | None") -> None:
        self._graph = torch.cuda.CUDAGraph()
        # torch.cuda.graph would wait for the device, empty the allocator's cache, and stay on this stream after a failure.
        with torch.cuda.stream(_recording_stream()):
            # Other threads go on saving the run and uploading photos.
            self._graph.capture_begin(other._graph.pool() if other else None, capture_error_mode="thread_local")
            try:
                self._results = work()
            finally:
                self._graph.capture_end()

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


@dataclass(frozen=True)
class Started:
    work: Work
    inputs: Inputs
    capacities: dict[str, int]  # that it ran with
    results: Awaited  # the work's, then the length that each list needed


class ReplayedSteps(Steps):
    """A variant is run as it comes the first time, which sizes its memory, recorded the second, and replayed after.

    `run` returns the results of the step before, so the device always has work queued. A step that overflows a list
    changes nothing (see `Kernels.check_loss`), and is run again when that is known.
    """

    def __init__(self, buffers: Buffers) -> None:
        super().__init__(buffers)
        self.recordings = self.replays = 0
        self._capacities = Capacities()
        self._recordable = True
        self._graphs: dict[Hashable, Graph] = {}
        self._newest: Graph | None = None  # keeps their temporary memory for the next
        self._seen: set[Hashable] = set()
        self._memory: object = None  # as the graphs know it
        self._kept: dict[str, Tensor] = {}
        self._started: Started | None = None

    def keep_in_place(self, owner: object, *names: str) -> None:
        """A graph knows its tensors by address, so a new one is copied into the old one's memory if it fits."""
        for name in names:
            tensor = getattr(owner, name)
            kept = self._kept.get(name)
            if kept is None or kept.shape != tensor.shape:
                self._kept[name] = tensor
                self._memory = None
            elif kept is not tensor:
                setattr(owner, name, kept.copy_(tensor))

    def forget(self) -> None:
        self._graphs.clear()
        self._capacities = Capacities()
        self._memory = None
        self._newest = None

    def run(self, work: Work, variant: Hashable, inputs: Inputs) -> list[float]:
        earlier = self._started
        self._started = None
        self._started = self._start(work, (variant, *self._stage(inputs)), inputs)
        return self._finish(earlier or self._started)

    def _start(self, work: Work, variant: Hashable, inputs: Inputs) -> Started:
        self._drop_graphs_if_moved()
        if self._recordable and variant in self._seen and variant not in self._graphs and len(self._graphs) < MOST_GRAPHS:
            self._record(variant, partial(self._within_capacity, work, inputs, waits=False))
        if variant in self._graphs:
            results = self._graphs[variant].replay()
            self.replays += 1
        else:
            results = self._within_capacity(work, inputs, waits=True)
            self._drop_graphs_if_moved()
            self._seen.add(variant)
        return Started(work, inputs, dict(self._capacities.sizes), Awaited(results))

    def _record(self, variant: Hashable, work: Callable[[], Tensor]) -> None:
        try:
            self._newest = self._graphs[variant] = Graph(work, self._newest)
            self.recordings += 1
        except torch.OutOfMemoryError:
            self.forget()
            raise
        except RuntimeError as error:
            self._recordable = False
            warnings.warn(f"Steps cannot be recorded as a CUDA graph, so they will be slower ({error}).", stacklevel=1)

    def _finish(self, step: Started) -> list[float]:
        results = step.results.get()
        overflowed = False
        for name, capacity in reversed(step.capacities.items()):
            needed = int(results.pop())
            overflowed |= needed > capacity
            self._capacities.note(name, needed)
        if overflowed:
            self._stage(step.inputs)
            return self._within_capacity(step.work, step.inputs, waits=True).tolist()[: len(results)]
        return results

    def _drop_graphs_if_moved(self) -> None:
        if self._memory != (memory := (self._buffers.moves, *self._capacities.sizes.values())):
            self._memory = memory
            self._graphs.clear()
            self._seen.clear()

    def _within_capacity(self, work: Work, inputs: Inputs, waits: bool) -> Tensor:
        """On the inputs as staged. Gives the results, then the length that each list needed."""
        numbers = self._buffers.get("numbers", MOST_INPUTS, MOST_NUMBERS)
        given = {
            name: self._place_for(name, each) if isinstance(each, Tensor) else numbers[row, : len(each)]
            for row, (name, each) in enumerate(inputs.items())
        }
        self._buffers.capacities = self._capacities
        self._capacities.waits = waits
        try:
            return torch.cat([work(given), *(needed[None].float() for needed in self._capacities.needs.values())])
        finally:
            self._buffers.capacities = None

    def _place_for(self, name: str, tensor: Tensor) -> Tensor:
        return self._buffers.get(f"given {name}", *tensor.shape, dtype=tensor.dtype)

    @cached_property
    def _outboxes(self) -> list[Tensor]:
        """Two, since the device may not yet have read the numbers of the step before."""
        return [pinned(np.zeros((MOST_INPUTS, MOST_NUMBERS), np.float32), self._buffers.device) for _ in range(2)]

    def _stage(self, inputs: Inputs) -> list[Hashable]:
        """Put the inputs in memory that stays put, all the plain numbers in one copy. Gives their names and shapes."""
        self._outboxes.reverse()
        numbers = self._outboxes[0].numpy()
        shapes: list[Hashable] = []
        for row, (name, each) in enumerate(inputs.items()):
            if isinstance(each, Tensor):
                shapes += name, self._place_for(name, each).copy_(each).shape
            else:
                numbers[row, : len(each)] = each
                shapes += name, len(each)
        self._buffers.get("numbers", MOST_INPUTS, MOST_NUMBERS).copy_(self._outboxes[0], non_blocking=True)
        return shapes
