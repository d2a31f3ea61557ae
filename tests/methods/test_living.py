import numpy as np
import pytest
import torch
from PIL import Image

from hexsplat.core.camera import Camera
from hexsplat.core.scenes import DEMO
from hexsplat.core.scenes.frames import Frames
from hexsplat.core.settings import Settings
from hexsplat.core.splats.seeds import seeds_of
from hexsplat.core.training.plan import Plan
from hexsplat.core.training.results import evaluate
from hexsplat.core.training.session import Session
from hexsplat.core.training.trainer import Trainer
from tests.scenes.writers import ball_at, room_poses, textured_room

POSE = list(room_poses(9))[4]
CAMERA = Camera(POSE, 78, 78, 48, 36, 96, 72)


def redness(picture):
    return picture[..., 0] - picture[..., 1] > 0.3


def drawn(session, time):
    return session.model.draw(CAMERA, time, (1, 1, 1)).colour.permute(1, 2, 0).numpy().copy()


@pytest.mark.parametrize("time", [0, 1 / 18, 4 / 9, 0.5, 1])
def test_the_ball_is_in_its_place_at_the_instants_and_between_them(rig_run, time):
    ours = redness(drawn(Session.of_saved(rig_run), time))
    true = redness(np.asarray(textured_room(POSE, (96, 72), 78, ball_at(time))) / 255)
    assert (ours & true).sum() > 0.75 * (ours | true).sum()


def test_what_does_not_move_does_not_flicker(rig_run):
    session = Session.of_saved(rig_run)
    pictures = np.array([drawn(session, time) for time in np.linspace(0, 1, 19)])
    assert np.median(np.ptp(pictures[:, :12], axis=0)) == 0 and pictures[:, :12].std(0).mean() < 0.004


def test_seeds_lie_on_the_ball_and_go_its_way(rig_run, cpu):
    session = Session.of_saved(rig_run)
    found = seeds_of(Frames(session.scene().train, 1, cpu.device), session.model.extent, np.random.default_rng(0), print)
    seeds = found[4]
    assert len(found) == 10 and np.median(np.linalg.norm(seeds.points - ball_at(seeds.time), axis=1)) < 0.9
    true = (ball_at(5 / 9) - ball_at(3 / 9)) * 4.5
    assert np.linalg.norm(np.median(seeds.velocities, 0) - true) < 0.5 * np.linalg.norm(true)


def test_trails_follow_the_ball(rig_run):
    trails = Session.of_saved(rig_run).renderer.trails
    assert np.linalg.norm(np.median(trails[[12, 36]], 1) - [ball_at(12 / 47), ball_at(36 / 47)], axis=1).max() < 0.9


def test_moving_psnr_pools_the_pixels_that_differ_from_the_cameras_median(rig_run):
    session = Session.of_saved(rig_run)
    views = session.scene().test
    photos = np.array([Image.open(view.path) for view in views]) / 255
    errors = np.square(np.array([drawn(session, view.time) for view in views]).clip(max=1) - photos)
    moving = (np.abs(photos - np.median(photos, 0)) > 0.1).any(3)
    result = evaluate(session, per_view=True)
    assert result["moving_psnr"] == pytest.approx(-10 * np.log10(errors[moving].mean()), abs=0.02)
    assert [each["psnr"] for each in result["per_view"]] == pytest.approx(-10 * np.log10(errors.mean((1, 2, 3))), abs=0.02)


def test_it_is_continued_with_its_lives_and_densified_by_hand(rig_run, cpu, tmp_path):
    before = Session.of_saved(rig_run)
    with Trainer(Plan.of(rig_run, tmp_path, steps=1100), cpu) as trainer:
        assert torch.equal(trainer.model.gaussians.table.values, before.model.gaussians.table.values)
        trainer.act("densify")
        trainer.train()
    after = Session.of_saved(tmp_path)
    assert after.model.moving().sum() > before.model.moving().sum()
    assert evaluate(after)["psnr"] > evaluate(before)["psnr"] - 1


def test_the_kind_of_motion_the_length_and_the_cap_follow_the_capture(rig_run):
    scene = Session.of_saved(rig_run).record.scene
    assert [Plan.of(each).record.settings.motion for each in (scene, DEMO)] == ["lives", "planes"]
    assert Plan.of(scene, motion="planes").record.settings.max_gaussians is None
    half, whole = (Settings(method="hexsplat", motion="lives").for_lives(27 * n, n, 27, 640 * 360) for n in (75, 150))
    assert (half["steps"], whole["steps"]) == (15_000, 30_000) and half["max_gaussians"] < whole["max_gaussians"]
