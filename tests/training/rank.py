"""One process of a process group, which leaves its model's state at some steps in a folder."""

import sys
from pathlib import Path

import torch
from safetensors.torch import save_file

from hexsplat.core.distributed import ProcessGroup
from hexsplat.core.kernels import Kernels
from hexsplat.core.scenes import DEMO
from hexsplat.core.training.plan import Plan
from hexsplat.core.training.trainer import Trainer
from tests.samples import QUICK, QUICK_FIELD

METHODS = ("gaussians", "hexplane", "hexsplat")
STEPS, WATCHED = 120, 68  # at that step all harmonics learn, and the model keeps its shape


def plan_of(method, out):
    return Plan.of(DEMO, out, **QUICK | QUICK_FIELD | {"method": method, "steps": STEPS, "exposure": "on", "band_every": 0})


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    plans = [plan_of(method, folder / method) for method in METHODS]
    process_group = ProcessGroup.join(torch.device("cpu"))
    for method, plan in zip(METHODS, plans, strict=True):
        with Trainer(plan, Kernels("cpu", process_group=process_group)) as trainer:
            for name, step in (("start", 0), ("before", WATCHED), ("after", WATCHED + 1), ("last", None)):
                trainer.train(lambda: trainer.record.step == step)  # noqa: B023
                state = {key: each.contiguous() for key, each in trainer.model.state().items()}
                state["kept"] = torch.from_numpy(trainer._frames.cache.starts >= 0)
                save_file(state, folder / f"{method} {name} {process_group.rank}")
    process_group.leave()
