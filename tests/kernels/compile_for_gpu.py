"""Compile, for one GPU architecture and without a GPU, every Triton kernel that a training step launches.

    python -m tests.kernels.compile_for_gpu 90

Prints each kernel's name, registers a thread and bytes of stack, which is where spilled registers go.
"""

import re
import subprocess
import sys
import tempfile
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import torch
import triton
from triton.backends.compiler import GPUTarget

from core.kernels import Kernels
from core.methods import restore
from core.schedule import Clock
from core.settings import Settings
from tests.samples import EXTENT, odd_camera, random_splats


def compile_only(architecture):
    """Make launches compile and not run. Returns the dictionary that collects their binaries."""
    target, binaries, run = GPUTarget("cuda", architecture, 32), {}, triton.JITFunction.run
    driver = SimpleNamespace(get_current_target=lambda: target, get_current_device=int, get_current_stream=int)
    triton.runtime.driver.set_active(driver)

    def compile_(self, *arguments, warmup, **options):
        name = getattr(arguments[0], "__name__", self.__name__)
        binaries[name] = run(self, *arguments, warmup=True, **options).asm["cubin"]

    triton.JITFunction.run = compile_
    return binaries


def resources(binary):
    with tempfile.TemporaryDirectory() as folder:
        (file := Path(folder, "kernel.cubin")).write_bytes(binary)
        report = subprocess.check_output([triton.knobs.nvidia.cuobjdump.path, "-res-usage", file], text=True)
    return re.search(r"REG:(\d+) STACK:(\d+)", report).groups()


def launch_everything():
    kernels = Kernels("cpu", backend="cuda")
    get = kernels.buffers.get
    kernels.buffers.get = lambda *shape, **kind: get(*shape, **kind).zero_()  # no kernel will fill them
    torch.Tensor.new_empty = torch.Tensor.new_zeros
    model = restore(kernels, EXTENT, Settings(method="hexsplat"), {"gaussians.values": random_splats(50).rows()})
    camera = odd_camera()
    photo = torch.from_numpy(np.zeros((camera.height, camera.width, 4), np.uint8))
    model.draw(camera, 0.5, (1, 1, 1))
    model.splats(0.5)
    model.learn(camera, 0.5, photo, (1, 1, 1), Clock(0, 0.9, 0))


if __name__ == "__main__":
    compiled = compile_only(int(sys.argv[1]))
    launch_everything()
    for kernel, cubin in compiled.items():
        print(kernel, *resources(cubin))
