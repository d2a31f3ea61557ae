"""Two processes on this machine's loopback train one run."""

import os
import socket
import subprocess
import sys
from time import sleep

import psutil
import pytest
import torch
from safetensors.torch import load_file

from hexsplat.core.distributed import ProcessGroup
from hexsplat.core.kernels import Kernels
from hexsplat.core.methods import restore
from hexsplat.core.scenes import DEMO
from hexsplat.core.scenes.frames import Frames
from hexsplat.core.schedule import Clock
from hexsplat.core.training.record import Record, is_run
from hexsplat.core.training.roster import Roster
from hexsplat.core.training.runs import Run
from hexsplat.main import main
from tests.samples import MAIN, QUICK, assert_near
from tests.training.rank import METHODS, STEPS, WATCHED

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="names Linux's loopback interface")
TRAIN = [MAIN, "train", "--device", "cpu", "--save-every", "0.2"]
SMALL = [f"--{name.replace('_', '-')}={value}" for name, value in (QUICK | {"steps": 10**6}).items()]


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return str(server.getsockname()[1])


def launch(*command, **variables):
    environment = os.environ | {"GLOO_SOCKET_IFNAME": "lo", "OMP_NUM_THREADS": "1"} | variables
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    return subprocess.Popen([sys.executable, *command], cwd=MAIN.parent, env=environment, **pipes)


def torchrun(*command):
    return launch(
        "-m",
        "torch.distributed.run",
        "--nproc-per-node=2",
        "--master-addr=127.0.0.1",
        "--master-port",
        free_port(),
        *command,
    )


def wait_for_a_save(run, job):
    while not (is_run(run) and Record.read(run).step):
        assert job.poll() is None, job.communicate()[1]
        sleep(0.1)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    job = torchrun("-m", "tests.training.rank", path := tmp_path_factory.mktemp("process_group"))
    errors = job.communicate(timeout=600)[1]
    assert job.returncode == 0, errors
    return path


@pytest.mark.parametrize("method", METHODS)
def test_replicas_stay_identical_and_keep_only_their_own_photos(folder, method):
    start, one, other = (load_file(folder / f"{method} {name}") for name in ("start 0", "last 0", "last 1"))
    assert all(torch.equal(one[name], other[name]) for name in one.keys() - {"kept", "gaussians.statistics"})
    assert (one["kept"] ^ other["kept"]).all()
    grown = "field.density.values" if method == "hexplane" else "gaussians.means.values"
    assert len(one[grown]) > len(start[grown]) and torch.equal(Run.read(folder / method).tensors[grown], one[grown])


@pytest.mark.parametrize("method", METHODS)
def test_the_gradient_is_the_mean_of_one_process_over_the_same_views(folder, method):
    record, alone = Record.read(folder / method), []
    for rank in range(2):
        model = restore(Kernels("cpu"), record.extent, record.settings, load_file(folder / f"{method} before 0"))
        frames = Frames(
            Roster.read(folder / method).find(record)[0].train,
            record.settings.downscale,
            torch.device("cpu"),
            process_group=ProcessGroup(rank, 2),
        )
        model.step(frames, Clock(WATCHED, WATCHED / STEPS, 0))
        alone.append(model.state())
    before, together = (load_file(folder / f"{method} {name} 1") for name in ("before", "after"))
    for name in (name for name in together if name.endswith(".exp_avg")):
        # Adam's first moment has gained a tenth of the gradient, wherever it has been stepped.
        one, other, mean = (
            (state[name] - 0.9 * before[name]) * (state[name] != before[name]) for state in (*alone, together)
        )
        assert (one - other).abs().max() > 0.1 * mean.abs().max()
        assert_near(mean, (one + other) / 2, 1e-3)


def test_killing_one_ends_the_job_with_the_run_intact_and_it_goes_on_under_any_number(tmp_path):
    job = torchrun(*TRAIN, DEMO, "--out", run := tmp_path / "run", *SMALL)
    try:
        wait_for_a_save(run, job)
        next(each for each in psutil.Process(job.pid).children() if each.environ()["RANK"] == "1").kill()
        errors = job.communicate(timeout=120)[1]
    finally:
        job.terminate()
    assert job.returncode and "hexsplat: Another training process has stopped" in errors
    step = (saved := Run.read(run)).record.step
    assert step and not saved.warning
    assert main(["train", str(run), "--device", "cpu", "--steps", str(step + 5)]) == 0
    job = torchrun(*TRAIN, run, "--steps", str(step + 10))
    assert job.communicate(timeout=300)[0] == f"{run}\n" and job.returncode == 0 and Record.read(run).step == step + 10
