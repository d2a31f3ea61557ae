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

from ..distributed import ProcessGroup
from ..memory import upload, zeros
from .buffers import Buffers
from .devices import choose_device
from .formulas.adam import BETA_1, BETA_2, EPSILON
from .formulas.layout import LANES, PADDING
from .jobs import AdamState, Drawing, GradientTable, Outputs
from .steps import ReplayedSteps, Steps


class Raster(Protocol):
    def backward(self, d_image: Tensor, outputs: Outputs, target: GradientTable | AdamState) -> None:
        """Carry the gradient at the image's first three planes, or at all five, back to the Gaussians."""


class Backend(Protocol):
    """What the modules `cpu` and `cuda` both provide."""

    def Raster(self, job: Drawing, buffers: Buffers) -> Raster: ...

    def compare(self, image: Tensor, photo: Tensor, terms: Tensor, d_image: Tensor, buffers: Buffers) -> Tensor: ...

    def layer(self, x: Tensor, matrix: Tensor, relu: bool, out: Tensor) -> None: ...

    def layer_backward(
        self, x: Tensor, matrix: Tensor, gradient: Tensor, relu: bool, d_x: Tensor, d_matrix: Tensor, buffers: Buffers
    ) -> None:
        """`d_matrix` must be zero."""

    def nearest(self, points: Tensor, among: Tensor, wanted: int) -> tuple[Tensor, Tensor]:
        """For points [N, D], the distances and indices [N, wanted] of the nearest of those `among`, nearest first."""

    def each_lane(self, name: str, count: int, *arguments: Tensor | int) -> None: ...

    def each_row(self, name: str, count: int, groups: int, *arguments: Tensor | int, adds: bool = False) -> None: ...


class Kernels:
    """A device, the back end that serves it, and their working memory."""

    def __init__(self, device: str = "auto", backend: str | None = None, process_group: ProcessGroup | None = None) -> None:
        """`backend` is for running Triton's interpreter on CPU tensors. Gradients are averaged over the `process_group`."""
        self.device = choose_device(device)
        self.process_group = process_group or ProcessGroup()
        self.backend: Backend = import_module(f"{__name__}.{backend or self.device.type}")
        self.buffers = Buffers(self.device)
        self.replays = self.device.type == "cuda" and self.process_group.size == 1

    def steps(self) -> Steps:
        """What runs one model's training steps."""
        return (ReplayedSteps if self.replays else Steps)(self.buffers)

    def floats(self, values: ArrayLike) -> Tensor:
        """Not for use inside a step's work, which gets its numbers as inputs."""
        return upload(np.array(values, np.float32), self.device)

    def check_loss(self, loss: Tensor) -> tuple[Tensor, Tensor]:
        """The process group's loss, and `skip`, to add to every rate: 0, or NaN if the step is to change nothing.

        That is when the loss is not finite or a list has overflowed. The host need not know.
        """
        skip = 0 * self.process_group.mean(loss)
        if capacities := self.buffers.capacities:
            for name, needed in capacities.needs.items():
                skip.masked_fill_(needed > capacities.sizes[name], torch.nan)
        return loss, skip

    def table_adam(self, table: Tensor, d_table: Tensor, state: AdamState) -> None:
        """The step that a backward pass would have fused, from gradients that it wrote down."""
        arguments = (table, table.shape[1], *state.arguments, d_table, d_table.shape[1])
        self.backend.each_lane("table_adam", len(table) * LANES, *arguments)

    def compare(self, image: Tensor, photo: Tensor, terms: Tensor) -> tuple[Tensor, Tensor]:
        """Mean Huber loss, 1 - SSIM and error² of image [3 or 5, H, W] against photo [H, W, 4] of 8-bit RGBA, and the
        gradient of the loss that `loss_terms` set, in the first three planes of a tensor like the image that is valid until
        the next call. Masked pixels count as zero."""
        height, width, _ = photo.shape
        if image.shape[1:] != (height, width) or len(image) < 3:
            raise ValueError(f"an image of shape {tuple(image.shape)} does not match a {width}×{height} photo")
        d_image = self.buffers.get("d_image", *image.shape)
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

    def mix_backward(self, d_out: Tensor, indices: Tensor, weights: Tensor, length: int) -> Tensor:
        """The gradient of `mix` at its source of `length` rows."""
        count, entries = indices.shape
        parts = torch.zeros(entries, length, LANES, device=self.device)
        self.backend.each_row("mix_backward", count, entries, d_out, indices, weights, entries, parts, length, adds=True)
        return parts.sum(0)


class Parameters:
    """Values with their two Adam moments, which take no memory until they are used."""

    PARTS = ("values", "exp_avg", "exp_avg_sq")

    def __init__(self, values: Tensor, exp_avg: Tensor | None = None, exp_avg_sq: Tensor | None = None) -> None:
        if values.numel() % PADDING:
            raise ValueError(f"the number of values must be a multiple of {PADDING}")
        self.values = values
        if exp_avg is not None:
            self.exp_avg = exp_avg
        if exp_avg_sq is not None:
            self.exp_avg_sq = exp_avg_sq

    @cached_property
    def exp_avg(self) -> Tensor:
        return zeros(self.values.shape, self.values.device)

    @cached_property
    def exp_avg_sq(self) -> Tensor:
        return zeros(self.values.shape, self.values.device)

    def adam_step(self, kernels: Kernels, gradient: Tensor, terms: Tensor) -> None:
        """`terms` are from `adam_terms`."""
        arguments = (self.values, self.exp_avg, self.exp_avg_sq, kernels.process_group.mean(gradient), terms)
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


def loss_terms(
    photo: Tensor, background: Sequence[float], ssim_weight: float = 0.0, huber_delta: float = 0.0
) -> list[float]:
    """For (1 - ssim_weight) |error| + ssim_weight (1 - SSIM), |error| being Huber's below that delta, and with
    gains of 1 on the photo's colours."""
    share = 1 / (3 * photo.shape[0] * photo.shape[1])
    return [*background, (1 - ssim_weight) * share, ssim_weight * share, 1 / max(huber_delta, 1e-9), 1, 1, 1]
