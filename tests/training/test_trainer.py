import shutil
from dataclasses import replace

import pytest
import torch

from hexsplat.core.errors import UserError
from hexsplat.core.scenes import DEMO
from hexsplat.core.training.history import EVENTS
from hexsplat.core.training.plan import Plan, Source
from hexsplat.core.training.record import Record
from hexsplat.core.training.results import evaluate, export
from hexsplat.core.training.runs import Run
from hexsplat.core.training.session import Session
from hexsplat.core.training.trainer import Trainer
from tests.samples import QUICK, QUICK_FIELD
from tests.scenes import writers


def train(cpu, path, out=None, stop=None, **chosen):
    with Trainer(Plan.of(path, out, **chosen), cpu) as trainer:
        trainer.train(lambda: trainer.record.step == stop)
    return trainer


def psnr_of(folder):
    return evaluate(Session(Source(folder, device="cpu")))["psnr"]


def test_motion_is_learned(cpu, tmp_path):
    for method in ("auto", "gaussians"):
        train(cpu, DEMO, tmp_path / method, **QUICK | {"steps": 2500, "downscale": 4}, method=method)
    assert Record.read(tmp_path / "auto").settings.method == "hexsplat"
    assert psnr_of(tmp_path / "auto") > max(psnr_of(tmp_path / "gaussians") + 3, 25)


def test_the_papers_recipe_grows_and_learns(cpu, tmp_path):
    trainer = train(cpu, DEMO, tmp_path, **QUICK, method="gaussians", preset="paper", reset_every=0.3)
    assert trainer.model.count > QUICK["random_points"] and psnr_of(tmp_path) > 20


@pytest.mark.parametrize("method", ["gaussians", "hexplane", "hexsplat"])
def test_stopped_and_continued_equals_unbroken_to_the_bit(cpu, tmp_path, method):
    chosen = QUICK | QUICK_FIELD | {"steps": 160, "method": method}
    train(cpu, DEMO, tmp_path / "whole", **chosen)
    train(cpu, DEMO, tmp_path / "broken", stop=47, **chosen)
    train(cpu, tmp_path / "broken")
    whole, broken = (Run.read(tmp_path / name).tensors for name in ("whole", "broken"))
    assert all(torch.equal(whole[name], broken[name]) for name in whole if not name.startswith("history"))
    assert torch.equal(whole["history.scores"], broken["history.scores"])


@pytest.mark.parametrize("points", [0, 1, 3, 150])
def test_any_number_of_starting_points_trains(cpu, tmp_path, points):
    scene = writers.colmap(tmp_path / "scene", points=points)
    history = train(
        cpu, scene, tmp_path / "run", steps=200, random_points=200, triangulate=False, background="black"
    ).history.training
    assert history[-1][2] < 0.7 * history[0][2]


def test_seconds_fit_the_whole_schedule(cpu, tmp_path, monkeypatch):
    ticks = iter(range(10**6))
    monkeypatch.setattr("hexsplat.core.training.trainer.perf_counter", lambda: next(ticks) / 100)
    trainer = train(cpu, DEMO, tmp_path, **{name: QUICK[name] for name in QUICK.keys() - {"steps"}}, seconds=1.0)
    assert trainer.finished and trainer.record.train_seconds == pytest.approx(1, abs=0.02)
    assert trainer.model.contents(0).harmonics[:, 15].any()


def test_a_run_is_never_overwritten_nor_written_twice_at_once(cpu, moving_run, tmp_path):
    run = shutil.copytree(moving_run, tmp_path / "run")
    with pytest.raises(UserError, match="already holds a run"):
        Plan.of(DEMO, run)
    with Trainer(Plan.of(run), cpu), pytest.raises(UserError, match="another process"):
        Trainer(Plan.of(run), cpu)


def test_a_finished_run_trains_further_but_keeps_its_shape(cpu, moving_run, tmp_path):
    assert train(cpu, moving_run, tmp_path, steps=620).record.step == 620
    assert Record.read(moving_run).step == 600
    with pytest.raises(UserError, match="--downscale cannot change"):
        Plan.of(moving_run, downscale=2)


