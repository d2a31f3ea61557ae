"""A run keeps its own views, whatever becomes of its scene."""

import json
import shutil

import pytest
from PIL import Image

from hexsplat.core.errors import UserError
from hexsplat.core.scenes import DEMO
from hexsplat.core.training.plan import Plan
from hexsplat.core.training.results import evaluate
from hexsplat.core.training.session import Session
from hexsplat.core.training.trainer import Trainer
from tests.samples import STORED
from tests.scenes import writers

SMALL = {"steps": 5, "random_points": 100, "triangulate": False, "nodes": 16, "plane_size": 4, "time_size": 4}


def begin(cpu, scene, run, **chosen):
    with Trainer(Plan.of(scene, run, **SMALL | chosen), cpu) as trainer:
        trainer.train()
    return trainer.scene


def described(scene):
    return {(split, view.name, view.time) for split in ("train", "test") for view in getattr(scene, split)}


def edit_frames(file, change):
    content = json.loads(file.read_text())
    file.write_text(json.dumps(content | {"frames": change(content["frames"])}))


def test_views_keep_their_split_and_time_as_photos_go_come_and_return(cpu, tmp_path):
    file = writers.blender(tmp_path / "scene", {"train": range(6)}, ["train"]) / "transforms_train.json"
    before, whole = described(begin(cpu, file.parent, tmp_path / "run", holdout=3)), file.read_text()
    shutil.copy(file.with_name("train") / "r_1.png", file.with_name("train") / "added.png")
    edit_frames(file, lambda frames: [frames[1] | {"file_path": "./train/added", "time": 20}, *frames[1:]])
    told = []
    with Trainer(Plan.of(tmp_path / "run", steps=8), cpu, tell=told.append) as trainer:
        assert described(trainer.scene) == before - {("test", "./train/r_0", 0)}
    assert "./train/added" in told[0] and "./train/r_0" in told[1]
    file.write_text(whole)
    assert described(Plan.of(tmp_path / "run").scene) == before


@pytest.mark.parametrize("fault", ["missing", "cut short", "masked"])
def test_a_view_that_cannot_be_scored_is_told_and_does_not_count(cpu, tmp_path, fault):
    scene = writers.colmap(tmp_path / "scene")
    if fault == "masked":
        Image.new("L", (96, 64)).save(scene / "images/shot_3_mask.png")
    begin(cpu, scene, tmp_path / "run", holdout=3)
    photo = scene / "images/shot_3.png"
    if fault != "masked":
        photo.write_bytes(photo.read_bytes()[: 100 * (fault == "cut short")])
    session, told = Session.of_saved(tmp_path / "run", "cpu"), []
    session.tell = told.append
    result = evaluate(session)
    assert (result["views"], result["skipped"]) == (1, 1) and "shot_3.png" in told[0]
    if fault == "masked":
        assert session.status().history.scores[-1][1] == pytest.approx(result["psnr"]) and result["psnr"] < 40


def test_other_photos_from_the_same_cameras_are_refused_but_the_same_in_another_format_are_not(cpu, tmp_path):
    begin(cpu, DEMO, tmp_path / "run", downscale=8)
    copy = shutil.copytree(DEMO, tmp_path / "copy")
    for photo in copy.glob("train/*"):
        Image.open(photo).reduce(2).save(photo.with_suffix(".png"), compress_level=1)
        photo.unlink()
    assert len(Plan.of(tmp_path / "run", scene=copy).scene.train) == 100
    for photo in copy.glob("train/*"):
        Image.open(photo).transpose(Image.Transpose.FLIP_LEFT_RIGHT).save(photo, compress_level=1)
    with pytest.raises(UserError, match="its photos show something else"):
        Plan.of(tmp_path / "run", scene=copy)


@pytest.mark.parametrize("stored", [False, True])
def test_a_scene_that_shares_a_few_cameras_is_refused(tmp_path, moving_run, stored):
    copy = shutil.copytree(DEMO, tmp_path / "copy")
    for file in copy.glob("*.json"):
        content = json.loads(file.read_text())
        for frame in content["frames"][10:]:
            frame["transform_matrix"][2][3] += 0.5
        file.write_text(json.dumps(content))
    with pytest.raises(UserError, match="its cameras are elsewhere"):
        Plan.of(STORED / "hexsplat-2" if stored else moving_run, tmp_path / "run", scene=copy)


def test_a_run_stored_without_names_finds_its_views_by_their_poses(cpu, tmp_path):
    copy = shutil.copytree(DEMO, tmp_path / "copy")
    edit_frames(copy / "transforms_train.json", lambda frames: frames[:0:-1])
    with Trainer(Plan.of(STORED / "hexsplat-2", tmp_path / "run", scene=copy), cpu) as trainer:
        assert [view.path.stem for view in trainer.scene.train] == [f"{k:03}" for k in range(1, 100)]
    assert len(Plan.of(tmp_path / "run", scene=DEMO).scene.train) == 100


def test_a_fixed_cameras_missing_frame_is_not_taken_from_another_time(cpu, tmp_path):
    before = described(begin(cpu, writers.panoptic(tmp_path / "scene"), tmp_path / "run"))
    (tmp_path / "scene/ims/2/000001.png").unlink()
    assert before - described(Plan.of(tmp_path / "run").scene) == {("train", "2/000001.png", 0.5)}
