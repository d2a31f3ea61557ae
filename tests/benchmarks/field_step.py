"""A step of a radiance field beside the same step in plain PyTorch, from the same values, mask and rays.

    python -m tests.benchmarks.field_step RUN

The plain one is the tests' twin: grid_sample on the samples that the mask leaves, autograd, and torch.optim.Adam.
"""

import sys
import tempfile

import torch

from hexsplat.core.hexplane.batches import Batches
from hexsplat.core.training.plan import Plan
from hexsplat.core.training.trainer import Trainer
from tests.benchmarks.subjects import seconds_of
from tests.fields import twin_of


def compare(trainer, repeats=10):
    """Seconds of our step and of the plain one."""
    field = trainer.model.field
    twin, occupied = twin_of(field), torch.from_numpy(field.voxel.occupied).to(trainer.kernels.device)
    for plane in (*twin.density, *twin.appearance):  # channels first, as the authors keep them
        plane.data = plane.data.permute(2, 0, 1).contiguous().permute(1, 2, 0)
    optimizer, batches = twin.optimizer(), Batches(trainer._frames, False)
    for group in optimizer.param_groups:
        group["lr"] *= field.settings.field_decay

    def plain():
        rays, pixels, _ = batches.draw(field.settings.rays, trainer.record.clock)
        white, photo = torch.ones_like(rays[:, :3]), pixels / 255
        colours = twin(field.space, occupied, field.stride, rays, white)[:3].T
        optimizer.zero_grad()
        ((colours - white.lerp(photo[:, :3], photo[:, 3:])).square().mean() + twin.variation()).backward()
        optimizer.step()

    return seconds_of(trainer.step, 10 * repeats), seconds_of(plain, repeats)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, Trainer(Plan.of(sys.argv[1], folder)) as trainer:
        grid, (ours, theirs) = trainer.model.field.grid, compare(trainer)
    print(f"grid {grid}: ours {1e3 * ours:.1f} ms, plain PyTorch {1e3 * theirs:.0f} ms, {theirs / ours:.1f}×")