def test_a_new_length_rewinds_the_warm_up_only_if_that_was_hurried(moving_run):
    trial = Record.read(moving_run)
    longer = trial.continued(steps=60_000)
    assert [replace(longer, step=step).clock.progress for step in (600, 30_000, 60_000)] == pytest.approx([0.01, 0.5, 1])
    real = replace(trial, step=5000, settings=replace(trial.settings, steps=5000))
    assert real.continued(steps=60_000).clock.progress == real.settings.widen_until
    assert real.continued(steps=5100).clock.progress == 0.75


@pytest.mark.parametrize(
    ("chosen", "seeds"), [(QUICK | {"steps": 1200}, 3), (QUICK_FIELD | {"steps": 600}, 1)], ids=["hexsplat", "hexplane"]
)
def test_a_short_trial_continued_ends_as_a_run_of_that_length_does(cpu, tmp_path, chosen, seeds):
    gaps = []
    for seed in range(seeds):  # Gaussians' scores differ by half a decibel from one to the next
        whole, trial = tmp_path / f"whole {seed}", tmp_path / f"trial {seed}"
        train(cpu, DEMO, whole, seed=seed, **chosen)
        train(cpu, DEMO, trial, seed=seed, **chosen | {"steps": 30})
        train(cpu, trial, steps=chosen["steps"])
        gaps.append(psnr_of(whole) - psnr_of(trial))
    assert sum(gaps) / seeds < 0.5


def test_a_mistyped_length_is_put_right_by_the_right_one(cpu, tmp_path):
    for name in ("whole", "mistyped"):
        train(cpu, DEMO, tmp_path / name, stop=40, **QUICK | {"steps": 160})
    assert train(cpu, tmp_path / "mistyped", steps=16).finished
    whole, mistyped = (train(cpu, tmp_path / name, steps=160).model.state() for name in ("whole", "mistyped"))
    torch.testing.assert_close(mistyped, whole)


def test_the_library_takes_the_flags_names_and_strings_for_paths(moving_run, tmp_path):
    with Trainer(Plan.of(str(moving_run), str(tmp_path / "run"), device="cpu", scene=str(DEMO))) as trainer:
        assert trainer.kernels.device.type == "cpu"
    assert list(export(Session.of_saved(moving_run, "cpu"), str(tmp_path / "a.ply"))) and (tmp_path / "a.ply").exists()
    for chosen, cause in (
        ({"stpes": 5}, "no setting called stpes"),
        ({"steps": "5"}, "whole number"),
        ({"device": "tpu"}, "tpu"),
    ):
        with pytest.raises(UserError, match=cause):
            Plan.of(DEMO, **chosen)


def test_settings_changed_live_take_effect_and_are_saved_with_the_history(cpu, moving_run, tmp_path):
    with Trainer(Plan.of(moving_run, tmp_path, steps=700), cpu) as trainer:
        trainer.change(opacity_rate=0.0)
        before = trainer.model.state()
        trainer.step()
        kept = {name for name, each in trainer.model.state().items() if torch.equal(each, before[name])}
        with pytest.raises(UserError, match="--ssim-weight must be from 0 to 1"):
            trainer.change(ssim_weight=2)
    assert {name for name in kept if name.endswith(".values")} == {"gaussians.logits.values"}
    run = Run.read(tmp_path)
    assert run.record.settings.opacity_rate == 0 and run.history().training[0][0] == 20
    assert [EVENTS[int(event)] for _, event in run.history().events[-2:]] == ["continue", "change settings"]


def test_a_failed_save_leaves_the_last_one_whole(cpu, moving_run, tmp_path, monkeypatch):
    def full(descriptor):
        raise OSError(28, "No space left on device")

    trainer = Trainer(Plan.of(moving_run, tmp_path, steps=700), cpu)
    trainer.step()
    monkeypatch.setattr("os.fsync", full)
    with pytest.raises(UserError, match="No space"):
        trainer.close()
    assert Run.read(tmp_path).record.step == 600 and not list(tmp_path.glob("*.partial"))
