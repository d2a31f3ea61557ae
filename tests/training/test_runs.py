"""No work is lost."""

import json
import shutil
from queue import Queue
from unittest.mock import Mock

import numpy as np
import pytest
import safetensors.torch
import torch
from PIL import Image
from safetensors import safe_open

from hexsplat.core.errors import UserError
from hexsplat.core.scenes import DEMO
from hexsplat.core.splats.table import splats_in
from hexsplat.core.training.engine import Engine
from hexsplat.core.training.messages import Request
from hexsplat.core.training.plan import Plan, Source
from hexsplat.core.training.record import Record
from hexsplat.core.training.runs import Run
from hexsplat.core.training.session import Session
from hexsplat.core.training.trainer import MOST_REJECTED, Trainer
from hexsplat.main import main
from tests.benchmarks.kills import kill_repeatedly
from tests.samples import QUICK, STORED, odd_camera
from tests.scenes import writers


@pytest.fixture
def trainer(cpu, moving_run, tmp_path):
    told = []
    with Trainer(Plan.of(moving_run, tmp_path / "run", steps=5000, widen_until=0), cpu, tell=told.append) as trainer:
        trainer.told = told
        yield trainer


def same(one, other):
    return all(torch.equal(one[name], other[name]) for name in one)


@pytest.mark.parametrize("method", ["gaussians", "hexplane", "hexsplat", "hexsplat-2"])
def test_a_stored_run_draws_what_it_drew_and_trains_on(tmp_path, method):
    assert main(["render", str(STORED / method), "--out", str(tmp_path / "drawn"), "--device", "cpu"]) == 0
    drawn, stored = (np.asarray(Image.open(file), int) for file in (tmp_path / "drawn/00005.png", STORED / f"{method}.png"))
    assert np.abs(drawn - stored).max() <= 2 and stored.std() > 20
    assert main(["train", str(STORED / method), "--scene", str(DEMO), "--out", str(tmp_path / "run"), "--steps", "210"]) == 0
    history = Run.read(tmp_path / "run").history()
    assert history.training[-1][0] == 210 and history.scores[-1][1] == pytest.approx(
        Run.read(STORED / method).history().scores[-1][1], abs=1
    )


def test_a_run_of_format_1_keeps_its_recipe():
    settings = Record.read(STORED / "hexsplat").settings
    assert (settings.huber_delta, settings.cooldown, settings.threshold_power, settings.random_until) == (0, 0, 0, 1)
    assert (settings.densify_above, settings.prune_cover) == (1e-3, 0) and Record.read(
        STORED / "hexsplat-2"
    ).settings.huber_delta


def test_killed_at_any_moment_it_opens_and_goes_on(tmp_path):
    steps = [step for step, _ in kill_repeatedly(tmp_path, 3)]
    assert steps == sorted(steps) and steps[-1] > 0


@pytest.mark.parametrize(
    "spoil", [lambda data: data[:5000], lambda data: data[:-9] + bytes([data[-9] ^ 1]) + data[-8:], lambda data: b""]
)
def test_a_damaged_checkpoint_falls_back_to_the_one_before(trainer, spoil):
    trainer.step()
    trainer.save()
    file = trainer.folder.path / "run.safetensors"
    file.write_bytes(spoil(file.read_bytes()))
    run = Run.read(file.parent)
    assert run.record.step == 600 and "is damaged" in run.warning and "at step 600" in run.warning


def test_a_step_whose_loss_is_not_finite_changes_nothing_and_repeats_pause_on_the_last_save(trainer, monkeypatch):
    saved = trainer.model.state()
    trainer.step()
    good, compare = trainer.model.state(), trainer.kernels.compare
    with monkeypatch.context() as patch:
        patch.setattr(
            trainer.kernels,
            "compare",
            lambda image, *rest: compare(image.index_fill_(1, torch.tensor([9]), torch.nan), *rest),
        )
        for _ in range(MOST_REJECTED - 1):
            trainer.step()
        assert same(good, trainer.model.state()) and not same(good, saved)
        with pytest.raises(UserError, match="paused at its last save, step 600"):
            trainer.step()
    assert same(saved, trainer.model.state())


def test_short_of_memory_it_stops_growing_and_out_of_memory_it_pauses_whole(trainer, monkeypatch):
    def fail(*arguments):
        raise MemoryError

    before = trainer.model.state()
    with monkeypatch.context() as patch:
        patch.setattr("hexsplat.core.kernels.cpu.nearest", fail)
        patch.setattr(
            "hexsplat.core.methods.gaussians.Gaussians.maintain", lambda self, frames, clock: [self.densify(clock)]
        )
        with pytest.raises(UserError, match="Memory ran out"):
            trainer.step()
    assert same(before, trainer.model.state())
    monkeypatch.setattr("hexsplat.core.training.trainer.free_bytes", lambda device: 0)
    with monkeypatch.context() as patch:
        patch.setattr(trainer.model, "state", fail)  # there is no memory for a copy
        trainer.step()
    assert trainer.record.settings.max_gaussians == len(before["gaussians.means.values"]) and "capped" in trainer.told[0]


def test_a_full_disk_is_told_and_training_goes_on(trainer, monkeypatch):
    def full(descriptor):
        raise OSError(28, "No space left on device")

    trainer.change(save_every=0.1)
    with monkeypatch.context() as patch:
        patch.setattr("os.fsync", full)
        trainer.train(lambda: trainer.told)
        trainer._await_save()
    assert "No space left" in trainer.told[0] and trainer.record.step > Run.read(trainer.folder.path).record.step == 600


