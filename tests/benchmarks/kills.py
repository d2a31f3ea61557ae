"""Kill a training process at random moments, and open its run each time.

    python -m tests.benchmarks.kills COUNT

It saves ten times a second, and every other kill is aimed at a save in progress.
"""

import random
import subprocess
import sys
import tempfile
from pathlib import Path
from time import sleep, time

from hexsplat.core.scenes import DEMO
from hexsplat.core.training.runs import Run
from tests.samples import MAIN

SAVE_EVERY = 0.1


def kill_repeatedly(folder, count):
    """Yields the step that the run opens at, and for how many seconds the process had outlived that save."""
    dice, path = random.Random(0), DEMO
    for number in range(count):
        command = [
            sys.executable,
            MAIN,
            "train",
            path,
            "--out",
            folder,
            "--downscale",
            8,
            "--steps",
            10**6,
            "--save-every",
            SAVE_EVERY,
        ]
        with subprocess.Popen(list(map(str, command)), stderr=subprocess.PIPE, text=True) as process:
            assert "Training" in (line := process.stderr.readline()), line
            file, path = folder / "run.safetensors", folder
            opened_at = file.stat().st_mtime
            while max(each.stat().st_mtime for each in (folder, folder / "run.lock")) <= opened_at + SAVE_EVERY:
                assert process.poll() is None
                sleep(0.01)
            sleep(dice.uniform(0, 0.5))
            while number % 2 and len(list(folder.iterdir())) <= 3:
                assert process.poll() is None
            process.kill()
            killed_at = time()
        run = Run.read(folder)
        assert not run.warning
        yield run.record.step, killed_at - max(each.stat().st_mtime for each in folder.glob("*.safetensors"))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        steps, losses = zip(*kill_repeatedly(Path(temporary), int(sys.argv[1])), strict=True)
    assert list(steps) == sorted(steps)
    print(f"opened after all {len(steps)} kills, at last at step {steps[-1]}; most time lost {max(losses):.2f} s")
