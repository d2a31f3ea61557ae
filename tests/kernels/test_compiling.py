import os
import subprocess
import sys

import pytest

from tests.samples import MAIN, needs_triton


@pytest.mark.parametrize("architecture", [75, 90, "gfx942"])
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


@needs_triton
def test_wavefronts_of_64_lanes_match_the_twin():
    tests = "triton and (picture_and_gradients and 3-True or opaque_pile) or long_list_matches"
    arguments = ["-q", "tests/kernels/test_raster.py", "-k", tests]
    code = f"import torch, pytest; torch.version.hip = '7.0'; exit(pytest.main({arguments}))"
    result = subprocess.run([sys.executable, "-c", code], cwd=MAIN.parent, capture_output=True, text=True)
    assert "4 passed" in result.stdout, result.stdout


def test_every_cpu_kernel_compiles_for_arm64(tmp_path):
    command = [sys.executable, "-m", "tests.kernels.compile_for_arm"]
    printed = subprocess.check_output(
        command, env=os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}, cwd=MAIN.parent, text=True
    )
    vector_instructions = {name: int(count) for name, count in map(str.split, printed.splitlines())}
    assert min(vector_instructions[name] for name in ("blend_bins", "project_backward_and_step", "march", "mix")) > 10
