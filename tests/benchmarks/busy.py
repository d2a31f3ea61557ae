"""A step alone, and beside a process that keeps one core busy.

python -m tests.benchmarks.busy RUN
"""

import subprocess
import sys
import tempfile

from hexsplat.core.training.plan import Plan
from hexsplat.core.training.trainer import Trainer
from tests.benchmarks.subjects import seconds_of, stepper

STEPS = 100


def measure(run):
    with tempfile.TemporaryDirectory() as folder, Trainer(Plan.of(run, folder)) as trainer:
        trainer._frames.load()
        step = stepper(trainer.model, trainer._frames)
        alone = seconds_of(step, STEPS)
        with subprocess.Popen([sys.executable, "-c", "while True: pass"]) as busy:
            try:
                beside = seconds_of(step, STEPS)
            finally:
                busy.kill()
    print(f"alone {1e3 * alone:.1f} ms; beside a busy process {1e3 * beside:.1f} ms, {beside / alone:.2f} times as long")


if __name__ == "__main__":
    measure(sys.argv[1])
