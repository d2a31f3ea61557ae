"""Ordinary faults of a capture give the result of the clean one."""

import json
import shutil

import numpy as np
import pytest
from PIL import Image

from hexsplat.core.camera import Camera
from hexsplat.core.formats.camera_paths import write_path
from hexsplat.core.formats.splat_files import read_splats
from hexsplat.core.path import CameraPath, Shot
from hexsplat.core.scenes import DEMO, open_scene
from hexsplat.core.training.plan import Plan
from hexsplat.core.training.results import evaluate
from hexsplat.core.training.session import Session
from hexsplat.core.training.trainer import Trainer
from hexsplat.main import main
from tests.samples import QUICK, QUICK_FIELD
from tests.scenes import writers

MAP = np.array([5.4e6, -4.1e5, 300.0])


def train(cpu, scene, out, **chosen):
    with Trainer(Plan.of(scene, out, **chosen), cpu) as trainer:
        trainer.train()
    return trainer


def demo_in_other_units(folder, scale, shift):
    for file in shutil.copytree(DEMO, folder).glob("*.json"):
        content = json.loads(file.read_text())
        for frame in content["frames"]:
            for row, offset in zip(frame["transform_matrix"], shift, strict=False):
                row[3] = scale * row[3] + offset
        file.write_text(json.dumps(content))
    return folder


@pytest.mark.parametrize(("scale", "shift"), [(1000, [0] * 3), (1, MAP)])
def test_millimetres_and_map_coordinates_train_as_well(cpu, tmp_path, moving_run, field_run, scale, shift):
    scene = demo_in_other_units(tmp_path / "scene", scale, shift)
    for clean, chosen in ((moving_run, QUICK), (field_run, QUICK_FIELD)):
        train(cpu, scene, tmp_path / clean.name, **chosen)
        ours, theirs = (evaluate(Session.of_saved(run, "cpu"))["psnr"] for run in (tmp_path / clean.name, clean))
        assert ours == pytest.approx(theirs, abs=0.4)


def test_exports_and_paths_stay_in_map_coordinates(cpu, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    train(cpu, demo_in_other_units(tmp_path / "scene", 1, MAP), "run", **QUICK | {"steps": 100})
    assert main(["export", "run", "--out", "far.spz", "--no-upright"]) == 1 and "map coordinates" in capsys.readouterr().err
    pose = Camera.looking_at(MAP + np.array([0, -4, 1]), MAP, (0, 0, 1), 1, 1, 1).world_from_camera
    write_path(tmp_path / "path.json", CameraPath((Shot(pose, 0.7, 0, 0),), width=64, height=64))
    assert (
        main(["export", "run", "--out", "far.ply"])
        == main(["render", "far.ply", "--path", "path.json", "--out", "seen"])
        == 0
    )
    file = read_splats(tmp_path / "far.ply")
    assert np.abs(file.origin - MAP).max() < 1 and len(np.unique(file.rows[:, 0])) > 0.95 * len(file.rows)
    assert 0.1 < (np.asarray(Image.open("seen/00000.png")).min(2) < 225).mean() < 0.6


def test_transparent_areas_collect_no_floaters(moving_run):
    model, view = Session.of_saved(moving_run, "cpu").model, open_scene(DEMO).test[5]
    alpha = model.draw(view.camera, view.time, (1, 1, 1)).alpha.numpy()
    assert alpha[np.asarray(Image.open(view.path).getchannel("A").reduce(40).resize((400, 400))) == 0].mean() < 0.003


def room(folder, spoil):
    (folder / "images").mkdir(parents=True)
    frames = []
    for k, pose in enumerate(writers.room_poses(10)):
        frames.append({"file_path": f"images/{k}.png", "transform_matrix": (pose * [1, -1, -1, 1]).tolist()})
        pixels = 50 + 0.5 * np.asarray(writers.textured_room(pose, (64, 48), 400))
        Image.fromarray(spoil(k, pixels, frames[-1]).astype(np.uint8)).save(folder / frames[-1]["file_path"])
    (folder / "transforms.json").write_text(json.dumps({"fl_x": 400, "frames": frames}))
    return folder


@pytest.mark.parametrize("method", ["gaussians", "hexplane"])
def test_what_a_mask_hides_changes_nothing(cpu, tmp_path, method):
    def run(level):
        def spoil(k, pixels, frame):
            pixels[:, :20], frame["mask_path"] = level, "../mask.png"
            return pixels

        chosen = QUICK_FIELD | {"method": method, "downscale": 1, "steps": 30, "triangulate": False, "random_points": 500}
        return train(cpu, room(tmp_path / str(level), spoil), tmp_path / f"run {level}", **chosen).history

    Image.fromarray(np.broadcast_to(np.arange(64) >= 20, (48, 64)).copy()).save(tmp_path / "mask.png")
    dark, light = run(0), run(255)
    assert dark.scores == light.scores and dark.scores[-1][1] > dark.scores[0][1]


def test_opaque_photos_leave_no_holes_but_a_plain_backdrop_stays_empty(cpu, tmp_path):
    def alpha(name, spoil):
        chosen = {"steps": 400, "triangulate": False, "random_points": 1000}
        trainer = train(cpu, room(tmp_path / name, spoil), tmp_path / f"{name} run", **chosen)
        return trainer.model.draw(trainer.scene.train[4].camera, 0, (0, 0, 0)).alpha.mean()

    assert alpha("pale", lambda k, pixels, frame: 200 + pixels / 5) > 0.95
    assert alpha("white", lambda k, pixels, frame: 0 * pixels + 255) < 0.5


def test_drifting_exposure_is_learned(cpu, tmp_path):
    gains = np.exp(0.25 * (-1) ** np.arange(10))
    scene = demo_in_other_units(tmp_path / "scene", 1, [0] * 3)
    content = json.loads((scene / "transforms_train.json").read_text())
    content["frames"] = content["frames"][40:50]
    for frame, gain in zip(content["frames"], gains, strict=True):
        rgba = np.asarray(Image.open(scene / frame["file_path"]).reduce(5)) / 255
        Image.fromarray((180 * gain * rgba[..., :3] * rgba[..., 3:]).astype(np.uint8)).save(
            scene / frame["file_path"], lossless=True
        )
    (scene / "transforms_train.json").write_text(json.dumps(content))
    chosen = {
        "method": "gaussians",
        "exposure": "on",
        "sh_degree": 0,
        "steps": 500,
        "triangulate": False,
        "random_points": 3000,
    }
    learned = train(cpu, scene, tmp_path / "run", **chosen, background="black").model.state()["exposure.log_gains"].mean(1)
    assert np.abs((learned - learned.mean()).numpy() + np.log(gains)).mean() < 0.07