def test_views_that_see_nothing_train(cpu, tmp_path):
    file = writers.blender(tmp_path / "scene") / "transforms_train.json"
    content = json.loads(file.read_text())
    content["frames"][0]["transform_matrix"] = [[1, 0, 0, 0], [0, 1, 0, 0], [0, 0, 1, -30], [0, 0, 0, 1]]
    file.write_text(json.dumps(content))
    for method in ("gaussians", "hexplane"):
        chosen = {"steps": 60, "triangulate": False, "random_points": 100, "first_grid": 8, "last_grid": 8, "rays": 64}
        with Trainer(Plan.of(file.parent, tmp_path / method, method=method, background="black", **chosen), cpu) as trainer:
            trainer.train()
        assert trainer.history.training[-1][2] < trainer.history.training[0][2]


def test_with_its_scene_gone_a_run_is_still_drawn_and_can_be_pointed_to_it(cpu, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    with Trainer(Plan.of(shutil.copytree(DEMO, tmp_path / "scene"), "run", **QUICK | {"steps": 5}), cpu) as trainer:
        trainer.train()
    (tmp_path / "scene").rename("moved")
    assert main(["render", "run", "--out", "drawn"]) == main(["export", "run", "--out", "a.spz"]) == 0
    assert len(Session.of_saved("run", "cpu").status().scene.views) == 124
    assert main(["eval", "run"]) == main(["train", "run", "--scene", str(writers.blender(tmp_path / "other"))]) == 1
    assert "point to it with --scene" in (errors := capsys.readouterr().err) and "is not the scene" in errors
    assert main(["train", "run", "--scene", "moved"]) == main(["eval", "run"]) == 0
    assert Record.read(tmp_path / "run").scene == str(tmp_path / "moved")


def test_a_run_that_another_is_training_is_followed_and_not_taken_over(trainer):
    frames = Queue()
    engine = Engine(Source(trainer.folder.path, device="cpu"), frames.put)
    try:
        engine.request(Request(odd_camera(), 0.5))
        first = frames.get(timeout=300).pixels
        trainer.act("reset opacity")
        trainer.step()
        trainer.save()
        while (later := frames.get(timeout=300).pixels).shape != first.shape or np.array_equal(first, later):
            pass
        engine.train(True)
        engine.call(id).result(300)
    finally:
        engine.close()
    assert engine.status.record.step == 601 and "another process" in engine.notices[-1].text


def test_a_last_save_that_fails_goes_elsewhere(cpu, moving_run, tmp_path, monkeypatch):
    def save_file(tensors, file, metadata):
        if file.is_relative_to(tmp_path):
            raise OSError(28, "No space left on device")
        safetensors.torch.save_file(tensors, file, metadata)

    with pytest.raises(UserError, match=r"No space.* so it is saved in") as failure:  # noqa: SIM117
        with Trainer(Plan.of(moving_run, tmp_path, steps=700), cpu) as trainer:
            trainer.step()
            monkeypatch.setattr("hexsplat.core.training.runs.save_file", save_file)
    assert Run.read(str(failure.value).rpartition("saved in ")[2][:-1]).record.step == 601


def test_a_mistake_in_the_users_own_loop_does_not_lose_the_run(cpu, moving_run, tmp_path):
    with pytest.raises(ZeroDivisionError), Trainer(Plan.of(moving_run, tmp_path, steps=700), cpu) as trainer:
        trainer.step()
        print(1 / 0)
    assert Record.read(tmp_path).step == 601


def test_a_run_is_shown_though_its_scene_may_not_be_read(moving_run, monkeypatch):
    monkeypatch.setattr(
        "hexsplat.core.training.roster.open_scene", Mock(side_effect=PermissionError(13, "Permission denied", "scene"))
    )
    engine = Engine(Source(moving_run, device="cpu"), print)
    count = engine.call(lambda session: session.model.count)
    engine.close()
    assert count.result() and not engine.failure and "Permission denied" in engine.notices[0].text


def test_a_checkpoint_that_cannot_be_followed_is_tried_once(moving_run, tmp_path):
    session = Session.of_saved(shutil.copytree(moving_run, tmp_path / "run"), "cpu")
    for file in tmp_path.glob("run/*.safetensors"):
        file.write_bytes(b"spoiled")
    with pytest.raises(UserError, match="damaged"):
        session.follow()
    assert not session.follow() and session.model.count


def test_a_run_of_format_2_has_its_settings_and_moments_under_their_new_names():
    run = Run.read(STORED / "hexsplat-2")
    with safe_open(STORED / "hexsplat-2/run.safetensors", "pt") as stored:
        settings = json.loads(stored.metadata()["record"])["settings"]
        assert torch.equal(splats_in(run.tensors, "exp_avg_sq").rows(), stored.get_tensor("gaussians.second"))
        assert torch.equal(run.tensors["motion.planes.exp_avg"], stored.get_tensor("motion.planes.first"))
    now = run.record.settings
    assert (now.huber_delta, now.threshold_power, now.densify_by) == (settings["knee"], settings["thrift"], "absolute")
    assert (now.antialias, now.refine_cameras, now.depth_weight) == ("off", "off", 0)
