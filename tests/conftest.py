import os

import pytest
import torch
from hypothesis import settings

# Triton reads this as it is imported. With a GPU the same tests run on it instead.
if not torch.cuda.is_available():
    os.environ["TRITON_INTERPRET"] = "1"

from core.kernels import Kernels
from core.scenes import DEMO
from core.training.plan import Plan
from core.training.trainer import Trainer
from tests.samples import QUICK, needs_triton

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session", params=["numba", pytest.param("triton", marks=needs_triton)])
def kernels(request):
    return Kernels("cpu") if request.param == "numba" else Kernels("auto", backend="cuda")


@pytest.fixture(scope="session")
def cpu():
    return Kernels("cpu")


@pytest.fixture(scope="session")
def moving_run(tmp_path_factory, cpu):
    """The demo, briefly trained. Tests that write must copy it."""
    folder = tmp_path_factory.mktemp("moving")
    with Trainer(Plan.of(DEMO, folder, **QUICK), cpu) as trainer:
        trainer.train()
    return folder


@pytest.fixture(autouse=True)
def own_preferences(tmp_path_factory, monkeypatch):
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path_factory.mktemp("config")))
