import os
import signal
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path

import numba
import pytest
import torch
from hypothesis import settings

# Triton reads this as it is imported. With a GPU the same tests run on it instead.
if not torch.cuda.is_available():
    os.environ["TRITON_INTERPRET"] = "1"

from hexsplat.core.kernels import Kernels
from hexsplat.core.scenes import DEMO
from hexsplat.core.training.plan import Plan
from hexsplat.core.training.trainer import Trainer
from hexsplat.main import main
from tests.samples import QUICK, QUICK_FIELD, needs_triton
from tests.scenes.writers import rig_with_ball

if os.environ.get("TRITON_INTERPRET") and find_spec("triton"):
    import_module("tests.kernels.interpreter").patch_once_a_launch()

# Under nohup, the programs that the tests hang up on would ignore that too.
if hasattr(signal, "SIGHUP") and signal.getsignal(signal.SIGHUP) == signal.SIG_IGN:
    signal.signal(signal.SIGHUP, lambda number, frame: None)

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session", params=["numba", pytest.param("triton", marks=needs_triton)])
def kernels(request):
    return Kernels("cpu") if request.param == "numba" else Kernels("auto", backend="cuda")


@pytest.fixture(scope="session")
def cpu():
    kernels = Kernels("cpu")
    if "PYTEST_XDIST_WORKER" in os.environ:  # the other cores are the other workers'
        numba.set_num_threads(1)
        torch.set_num_threads(1)
    return kernels


@pytest.fixture(scope="session")
def trained(tmp_path_factory, cpu):
    """Gives the demo, briefly trained, once for this process and those it starts. Tests that write must copy it."""
    runs = Path(os.environ.setdefault("HEXSPLAT_TEST_RUNS", str(tmp_path_factory.mktemp("runs"))))

    def run(name, chosen, scene=DEMO):
        if not (runs / name).exists():
            with Trainer(Plan.of(scene, runs / name, **chosen), cpu) as trainer:
                trainer.train()
        return runs / name

    return run


@pytest.fixture
def moving_run(trained):
    return trained("moving", QUICK)


@pytest.fixture
def rig_run(trained):
    """A thrown ball, as Gaussians with lives."""
    scene = Path(os.environ["HEXSPLAT_TEST_RUNS"], "rig scene")
    return trained("rig", {"steps": 900, "quarter_size_until": 0}, scene if scene.exists() else rig_with_ball(scene))


@pytest.fixture(autouse=True)
def own_preferences(tmp_path_factory, monkeypatch):
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path_factory.mktemp("config")))
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path_factory.mktemp("data")))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("cache")))


@pytest.fixture
def field_run(trained):
    return trained("field", QUICK_FIELD)


@pytest.fixture
def run(capsys, tmp_path, monkeypatch):
    """Gives a command's standard output; `fails=True` gives its one line of standard error."""
    monkeypatch.chdir(tmp_path)

    def run_(*words, fails=False):
        try:
            status = main(list(map(str, words)))
        except SystemExit as end:
            status = end.code
        out, error = capsys.readouterr()
        assert bool(status) == fails, error
        assert not fails or (not out and error.count("\n") == 1), error
        return error if fails else out

    return run_
