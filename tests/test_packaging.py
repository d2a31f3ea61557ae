import shutil
import subprocess
import sys
from pathlib import Path

from hexsplat.core.training.record import Record
from tests.samples import MAIN


def files_in(folder):
    return {path.relative_to(folder) for path in folder.rglob("*") if path.is_file() and "__pycache__" not in path.parts}


def test_the_wheel_holds_the_whole_program_under_one_name_and_trains_as_a_command_and_as_a_library(tmp_path):
    source, site = tmp_path / "source", tmp_path / "site"
    shutil.copytree(
        MAIN.parent,
        source,
        ignore=shutil.ignore_patterns(".*", "__pycache__", "runs", "build", "*.egg-info", "node_modules"),
    )
    install = ["install", "--quiet", "--no-deps", "--no-index", "--no-build-isolation", "--target", site, source]
    subprocess.run([sys.executable, "-m", "pip", *install], check=True)
    assert {path.name for path in site.iterdir() if path.suffix != ".dist-info"} == {"bin", "hexsplat"}
    assert files_in(site / "hexsplat") == files_in(MAIN.with_name("hexsplat"))

    command = [site / "bin/hexsplat", "train", site / "hexsplat/assets/demo", "--downscale", "8", "--steps", "5"]
    printed = subprocess.check_output(command, cwd=tmp_path, env={"PYTHONPATH": str(site)}, text=True)
    assert Record.read(tmp_path / Path(printed.strip())).step == 5

    example = (MAIN.parent / "docs/commands.md").read_text().split("```python")[1].split("```")[0]
    printed = subprocess.check_output(
        [sys.executable, "-c", example], cwd=tmp_path, env={"PYTHONPATH": str(site)}, text=True
    )
    assert printed == "12 (400, 400, 4)\n" and (tmp_path / "middle.ply").exists()
