"""A step of a user's own loop, by `rasterize`, autograd and torch.optim.Adam, beside the fused step.

python -m tests.benchmarks.rasterize RUN [GAUSSIANS]
"""

import sys
from itertools import cycle

import torch

from hexsplat.core import Splats, rasterize
from hexsplat.core.scenes.frames import Frames
from hexsplat.core.training.session import Session
from tests.benchmarks.speed import Report
from tests.benchmarks.subjects import resampled, seconds_of, stepper, still_model

VIEWS = 20


def measure(run, count=100_000):
    session = Session.of_saved(run)
    splats = resampled(session.model.contents(0), count)
    frames = Frames(session.scene().train[:VIEWS], 1, session.kernels.device)
    parts = [part.clone(memory_format=torch.contiguous_format).requires_grad_() for part in splats.parts()]
    optimizer = torch.optim.Adam(parts, lr=1e-4, fused=True)
    shots = cycle(
        [(camera, photo[..., :3].permute(2, 0, 1).contiguous() / 255) for camera, photo in map(frames.shot, range(VIEWS))]
    )

    def step():
        camera, photo = next(shots)
        optimizer.zero_grad()
        torch.nn.functional.l1_loss(rasterize(Splats(*parts), camera).colour, photo).backward()
        optimizer.step()

    report = Report()
    report("rasterize, L1, backward and torch.optim.Adam", seconds_of(step, VIEWS))
    report("the fused step", seconds_of(stepper(still_model(session.kernels, session.record, splats), frames), VIEWS))


if __name__ == "__main__":
    measure(sys.argv[1], *map(int, sys.argv[2:]))
