"""Captures that do not fit in memory, and photos that are decoded while training runs."""

import json
import os
import shutil

import numpy as np
import pytest
import torch
from PIL import Image

from hexsplat.core.errors import UserError
from hexsplat.core.hexplane.photo_pool import PhotoPool
from hexsplat.core.scenes import DEMO, open_scene
from hexsplat.core.scenes.cache import Budget
from hexsplat.core.scenes.frames import Frames
from hexsplat.core.scenes.store import Store
from hexsplat.core.schedule import Clock
from hexsplat.core.settings import Settings
from hexsplat.core.training.plan import Plan
from hexsplat.core.training.results import evaluate
from hexsplat.core.training.session import Session
from hexsplat.core.training.trainer import GROWTH_BYTES, Trainer
from hexsplat.main import main
from tests.samples import QUICK, QUICK_FIELD
from tests.scenes import writers

CPU = torch.device("cpu")
PHOTO = 4 * 96 * 64  # bytes, in the writers' scenes
STORED = PHOTO + PHOTO // 4 + PHOTO // 16


def frames_of(views, device=0, host=0, store=10**4, downscale=1):
    """With budgets in photos."""
    return Frames(views, downscale, CPU, budget=Budget(device * PHOTO, host * PHOTO, store * STORED))


def train(cpu, scene, out, **chosen):
    told = []
    with Trainer(Plan.of(scene, out, **chosen), cpu, tell=told.append) as trainer:
        trainer.train()
    return trainer, told


@pytest.fixture
def views(tmp_path):
    return open_scene(writers.neural_3d_video(tmp_path / "scene")).train


def test_photos_are_the_same_wherever_they_are_kept(views):
    whole, split = frames_of(views, 1000), frames_of(views, 10, 20)
    split.load()
    assert split.cache.pixels.nbytes == 8 * PHOTO and len(Store().contents()) == len(views) - 24
    for index in range(len(views)):
        split.expect((index + 2) % len(views), 2)
        assert all(torch.equal(split.shot(index, factor)[1], whole.shot(index, factor)[1]) for factor in (2, 1))


def test_the_store_is_decoded_once_and_mends_what_is_missing_or_cut_short(views, monkeypatch):
    from hexsplat.core.scenes import images as module

    (first := frames_of(views)).load(range(40))
    expected, decoded, develop = first.shot(3)[1].clone(), [], module.develop
    os.truncate(first.cache.files[3], 100)
    monkeypatch.setattr(module, "develop", lambda view, *rest: decoded.append(view) or develop(view, *rest))
    (second := frames_of(views)).load()
    assert set(decoded) == set(views[40:])
    assert torch.equal(second.shot(3)[1], expected) and first.cache.files[3].stat().st_size == STORED
    Store().clear()
    assert torch.equal(second.shot(3)[1], expected)


def test_a_changed_source_or_size_is_decoded_afresh(tmp_path):
    views = open_scene(writers.llff(tmp_path)).train
    frames_of(views).load()
    Image.new("RGB", (96, 64), (9, 8, 7)).save(views[0].path)
    assert (frames_of(views).shot(0)[1] == torch.tensor([9, 8, 7, 255])).all()
    assert torch.equal(frames_of(views, downscale=2).shot(1)[1], frames_of(views, 100, downscale=2).shot(1)[1])


def test_the_store_keeps_to_its_limit_by_dropping_the_longest_unused(views, capsys):
    old, used, new = views[:12], views[12:24], views[24:36]
    for part in (used, old):
        (frames := frames_of(part, store=24)).load()
        for file in frames.cache.files.values():
            os.utime(file, (0, int(part is old)))
    kept = frames_of(used, store=24).cache.files
    (frames := frames_of(new, store=24)).load()
    assert set(Store().contents()) == {*kept.values(), *frames.cache.files.values()}
    with pytest.raises(UserError, match="raise --store-gb, or use --downscale 2"):
        frames_of(views, store=24)
    assert main(["store", "--json"]) == 0 and json.loads(capsys.readouterr().out)["photos"] == 24
    assert main(["store", "--clear"]) == 0 and not any(Store().folder.iterdir())


def test_a_shelf_gives_every_view_its_turn_with_its_own_pixels(views):
    frames, whole, seen = frames_of(views, 30), frames_of(views, 1000), []
    photos = PhotoPool(frames)
    for step in range(len(views)):
        seen += (pool := photos.stock(frames.share, Clock(step, 0, 0))).tolist()
        for view in pool:
            assert torch.equal(photos.pixels[photos.starts[view] :][: PHOTO // 4], whole.shot(view)[1].flatten(0, 1))
    assert np.bincount(seen).tolist() == [6] * len(views)


def test_gaussians_train_from_the_store_to_the_same_bits(cpu, tmp_path):
    chosen = QUICK | {"steps": 80, "downscale": 4, "half_size_until": 0.3}
    held, stored = (train(cpu, DEMO, tmp_path / str(gb), **chosen, cache_gb=gb)[0].model.state() for gb in (None, 1e-3))
    assert len(Store().contents()) > 50 and all(torch.equal(held[name], stored[name]) for name in held)


def test_a_field_trains_from_the_store_as_well(cpu, tmp_path, field_run):
    train(cpu, DEMO, tmp_path, **QUICK_FIELD, cache_gb=2e-3)
    stored, held = (evaluate(Session.of_saved(run, "cpu"))["psnr"] for run in (tmp_path, field_run))
    assert Store().contents() and stored > held - 0.7


def test_video_trains_through_all_three_stages_from_the_store(cpu, views, tmp_path):
    trainer, _ = train(
        cpu, tmp_path / "scene", tmp_path / "run", **QUICK_FIELD | {"steps": 60, "downscale": 1}, cache_gb=1e-3
    )
    assert Store().contents() and trainer.history.training[-1][2] < trainer.history.training[0][2]


@pytest.mark.parametrize("method", ["gaussians", "hexsplat"])
def test_training_starts_before_all_is_decoded(cpu, tmp_path, monkeypatch, method):
    monkeypatch.setattr("hexsplat.core.scenes.loader.Loader.fill", lambda self: None)
    train(cpu, DEMO, tmp_path, **QUICK | {"steps": 5}, method=method, cache_gb=1e-6)
    assert 5 <= len(Store().contents()) < 50


def test_a_photo_that_turns_out_to_be_damaged_is_told_once_and_left_out(cpu, tmp_path):
    scene = open_scene(shutil.copytree(DEMO, tmp_path / "scene"))
    for view in (scene.train[7], scene.test[0]):
        Image.open(view.path).save(view.path, "png")
        os.truncate(view.path, 2000)
    trainer, told = train(cpu, scene.folder, tmp_path / "run", **QUICK | {"steps": 150}, method="gaussians")
    assert [" ".join(told).count(view.name) for view in (scene.train[7], scene.test[0])] == [1, 1]
    assert evaluate(Session.of_saved(trainer.folder.path, "cpu"))["views"] == len(scene.test) - 1


def test_the_cap_follows_free_memory_and_time_cells_the_length(cpu, tmp_path, monkeypatch):
    monkeypatch.setattr("hexsplat.core.training.trainer.free_bytes", lambda device: 500_000 * GROWTH_BYTES)
    assert 490_000 < train(cpu, DEMO, tmp_path, **QUICK | {"steps": 1})[0].record.settings.max_gaussians < 500_000
    assert [Settings().for_capture(count).time_size for count in (24, 300, 1200)] == [64, 150, 600]
