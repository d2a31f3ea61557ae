"""The tuned kernels. `formulas` holds the mathematics; `cpu` and `cuda` schedule it."""

from collections.abc import Sequence
from functools import cached_property
from importlib import import_module
from math import sqrt
from typing import Protocol, Self

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor

from ..memory import upload, zeros
from ..team import Team
from .buffers import Buffers
from .devices import choose_device
from .formulas.adam import BETA_1, BETA_2, EPSILON
from .formulas.layout import LANES, PADDING
from .jobs import Drawing, Lesson
from .steps import ReplayedSteps, Steps


class Raster(Protocol):
    def learn(self, d_image: Tensor, lesson: Lesson) -> None:
        """Carry the gradient at the colours [3, height, width] back to the Gaussians, and step them."""


class Backend(Protocol):
    """What the modules `cpu` and `cuda` both provide."""

    def Raster(self, job: Drawing, buffers: Buffers) -> Raster: ...

    def compare(self, image: Tensor, photo: Tensor, terms: Tensor, d_image: Tensor, buffers: Buffers) -> Tensor: ...

    def layer(self, x: Tensor, matrix: Tensor, relu: bool, out: Tensor) -> None: ...

    def unlayer(
        self, x: Tensor, matrix: Tensor, gradient: Tensor, relu: bool, d_x: Tensor, d_matrix: Tensor, buffers: Buffers
    ) -> None:
        """`d_matrix` must be zero."""

    def nearest(self, points: Tensor, among: Tensor, wanted: int) -> tuple[Tensor, Tensor]:
        """For points [N, D], the distances and indices [N, wanted] of the nearest of those `among`, nearest first."""

    def each_lane(self, name: str, count: int, *arguments: Tensor | int) -> None: ...

    def each_row(self, name: str, count: int, groups: int, *arguments: Tensor | int, adds: bool = False) -> None: ...


class Kernels:
    """A device, the back end that serves it, and their working memory."""

    def __init__(self, device: str = "auto", backend: str | None = None, team: Team | None = None) -> None:
        """`backend` is for running Triton's interpreter on CPU tensors. Gradients are averaged over the `team`."""
        self.device, self.team = choose_device(device), team or Team()
        self.backend: Backend = import_module(f"{__name__}.{backend or self.device.type}")
        self.buffers = Buffers(self.device)
        self.replays = self.device.type == "cuda" and self.team.size == 1

    def steps(self) -> Steps:
        """What runs one model's training steps."""
        return (ReplayedSteps if self.replays else Steps)(self.buffers)

    def floats(self, values: ArrayLike) -> Tensor:
        """Not for use inside a step's work, which gets its numbers as inputs."""
        return upload(np.array(values, np.float32), self.device)

    def verdict(self, loss: Tensor) -> tuple[Tensor, Tensor]:
        """The team's loss, and a gate to add to every rate: 0, or NaN if the step is to change nothing.

        That is when the loss is not finite or a list has overflowed. The host need not know.
        """
        gate = 0 * self.team.mean(loss)
        if capacities := self.buffers.capacities:
            for name, needed in capacities.needs.items():
                gate.masked_fill_(needed > capacities.sizes[name], torch.nan)
        return loss, gate

    def compare(self, image: Tensor, photo: Tensor, terms: Tensor) -> tuple[Tensor, Tensor]:
        """Mean Huber loss, 1 - SSIM and error² of image [3 or more, H, W] against photo [H, W, 4] of 8-bit RGBA, and the
        gradient [3, H, W] of the loss that `loss_terms` set, valid until the next call. Masked pixels count as zero."""
        height, width, _ = photo.shape
        if image.shape[1:] != (height, width) or len(image) < 3:
            raise ValueError(f"an image of shape {tuple(image.shape)} does not match a {width}×{height} photo")
        d_image = self.buffers.get("d_image", 3, height, width)
        sums = self.backend.compare(image, photo.view(torch.int32)[..., 0], terms, d_image, self.buffers)
        return sums / (3 * height * width), d_image

    def gathered(self, table: Tensor, sources: Tensor, slots: int) -> Tensor:
        """A new table of the Gaussians at these indices, padded with zeros. An index of -1 gives zeros too."""
        padded = torch.nn.functional.pad(sources.int(), (0, slots - len(sources)), value=-1)
        out = zeros((len(padded) // LANES, *table.shape[1:]), self.device)
        self.backend.each_row("gather", len(padded), 1, table, table.shape[1], padded, out)
        return out

    def mix(self, source: Tensor, indices: Tensor, weights: Tensor, out: Tensor) -> Tensor:
        """out[i] = Σ weights[i, k] source[indices[i, k]], for rows of 16 floats; 16 divides the number of i."""
        self.backend.each_row("mix", len(indices), 1, source, indices, weights, indices.shape[1], out)
        return out

    def unmix(self, d_out: Tensor, indices: Tensor, weights: Tensor, length: int) -> Tensor:
        """The gradient of `mix` at its source of `length` rows."""
        count, entries = indices.shape
        parts = torch.zeros(entries, length, LANES, device=self.device)
        self.backend.each_row("unmix", count, entries, d_out, indices, weights, entries, parts, length, adds=True)
        return parts.sum(0)


class Parameters:
    """Values with their two Adam moments, which take no memory until they are used."""

    PARTS = ("values", "first", "second")

    def __init__(self, values: Tensor, first: Tensor | None = None, second: Tensor | None = None) -> None:
        if values.numel() % PADDING:
            raise ValueError(f"the number of values must be a multiple of {PADDING}")
        self.values = values
        if first is not None:
            self.first = first
        if second is not None:
            self.second = second

    @cached_property
    def first(self) -> Tensor:
        return zeros(self.values.shape, self.values.device)

    @cached_property
    def second(self) -> Tensor:
        return zeros(self.values.shape, self.values.device)

    def descend(self, kernels: Kernels, gradient: Tensor, terms: Tensor) -> None:
        """`terms` are from `adam_terms`."""
        arguments = (self.values, self.first, self.second, kernels.team.mean(gradient), terms)
        kernels.backend.each_lane("adam", self.values.numel(), *arguments)

    def state(self, prefix: str) -> dict[str, Tensor]:
        return {f"{prefix}.{name}": getattr(self, name).clone() for name in self.PARTS}

    @classmethod
    def of_state(cls, state: dict[str, Tensor], prefix: str, device: torch.device) -> Self:
        values, *moments = (state.get(f"{prefix}.{name}") for name in cls.PARTS)
        if values is None:
            raise KeyError(f"{prefix}.values")
        return cls(values.to(device), *(moment.to(device) for moment in moments if moment is not None))


def adam_terms(rate: float, step: int, beta_2: float = BETA_2, epsilon: float = EPSILON) -> list[float]:
    """What the formula `stepped` needs for step number `step`, counted from 0."""
    spread = sqrt(1 - beta_2 ** (step + 1))
    return [rate * spread / (1 - BETA_1 ** (step + 1)), 1 - beta_2, epsilon * spread]


def loss_terms(photo: Tensor, background: Sequence[float], ssim_weight: float = 0.0, knee: float = 0.0) -> list[float]:
    """For (1 - ssim_weight) |error| + ssim_weight (1 - SSIM), |error| being rounded below the knee, and with
    gains of 1 on the photo's colours."""
    share = 1 / (3 * photo.shape[0] * photo.shape[1])
    return [*background, (1 - ssim_weight) * share, ssim_weight * share, 1 / max(knee, 1e-9), 1, 1, 1]
