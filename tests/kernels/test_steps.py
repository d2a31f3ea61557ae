"""Steps that are replayed as graphs. Without a GPU, a tape stands in for the graph and the kernels are interpreted."""

from dataclasses import replace

import pytest
import torch

from core.kernels import Kernels
from core.kernels.buffers import REVIEW_EVERY, Rooms
from core.methods import restore, start
from core.scenes import DEMO, open_scene
from core.scenes.frames import Frames
from core.schedule import Clock
from core.settings import Settings
from tests.kernels.tape import Tape, graphs_or_tapes
from tests.samples import EXTENT, TOY, needs_triton

pytestmark = [
    needs_triton,
    pytest.mark.filterwarnings("ignore::RuntimeWarning"),
    pytest.mark.filterwarnings("error::UserWarning"),
]


@pytest.fixture
def gpu():
    kernels = Kernels("auto", backend="cuda")
    kernels.replays = True
    with graphs_or_tapes(kernels.device):
        yield kernels


def toys(gpu, cpu, method):
    """The same untrained model on both, with its frames."""
    scene, settings = open_scene(DEMO), replace(Settings(**TOY), method=method, exposure="on", harmonics_every=1)
    frames, theirs = (Frames(scene.train[::20], 25, kernels.device) for kernels in (gpu, cpu))
    model = start(cpu, EXTENT, settings, scene, theirs, print)[0]
    return (restore(gpu, EXTENT, settings, model.state()), frames), (model, theirs)


def learned(model):
    return {name: each.cpu() for name, each in model.state().items() if name.endswith((".first", "gains", "statistics"))}


@pytest.mark.parametrize("method", ["hexsplat", "hexplane"])
def test_replayed_steps_learn_what_the_cpu_does(gpu, cpu, method):
    (ours, frames), (theirs, their_frames) = toys(gpu, cpu, method)
    clocks = [Clock(step, 0.5 + 0.01 * step, 0) for step in range(3)]
    losses, expected = [ours.learn(frames, c) for c in clocks], [theirs.learn(their_frames, c) for c in clocks]
    assert ours.steps.replays == 2 and losses == pytest.approx([expected[0], *expected[:-1]], rel=2e-3)
    for name, wanted in learned(theirs).items():
        assert (learned(ours)[name] - wanted).norm() < 0.02 * wanted.norm(), name


@pytest.mark.parametrize("method", ["gaussians", "hexplane"])
def test_a_step_that_overflows_changes_nothing_and_its_room_grows(gpu, cpu, method):
    (model, frames), _ = toys(gpu, cpu, method)
    clock = Clock(0, 0.5, 0)
    model.learn(frames, clock)
    before, rooms = model.state(), model.steps._rooms
    assert all(rooms.needs.values())
    rooms.sizes = {name: int(needed) // 2 for name, needed in rooms.needs.items()}  # as if the view now needed twice as much
    model.steps._memory = (gpu.buffers.moves, *rooms.sizes.values())
    model.learn(frames, clock)
    assert model.steps.replays == 1 and all(torch.equal(each, before[name]) for name, each in model.state().items())
    model.learn(frames, clock)
    assert all(needed <= rooms.sizes[name] for name, needed in rooms.needs.items())
    assert not all(torch.equal(each, before[name]) for name, each in model.state().items())


def test_a_room_shrinks_only_after_being_too_large_for_a_while():
    rooms = Rooms()
    assert rooms.length("list", torch.tensor(10_000)) > 10_000
    for _ in range(REVIEW_EVERY - 1):
        rooms.note("list", 1000)
    assert rooms.sizes["list"] > 10_000
    rooms.note("list", 1200)
    assert 1200 < rooms.sizes["list"] < 2000


@pytest.mark.parametrize("work", [lambda x: x * x.sum().item(), lambda x: x[x > 0], lambda x: x + x.new_tensor([1, 2])])
def test_the_tape_refuses_what_a_graph_would(work):
    values = torch.ones(2)
    with pytest.raises(AssertionError):
        Tape(lambda: work(values))
