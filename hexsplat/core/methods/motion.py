"""The motion field: a HexPlane read at control points, whose deformations the Gaussians between them blend.

The control points, and holding neighbours as rigid as possible, are SC-GS's (Huang et al. 2024). The planes at several
resolutions, and their smoothness along time, are K-Planes' (Fridovich-Keil et al. 2023).
"""

from math import ceil, floor, sqrt

import numpy as np
import torch
from torch import Tensor

from ..extent import Extent
from ..formats import rows
from ..hexplane.decoder import Decoder
from ..hexplane.planes import TIME, HexPlane, PlaneOptimizer, Smoothness
from ..kernels import Kernels, Parameters, adam_terms
from ..kernels.formulas.layout import FADE, GROW, LANES, PADDING, PIVOT, SHIFT, TINT, TURN
from ..kernels.steps import Given, Steps
from ..schedule import Clock
from ..settings import FEWEST_TIME_CELLS, Settings

LINKS = 4  # control points that one Gaussian follows
PARTNERS = 8  # neighbours that one control point is held to
SLACK = 1e-3  # scene scales that two neighbours may drift before holding them costs only linearly
START_CELLS, START_NOISE = 4, 0.3  # of the noise that space planes start as: its cells a side, and its deviation


class Motion:
    def __init__(self, kernels: Kernels, extent: Extent, settings: Settings, state: dict[str, Tensor]) -> None:
        """From what `state()` gave. Without it nothing moves, and `bind` must come before `deformations`."""
        self._kernels = kernels
        self._extent = extent
        self._settings = settings
        size = np.subtract(extent.high, extent.low)
        finest = np.append(settings.plane_size * size / size.max(), settings.time_size or FEWEST_TIME_CELLS)
        levels = [np.ceil(finest / 2**level - 1e-6).clip(3).astype(int).tolist() for level in range(settings.plane_levels)]
        self._planes = HexPlane(kernels, [(pair, sizes) for sizes in levels for pair in range(3)])
        widths = [self._planes.pairs * LANES, settings.decoder_width, settings.decoder_width, LANES]
        self._decoder = Decoder(kernels, "motion", widths)

        held = {name.removeprefix("motion."): value for name, value in state.items() if name.startswith("motion.")}
        held = {name: value.to(kernels.device) for name, value in (held or self._untrained()).items()}
        self._cells, self._network = (Parameters.of_state(held, part, kernels.device) for part in ("planes", "decoder"))
        smoothness = Smoothness(settings.space_smoothness, settings.time_smoothness, 2)
        self._optimizer = PlaneOptimizer(kernels, self._planes, self._cells, smoothness)
        self._d_network = torch.zeros_like(self._network.values)
        self.window: tuple[float, float] = tuple(held["window"].tolist())
        if "nodes" in held:
            self._place(held["nodes"])
            self._partners = held["partners"]
            self._links = held["links"]
            self._weights = held["weights"]

        self._gain = torch.zeros(LANES, device=kernels.device)  # a deformation per unit of the decoder's output
        self._gain[SHIFT:TURN] = 0.1 * extent.scale
        self._gain[TURN + 1 : GROW] = 0.5
        self._gain[GROW], self._gain[FADE], self._gain[TINT:PIVOT] = 0.1, 0.3, 0.3

    def _untrained(self) -> dict[str, Tensor]:
        """Features start smooth in space and constant in time, and the decoder's output at zero."""
        random = Clock(0, 0, self._settings.seed).random("motion")
        cells = torch.ones(self._planes.cell_count, LANES)
        for plane in self._planes.planes:
            if plane.down != TIME:
                coarse = torch.from_numpy(random.normal(0, START_NOISE, (1, LANES, START_CELLS, START_CELLS)))
                smooth = torch.nn.functional.interpolate(coarse, (plane.height, plane.width), mode="bilinear")
                plane.of(cells).copy_(smooth[0].permute(1, 2, 0))
        network = torch.zeros(self._decoder.size)
        for weights, _ in self._decoder.layers(network)[:-1]:
            weights.copy_(torch.from_numpy(random.normal(0, sqrt(2 / len(weights)), weights.shape)))
        window = torch.tensor([1.0, 0.0], dtype=torch.float64)  # empty
        return {"planes.values": cells, "decoder.values": network, "window": window}

    def state(self, slots: int) -> dict[str, Tensor]:
        """For a table of that many slots, which leaves out the spare ones."""
        held = {
            "nodes": self._nodes,
            "partners": self._partners,
            "links": self._links[:slots],
            "weights": self._weights[:slots],
        }
        held = {name: value.clone() for name, value in held.items()}
        held["window"] = torch.tensor(self.window, dtype=torch.float64)
        held |= self._cells.state("planes") | self._network.state("decoder")
        return {f"motion.{name}": value for name, value in held.items()}

    def recorded(self, count: int) -> rows.Motion:
        """For so many Gaussians, as keyframes at the finest planes' cells and between them."""
        times = np.linspace(0, 1, 2 * (self._settings.time_size or FEWEST_TIME_CELLS) - 1)
        moments = (self._kernels.floats(self._moment(time)) for time in times)
        keyframes = torch.stack([self._node_deformations(moment)[:, :PIVOT] for moment in moments])
        own = torch.cat([self._links[:count].float(), self._weights[:count]], 1)
        return rows.Motion("keyframes", *(each.cpu().numpy() for each in (own, self._nodes, keyframes)))

    def keep_in_place(self, steps: Steps) -> None:
        """What `bind` replaces and a step uses."""
        steps.keep_in_place(self, "_points", "_rest", "_partners", "_links", "_weights")

    def pictures(self) -> dict[str, np.ndarray]:
        return self._planes.pictures(self._cells.values)

    def _place(self, nodes: Tensor) -> None:
        self._nodes = nodes
        low, high = nodes.new_tensor(self._extent.low), nodes.new_tensor(self._extent.high)
        self._points = torch.nn.functional.pad((nodes - low) / (high - low), (0, 1))
        self._rest = nodes.new_zeros(len(nodes), LANES)
        self._rest[:, PIVOT : PIVOT + 3] = nodes

    def bind(self, means: Tensor, opacities: Tensor, slots: int, random: np.random.Generator) -> None:
        """Choose control points among Gaussians that are in spatial order, and link every Gaussian to the nearest."""
        kernels = self._kernels
        count = ceil(self._settings.nodes / PADDING) * PADDING
        mass = (opacities + 1e-6).cumsum(0, dtype=torch.float64)
        marks = (torch.arange(count, dtype=mass.dtype, device=mass.device) + random.random()) * (mass[-1] / count)
        jitter = kernels.floats(random.normal(0, 1e-4 * self._extent.scale, (count, 3)))  # one may be chosen twice
        self._place(means[torch.searchsorted(mass, marks).clamp_(max=len(mass) - 1)] + jitter)

        # A weight reaches zero where the next control point takes over, so deformations are continuous in space.
        distances, nearest = kernels.backend.nearest(means, self._nodes, LINKS + 1)
        weights = (1 - distances[:, :-1] / distances[:, -1:].clamp_min(1e-30)).square() + 1e-9
        padding = (0, 0, 0, slots - len(means))
        self._links = torch.nn.functional.pad(nearest[:, :-1].int(), padding)
        self._weights = torch.nn.functional.pad(weights / weights.sum(1, keepdim=True), padding)

        # Neighbours are those that stay near at all times, not those that touch at rest.
        moments = kernels.floats(np.linspace(*self.window, 5))
        paths = torch.cat([self._node_deformations(moment)[:, SHIFT:TURN] + self._nodes for moment in moments], 1)
        self._partners = kernels.backend.nearest(paths, paths, PARTNERS + 1)[1][:, 1:].T.contiguous()

    def widen(self, low: float, high: float) -> None:
        """Let time run at least from `low` to `high`. Cells that enter the span start as their trained neighbours."""
        if self.window[0] <= low and high <= self.window[1]:
            return
        for plane in self._planes.time_planes(self._cells.values):
            last = len(plane) - 1
            first = floor(self.window[0] * last)
            end = ceil(self.window[1] * last)
            if floor(low * last) < first:
                plane[:first] = plane[first]
            if ceil(high * last) > end:
                plane[end + 1 :] = plane[end]
        self.window = (min(low, self.window[0]), max(high, self.window[1]))

    def narrow(self, low: float, high: float) -> None:
        """Forget the motion outside this span."""
        if self.window[0] < low or high < self.window[1]:
            self.window = (low, high)
            self.widen(0.0, 1.0)
            self.window = (low, high)

    def _moment(self, time: float) -> list[float]:
        return [min(max(time, self.window[0]), self.window[1])]

    def _node_deformations(self, moment: Tensor) -> Tensor:
        self._points[:, TIME] = moment
        out = self._decoder.forward(self._network.values, self._planes.read(self._cells.values, self._points))
        return torch.addcmul(self._rest, out, self._gain)

    def deformations(self, time: float) -> Tensor:
        """[slots, 16], valid until the next call."""
        return self.deformations_at(self._kernels.floats(self._moment(time)))

    def deformations_at(self, moment: Tensor) -> Tensor:
        """`deformations` at a time within the window."""
        self._last = self._node_deformations(moment)
        out = self._kernels.buffers.get("deformations", len(self._links), LANES)
        return self._kernels.mix(self._last, self._links, self._weights, out)

    def inputs(self, time: float, clock: Clock) -> dict[str, list[float]]:
        """The "moment" of a step, and what `backward_and_step` needs."""
        settings = self._settings
        scale = self._extent.scale
        decay = clock.decayed(1, settings.motion_decay, settings.cooldown)
        return {
            "moment": self._moment(time),
            "partner": [clock.step % PARTNERS],  # one each a step; Adam's momentum averages them
            "rigidity": [settings.rigidity / (scale * len(self._nodes)), SLACK * scale],
            "planes": [*adam_terms(decay * settings.plane_rate, clock.step), 1],
            "decoder": adam_terms(decay * settings.decoder_rate, clock.step),
        }

    def backward_and_step(self, d_deformations: Tensor, given: Given, skip: Tensor) -> None:
        """One step, from the gradient at what `deformations_at` last returned."""
        kernels, node_deformations = self._kernels, self._last
        d_nodes = kernels.mix_backward(d_deformations, self._links, self._weights, len(node_deformations))

        partners = self._partners.index_select(0, given["partner"].long())[0]
        others = node_deformations.index_select(0, partners)
        kernels.backend.each_lane("rigidity", len(partners), node_deformations, others, given["rigidity"])
        d_nodes.add_(node_deformations).index_add_(0, partners, others)

        d_features = self._decoder.backward(d_nodes.mul_(self._gain), self._d_network)
        self._planes.read_backward(self._cells.values, self._points, d_features, self._optimizer.gradient)
        self._optimizer.adam_step(given["planes"] + skip)
        self._network.adam_step(kernels, self._d_network, given["decoder"] + skip)
