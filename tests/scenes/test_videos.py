"""Scenes from one video, and from a rig's."""

import numpy as np
import pytest
from PIL import Image
from scipy.spatial.distance import pdist
from scipy.spatial.transform import Rotation

from hexsplat.core.errors import UserError
from hexsplat.core.extent import Extent
from hexsplat.core.orbits import orbit_among
from hexsplat.core.scenes import DEMO, open_scene
from hexsplat.core.solving.prepare import prepare
from hexsplat.core.solving.sound import starts_of
from hexsplat.core.training.plan import Plan
from hexsplat.core.training.results import evaluate
from hexsplat.core.training.session import Session
from hexsplat.core.training.trainer import Trainer
from tests.scenes import writers

MIDDLE = list(writers.room_poses(3))[1]
WALK = list(writers.room_poses(72))[24:48]
PAN = [
    MIDDLE @ np.block([[Rotation.from_euler("y", 0.01 * k - 0.1).as_matrix(), np.zeros((3, 1))], [0, 0, 0, 1]])
    for k in range(24)
]


def film(path, poses, ball=True):
    times = np.linspace(0.2, 0.8, len(poses))
    pictures = [
        writers.textured_room(pose, ball=writers.ball_at(t if ball else 0.5)) for pose, t in zip(poses, times, strict=True)
    ]
    return writers.video(path, pictures)


def turns(poses):
    return Rotation.from_matrix([poses[0][:3, :3].T @ pose[:3, :3] for pose in poses])


@pytest.mark.parametrize("poses", [WALK, PAN, [MIDDLE] * 24], ids=["walk", "pan", "tripod"])
def test_a_clip_of_something_moving_keeps_every_frame_and_is_solved_on_what_is_still(tmp_path, poses):
    told = prepare(film(tmp_path / "clip.mp4", poses), tmp_path / "scene")
    assert told.startswith("Placed 24 of 24 images. Something moves") and ("one place" in told) == (poses is not WALK)
    plan = Plan.of(tmp_path / "scene")
    assert plan.record.duration == pytest.approx(23 / 30) and plan.record.settings.has_lives
    found = [view.camera.world_from_camera for view in plan.scene.train]
    assert np.degrees((turns(found).inv() * turns(poses)).magnitude().max()) < 0.7
    if poses is WALK:
        ours, true = (pdist([pose[:3, 3] for pose in each]) for each in (found, poses))
        np.testing.assert_allclose(ours / ours.max(), true / true.max(), atol=0.03)


def test_a_pan_across_a_still_scene_is_still_unless_the_user_says_and_is_trimmed_and_reduced(tmp_path):
    clip = film(tmp_path / "clip.mp4", PAN, ball=False)
    assert "Placed 24 of 24 images. Nothing moves" in prepare(clip, tmp_path / "still")
    assert Plan.of(tmp_path / "still").record.settings.method == "gaussians"
    assert "reduced to 160" in prepare(clip, tmp_path / "moving", moving=True, start=0.2, end=0.5, size=160)
    scene = open_scene(tmp_path / "moving")
    assert (len(scene.train), scene.train[0].size, scene.seconds) == (10, (160, 120), pytest.approx(0.3))
    with pytest.raises(UserError, match="fewer than 3 of its frames"):
        prepare(clip, tmp_path / "none", start=5)


def test_a_clip_trains_and_its_orbit_shows_only_what_was_filmed(tmp_path, cpu):
    prepare(film(tmp_path / "clip.mp4", PAN), tmp_path / "scene")
    with Trainer(Plan.of(tmp_path / "scene", tmp_path / "run", holdout=6, downscale=4, steps=700), cpu) as trainer:
        trainer.train()
    session = Session.of_saved(tmp_path / "run")
    assert evaluate(session)["psnr"] > 27 and session.model.moving().any()
    for time in (None, 0.0, 1.0):
        for shot in orbit_among(session.cameras.train, session.model.extent, time).frames[::20]:
            assert session.model.draw(shot.camera(40, 30), shot.time, (0, 0, 0)).alpha.min() > 0.6


def test_the_orbit_of_a_capture_from_all_sides_goes_round_among_its_cameras():
    scene = open_scene(DEMO)
    extent = Extent.of_capture([view.camera for view in scene.train], scene.points)
    eyes = np.array([shot.world_from_camera[:3, 3] for shot in orbit_among(scene.train, extent, 0.5).frames])
    heights = [view.camera.eye[2] for view in scene.train]
    assert np.linalg.norm(eyes, axis=1) == pytest.approx(4.6, rel=0.03) and np.ptp(eyes[:, :2], axis=0).min() > 6
    assert min(heights) < eyes[:, 2].min() <= eyes[:, 2].max() < max(heights)


NOISE = np.random.default_rng(0).normal(0, 0.1, 48_000)


def test_a_rigs_videos_are_aligned_by_their_sound_and_their_cameras_found(tmp_path):
    (tmp_path / "videos").mkdir()
    poses, firsts = list(writers.room_poses(5)), (3, 0, 7, 2, 5)
    for k, (pose, first) in enumerate(zip(poses, firsts, strict=True)):
        pictures = [writers.textured_room(pose, ball=writers.ball_at(number / 20)) for number in range(first, 12 + k)]
        sound = NOISE[first * 16_000 // 30 :][:16_000] + np.random.default_rng(k + 1).normal(0, 0.05, 16_000)
        writers.video(tmp_path / f"videos/phone {k}.mp4", pictures, sound=sound)
    assert prepare(tmp_path / "videos", tmp_path / "scene").startswith(
        "Placed 5 of 5 cameras, at 5 instants. By their sound"
    )
    scene = open_scene(tmp_path / "scene")
    for view, pose in zip(scene.train[::5], poses, strict=True):
        assert (
            np.abs(np.asarray(Image.open(view.path), int) - writers.textured_room(pose, ball=writers.ball_at(0.35))).mean()
            < 3
        )
    ours, true = pdist([view.camera.eye for view in scene.train[::5]]), pdist([pose[:3, 3] for pose in poses])
    np.testing.assert_allclose(ours / ours.max(), true / true.max(), atol=0.02)

    kept = Plan.of(tmp_path / "scene", exclude=["phone_2", "*4/*"]).scene.train
    assert {view.name.split("/")[0] for view in kept} == {"phone_0", "phone_1", "phone_3"}
    with pytest.raises(UserError, match="matches no view"):
        Plan.of(tmp_path / "scene", exclude=["phone_9"])


def test_silence_and_unrelated_sound_align_nothing(tmp_path):
    sounds = (None, NOISE[:16_000], NOISE[32_000:], 0 * NOISE, NOISE[4000:20_000])
    videos = [
        writers.video(tmp_path / f"{k}.mp4", [Image.new("RGB", (16, 16))] * 3, sound=each) for k, each in enumerate(sounds)
    ]
    assert starts_of(videos) == [None, 0, None, None, pytest.approx(0.25, abs=1e-3)]
    assert starts_of(videos[:4]) == [None] * 4
