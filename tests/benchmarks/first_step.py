"""A whole training step at full image size and full degree, on the Gaussians that a scene starts from.

python -m tests.benchmarks.first_step SCENE
"""

import sys
import tempfile

from core.training.plan import Plan
from core.training.trainer import Trainer
from tests.benchmarks.field_step import seconds_of

if __name__ == "__main__":
    chosen = {"quarter_size_until": 0, "half_size_until": 0, "band_every": 0, "harmonics_every": 1}
    with tempfile.TemporaryDirectory() as folder, Trainer(Plan.of(sys.argv[1], folder, **chosen)) as trainer:
        print(f"{1e3 * seconds_of(trainer.step, 30):.1f} ms a step with {trainer.model.count:,} Gaussians")
