"""Steps that are replayed as graphs. Without a GPU, a tape stands in for the graph and the kernels are interpreted."""

from contextlib import contextmanager, nullcontext
from dataclasses import replace
from unittest.mock import Mock, patch

import numpy as np
import pytest
import torch
from torch.testing import assert_close

from hexsplat.core.kernels import Kernels
from hexsplat.core.kernels.buffers import FIRST_REVIEW, Buffers, Capacities
from hexsplat.core.kernels.steps import ReplayedSteps
from hexsplat.core.methods import restore, start
from hexsplat.core.methods.gaussians import first_state
from hexsplat.core.scenes import DEMO, open_scene
from hexsplat.core.scenes.frames import Frames
from hexsplat.core.schedule import Clock
from hexsplat.core.settings import Settings
from tests.kernels.tape import Tape, graphs_or_tapes
from tests.samples import EXTENT, TOY, needs_gpu, needs_triton, random_splats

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
    state = start(cpu, EXTENT, settings, scene, theirs, print)[0].state()
    if method != "hexplane":  # a round Gaussian's rotation has only rounding errors for a gradient
        state["gaussians.log_scales.values"] += torch.tensor([0.0, -0.4, 0.3])
    model = restore(cpu, EXTENT, settings, state)
    return (restore(gpu, EXTENT, settings, model.state()), frames), (model, theirs)


def learned(model):
    return {name: each.cpu() for name, each in model.state().items() if name.endswith((".exp_avg", "gains", "statistics"))}


def assert_learned_alike(ours, theirs):
    for name, wanted in learned(theirs).items():
        assert (learned(ours)[name] - wanted).norm() <= 0.02 * wanted.norm(), name
        assert wanted.any() or name.endswith("gains"), name


@pytest.mark.parametrize("method", ["hexsplat", "hexplane"])
def test_replayed_steps_learn_what_the_cpu_does(gpu, cpu, method):
    (ours, frames), (theirs, their_frames) = toys(gpu, cpu, method)
    clocks = [Clock(step, 0.5 + 0.01 * step, 0) for step in range(3)]
    losses, expected = [ours.step(frames, c) for c in clocks], [theirs.step(their_frames, c) for c in clocks]
    assert ours.steps.replays == 2 and losses == pytest.approx([expected[0], *expected[:-1]], rel=2e-3)
    assert_learned_alike(ours, theirs)


