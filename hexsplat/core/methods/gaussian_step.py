"""One training step of Gaussians: the host's half, which works out the inputs, and the device's."""

from collections.abc import Callable
from functools import partial

import numpy as np
import torch
from torch import Tensor

from ..antialiasing import Antialiasing
from ..extent import Extent
from ..kernels import Kernels, Parameters, Raster, loss_terms
from ..kernels.formulas.layout import FOCAL, HARMONICS, LANES
from ..kernels.formulas.similarity import TERM_GAIN
from ..kernels.jobs import AdamState, GradientTable, Outputs
from ..kernels.steps import Given
from ..scenes.frames import LEAD, Frames
from ..schedule import Clock
from ..settings import Settings
from ..splats.rasterizer import raster_of, view_of
from ..splats.table import GaussianTable
from .cameras import CameraRefiner
from .depth_loss import depth_inputs, depth_loss
from .exposure import Exposure
from .gaussian_schedule import background_at, degree_at, harmonics_at, rates_at, reduction_at
from .motion import Motion

SPARSELY = 8  # exposure is judged from every so many pixels along each side


class GaussianStep:
    def __init__(
        self,
        kernels: Kernels,
        extent: Extent,
        settings: Settings,
        antialiasing: Antialiasing | None,
        state: dict[str, Tensor],
    ) -> None:
        self._kernels = kernels
        self._extent = extent
        self._settings = settings
        self._antialiasing = antialiasing
        self._exposure = Exposure(state, kernels)
        self.cameras = CameraRefiner(state, settings, extent.scale, kernels.process_group)
        self.steps = kernels.steps()

    def state(self) -> dict[str, Tensor]:
        return self._exposure.state() | self.cameras.state()

    def as_trained(self, frames: Frames, index: int, photo: Tensor) -> Tensor:
        """A photo with the gains of its camera."""
        if not self._exposure.applies(frames, self._settings.exposure):
            return photo
        gained = (photo[..., :3] * self._exposure.gains()[frames.video_of[index]]).round_().clamp_(max=255).byte()
        return torch.cat([gained, photo[..., 3:]], 2)

    def take(
        self, table: GaussianTable, frames: Frames, choose: Callable[[Frames, Clock], int], clock: Clock,
        motion: Motion | None = None,
    ) -> float:  # fmt: skip
        """On the view that is chosen, of the Gaussians and of what moves them. Returns the loss."""
        settings = self._settings
        index = choose(frames, clock)
        camera, photo = frames.shot(index, reduction_at(settings, clock))
        if frames.streams:
            later = clock.ahead(LEAD)
            frames.expect(choose(frames, later), reduction_at(settings, later))
        inputs: dict[str, Tensor | np.ndarray | list[float]] = {}
        if self.cameras.is_refining(clock):
            inputs["camera"] = [self.cameras.enrol(frames, index)]
        camera = self.cameras.refined(camera)
        background = background_at(settings, frames, clock)
        inputs["view"] = view_of(camera, background, self._extent.near(camera), self._antialiasing, time=frames.times[index])
        inputs["photo"] = photo
        inputs["terms"] = loss_terms(photo, background, settings.ssim_weight, settings.huber_delta)
        inputs["rates"] = rates_at(settings, self._extent.scale, table.values.shape[1], clock, frames.interval)
        inputs |= depth_inputs(settings, frames, index, camera, clock)
        if motion:
            inputs |= motion.inputs(frames.times[index], clock)
        if self._exposure.applies(frames, settings.exposure):
            inputs["video"] = [frames.video_of[index]]
            inputs["exposure"] = [self._exposure.rate(clock)]

        self.steps.keep_in_place(table.parameters, *Parameters.PARTS)
        self.steps.keep_in_place(table, "statistics")
        variant = (degree_at(settings, clock), harmonics_at(settings, clock))
        loss, *about_camera = self.steps.run(partial(self._work, table, *variant, motion), variant, inputs)
        if about_camera:
            self.cameras.adam_step(int(about_camera[0]), np.array(about_camera[1:]), clock)
        return loss

    def _work(self, table: GaussianTable, degree: int, harmonics: int, motion: Motion | None, given: Given) -> Tensor:
        """Gives the loss and, if a "camera" is given, that and the gradient at its axes and its eye."""
        kernels = self._kernels
        photo = given["photo"]
        deformations = motion.deformations_at(given["moment"]) if motion else None
        shape = (5 if "depths" in given else 3, len(photo), photo.shape[1])
        image, raster = raster_of(kernels, table.values, given["view"], shape, deformations, degree)

        if "video" in given:
            gains = self._exposure.gains()
            video = given["video"].long()
            given["terms"][TERM_GAIN:] = gains.index_select(0, video)[0]
        errors, d_image = kernels.compare(image, photo, given["terms"])
        loss = errors[:1].lerp(errors[1:2], self._settings.ssim_weight)
        if "depths" in given:
            loss += depth_loss(image, photo, given, d_image)
        loss, skip = kernels.check_loss(loss)
        if "video" in given:
            drawn = image[:3, ::SPARSELY, ::SPARSELY].flatten(1).T
            pixels = photo[::SPARSELY, ::SPARSELY].flatten(0, 1)
            self._exposure.update(given["exposure"] + skip, gains, video.expand(len(drawn)), drawn, pixels)

        d_deformations = kernels.buffers.get("d_deformations", table.slots, LANES) if motion else None
        d_views = kernels.buffers.get("d_views", table.slots, LANES).zero_() if "camera" in given else None
        outputs = Outputs(harmonics, table.statistics, d_deformations, d_views)
        self._backward_and_step(table, raster, d_image, outputs, given["rates"], skip)
        if motion and d_deformations is not None:
            motion.backward_and_step(d_deformations, given, skip)
        return loss if d_views is None else torch.cat([loss, given["camera"], d_views.sum(0)[:FOCAL] + skip])

    def _backward_and_step(
        self, table: GaussianTable, raster: Raster, d_image: Tensor, outputs: Outputs, rates: Tensor, skip: Tensor
    ) -> None:
        """Fused, unless the gradients must be averaged over several processes first."""
        kernels = self._kernels
        adam = AdamState(table.parameters.exp_avg, table.parameters.exp_avg_sq, rates + skip, self._settings.dense_adam)
        if kernels.process_group.size == 1:
            raster.backward(d_image, outputs, adam)
        else:
            rows = HARMONICS + 3 * outputs.harmonics
            if table.life:
                adam.rates[rows : table.life] = torch.nan
                rows = len(rates)
            d_table = kernels.buffers.get("d_table", len(table.values), rows, LANES).zero_()
            raster.backward(d_image, outputs, GradientTable(d_table, skip))
            kernels.table_adam(table.values, kernels.process_group.mean(d_table), adam)
