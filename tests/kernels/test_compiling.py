import os
import subprocess
import sys

import pytest

from tests.samples import MAIN, needs_triton


@pytest.mark.parametrize("architecture", [75, 90])
@needs_triton
def test_every_triton_kernel_compiles_without_spilling(architecture):
    environment = {name: value for name, value in os.environ.items() if name != "TRITON_INTERPRET"}
    command = [sys.executable, "-m", "tests.kernels.compile_for_gpu", str(architecture)]
    lines = subprocess.check_output(command, env=environment, cwd=MAIN.parent, text=True).splitlines()
    stacks = {name: int(stack) for name, _, stack in map(str.split, lines)}
    assert stacks.keys() >= {
        "project",
        "blend_tiles",
        "unblend_tiles",
        "learn",
        "measure_strips",
        "read_pairs_backward",
        "march",
    }
    assert not any(stacks.values()), stacks