@pytest.mark.parametrize("method", ["gaussians", "hexplane"])
def test_a_step_that_overflows_changes_nothing_until_it_is_run_again(gpu, cpu, method):
    (model, frames), (theirs, their_frames) = toys(gpu, cpu, method)
    clock = Clock(0, 0.5, 0)
    model.step(frames, clock)
    before, capacities = model.state(), model.steps._capacities
    assert all(capacities.needs.values())
    capacities.sizes = {name: int(needed) // 2 for name, needed in capacities.needs.items()}  # as if the view were heavier
    model.steps._memory = (gpu.buffers.moves, *capacities.sizes.values())
    model.steps._started = None
    with patch.object(model.steps, "_finish", return_value=[0, 0, 0] if method == "hexplane" else [0]):
        model.step(frames, clock)
    assert model.steps.replays == 1 and all(torch.equal(each, before[name]) for name, each in model.state().items())
    model.step(frames, clock)  # runs it again, but has itself been started with the old capacities
    for _ in range(2):
        theirs.step(their_frames, clock)
    assert_learned_alike(model, theirs)


def test_every_visit_to_a_few_heavy_views_among_many_is_trained(gpu):
    steps, visits = ReplayedSteps(gpu.buffers), torch.zeros(1000, device=gpu.device)
    weights = np.where(np.arange(1000) % 400 == 7, 5000, 1000)

    def work(given):
        gpu.buffers.length("pairs", given["weight"][0])
        loss, skip = gpu.check_loss(given["weight"] + 0)
        visits.index_add_(0, given["view"].long(), (1 + skip).nan_to_num())
        return loss

    order = np.concatenate([np.random.default_rng(epoch).permutation(1000) for epoch in range(6)]).tolist()
    for view in [*order, 0]:
        steps.run(work, None, {"view": [view], "weight": [weights[view]]})
    assert (visits[1:] == 6).all() and steps.recordings < 10


def test_a_capacity_shrinks_only_after_being_too_large_for_a_while():
    capacities = Capacities()
    assert capacities.length("list", torch.tensor(10_000)) > 10_000
    for _ in range(FIRST_REVIEW - 1):
        capacities.note("list", 1000)
    assert capacities.sizes["list"] > 10_000
    capacities.note("list", 1200)
    assert 1200 < capacities.sizes["list"] < 2000


def test_a_graph_outlives_a_densification_and_steps_the_new_gaussians(gpu, cpu):
    (ours, frames), (theirs, their_frames) = toys(gpu, cpu, "hexsplat")
    clock = Clock(0, 0.5, 0)
    for model, photos in ((ours, frames), (theirs, their_frames)):
        model.step(photos, clock)
        model.step(photos, clock)
        with patch("scipy.spatial.KDTree.query", side_effect=AssertionError) if model is ours else nullcontext():
            model.actions()["densify"](clock)
        model.step(photos, clock)
    assert ours.count > TOY["random_points"] and (ours.steps.recordings, ours.steps.replays) == (1, 2)
    assert_learned_alike(ours, theirs)


def test_spare_slots_are_neither_saved_nor_kept_once_densifying_is_over(gpu, cpu):
    settings = Settings(**TOY, method="hexsplat")
    model = restore(gpu, EXTENT, settings, first_state(random_splats(250, degree=0)))
    model.actions()["densify"](Clock(0, 0.5, 0))
    assert (model.count, model.gaussians.table.slots) == (275, 512)
    assert_close(restore(cpu, EXTENT, settings, model.state()).contents(0.3).rows(), model.contents(0.3).rows().cpu())
    model.maintain(None, Clock(0, settings.densify_until, 0))
    assert (model.count, model.gaussians.table.slots) == (275, 384)


def test_a_failed_recording_leaves_its_stream(monkeypatch):
    streams = []

    @contextmanager
    def on_stream(stream):
        streams.append(stream)
        try:
            yield
        finally:
            streams.pop()

    monkeypatch.setattr("hexsplat.core.kernels.steps._recording_stream", object)
    monkeypatch.setattr("torch.cuda.stream", on_stream)
    monkeypatch.setattr("torch.cuda.CUDAGraph", lambda: Mock(capture_end=Mock(side_effect=RuntimeError("invalidated"))))
    steps = ReplayedSteps(Buffers(torch.device("cpu")))
    with pytest.warns(UserWarning, match="cannot be recorded"):
        results = [steps.run(lambda given: given["x"] + len(streams), None, {"x": [x]}) for x in range(4)]
    assert results == [[0], [0], [1], [2]]


@needs_gpu
def test_steps_go_on_after_the_driver_has_refused_a_recording(gpu):
    steps, stream = ReplayedSteps(gpu.buffers), torch.cuda.current_stream()
    with pytest.warns(UserWarning, match="cannot be recorded"):
        results = [steps.run(lambda given: given["x"] + given["x"].item(), None, {"x": [x]}) for x in range(4)]
    assert results == [[0], [0], [2], [4]] and torch.cuda.current_stream() == stream
    torch.cuda.empty_cache()


@pytest.mark.parametrize("work", [lambda x: x * x.sum().item(), lambda x: x[x > 0], lambda x: x + x.new_tensor([1, 2])])
def test_the_tape_refuses_what_a_graph_would(work):
    values = torch.ones(2)
    with pytest.raises(AssertionError):
        Tape(lambda: work(values))
