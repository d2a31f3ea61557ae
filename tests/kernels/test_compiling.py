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
    names = {line.split()[0] for line in lines}
    assert names >= {
        "project",
        "blend_cells",
        "blend_cells_backward",
        "project_backward_and_step",
        "project_backward",
        "measure_strips",
        "march",
        "density_backward",
    }
    assert all(line.endswith(" 0") for line in lines), lines
