"""Compiling a GPU's kernels before a run's clock starts, by putting a toy model through all that the run will do."""

from dataclasses import replace

from ..extent import Extent
from ..kernels import Kernels
from ..scenes.frames import Frames
from ..schedule import Clock
from ..settings import BACKGROUNDS, Settings
from ..splats.splats import Lives
from ..splats.start import random_points, splats_at
from . import Method, restore
from .gaussians import first_state
from .radiance import Radiance

LATE = Clock(0, 0.99, 0)
GAUSSIANS = 100


def rehearse(kernels: Kernels, extent: Extent, settings: Settings, frames: Frames) -> None:
    """Nothing here may depend on what a kernel gives, so that it can be run with launches that only compile."""
    settings = replace(settings, importance=False)
    if settings.method == "hexplane":
        model: Method = Radiance.start(kernels, extent, settings, frames)
    else:
        splats = splats_at(*random_points(extent, GAUSSIANS, LATE.random("toy")), settings.sh_degree, extent.scale)
        model = restore(
            kernels, extent, settings, first_state(splats, lives=Lives.lasting(GAUSSIANS) if settings.has_lives else None)
        )
    model.step(frames, LATE)
    model.draw(frames.cameras[0].resized(16, 16), 0.5, BACKGROUNDS[settings.background])
    for action in model.actions().values():
        action(LATE)


def compile_kernels(extent: Extent, settings: Settings, frames: Frames) -> None:
    """The second pass loads them into the device, and PyTorch's own."""
    from ..kernels.cuda.primitives import compiling  # noqa: PLC0415 - only a machine with a GPU need have Triton

    with compiling():
        rehearse(Kernels("cuda"), extent, settings, frames)
    rehearse(Kernels("cuda"), extent, settings, frames)
