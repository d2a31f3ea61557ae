"""Compile for arm64, on any machine, every CPU kernel that training launches.

    NUMBA_CACHE_DIR=EMPTY_FOLDER python -m tests.kernels.compile_for_arm

Numba's code for a generic processor is handed to LLVM's AArch64 back end. Prints each kernel's count of NEON instructions.
"""

import os
import re

os.environ |= {"NUMBA_CPU_NAME": "generic", "NUMBA_CPU_FEATURES": "", "NUMBA_OPT": "1"}

import llvmlite.binding as llvm

from hexsplat.core.kernels import Kernels
from hexsplat.core.kernels.cpu.launch import Kernel
from hexsplat.core.methods.rehearsal import rehearse
from hexsplat.core.scenes import DEMO, open_scene
from hexsplat.core.scenes.frames import Frames
from hexsplat.core.settings import Settings
from tests.samples import EXTENT

TRIPLE = "aarch64-unknown-linux-gnu"


def launched():
    kernels, found, call = Kernels("cpu"), {}, Kernel.__call__
    Kernel.__call__ = lambda self, *arguments: (found.setdefault(self._name, self), call(self, *arguments))
    frames = Frames(open_scene(DEMO).train[:2], 8, kernels.device)
    for method in ("hexsplat", "hexplane"):
        rehearse(kernels, EXTENT, Settings(method=method, first_grid=4, last_grid=4, rays=64, frequencies=1), frames)
    return found


if __name__ == "__main__":
    llvm.initialize_all_targets()
    llvm.initialize_all_asmprinters()
    machine = llvm.Target.from_triple(TRIPLE).create_target_machine(features="+neon", opt=1)
    for name, kernel in launched().items():
        module = llvm.parse_assembly(kernel.compiled.inspect_llvm())
        module.triple, module.data_layout = TRIPLE, str(machine.target_data)
        print(name, len(re.findall(r"\bv\d+\.4s", machine.emit_assembly(module))))
