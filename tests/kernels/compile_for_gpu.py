"""Compile, for one GPU architecture and without a GPU, every Triton kernel that a training step launches.

    python -m tests.kernels.compile_for_gpu 90        # or gfx942

Prints each kernel's name, registers a thread and bytes of stack, which is where spilled registers go.
"""

import re
import subprocess
import sys
import tempfile
from pathlib import Path
from types import SimpleNamespace

import torch
import triton
from triton.backends.compiler import GPUTarget

from hexsplat.core.kernels import Kernels
from hexsplat.core.kernels.jobs import AdamState, GradientTable, Outputs
from hexsplat.core.methods.rehearsal import rehearse
from hexsplat.core.scenes import DEMO, open_scene
from hexsplat.core.scenes.frames import Frames
from hexsplat.core.settings import Settings
from hexsplat.core.splats.rasterizer import raster_of
from tests.samples import EXTENT


def compile_only(architecture):
    """Make launches compile and not run. Returns the dictionary that gives each binary its name."""
    amd = architecture.startswith("gfx")
    target = GPUTarget("hip", architecture, 64) if amd else GPUTarget("cuda", int(architecture), 32)
    torch.version.hip = "7.0" if amd else None
    binaries, run = {}, triton.JITFunction.run
    driver = SimpleNamespace(get_current_target=lambda: target, get_current_device=int, get_current_stream=int)
    triton.runtime.driver.set_active(driver)

    def compile_(self, *arguments, warmup, **options):
        name = getattr(arguments[0], "__name__", self.__name__)
        binaries[run(self, *arguments, warmup=True, **options).asm["amdgcn" if amd else "cubin"]] = name

    triton.JITFunction.run = compile_
    return binaries


def resources(binary):
    if isinstance(binary, str):  # AMD's assembly
        return [re.search(rf"\.{name}:\s*(\d+)", binary)[1] for name in ("vgpr_count", "private_segment_fixed_size")]
    with tempfile.TemporaryDirectory() as folder:
        (file := Path(folder, "kernel.cubin")).write_bytes(binary)
        report = subprocess.check_output([triton.knobs.nvidia.cuobjdump.path, "-res-usage", file], text=True)
    return re.search(r"REG:(\d+) STACK:(\d+)", report).groups()


def launch_default_run(method, **chosen):
    kernels = Kernels("cpu", backend="cuda")
    frames = Frames(open_scene(DEMO).train[:2], 8, kernels.device)
    rehearse(kernels, EXTENT, Settings(method=method, first_grid=4, last_grid=4, rays=64, **chosen), frames)
    return kernels


def launch_everything():
    launch_default_run("hexsplat")
    launch_default_run("hexsplat", motion="lives")
    kernels = launch_default_run("hexplane", frequencies=1)
    table = torch.zeros(8, 14, 16)
    raster = raster_of(kernels, table, torch.zeros(64), (5, 16, 16))[1]
    raster.backward(torch.zeros(5, 16, 16), Outputs(1, table), GradientTable(table, table))
    kernels.table_adam(table, table, AdamState(table, table, table, False))


if __name__ == "__main__":
    compiled = compile_only(sys.argv[1])
    launch_everything()
    for cubin, kernel in compiled.items():
        print(kernel, *resources(cubin))
