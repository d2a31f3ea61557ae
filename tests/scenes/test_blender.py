import json

import pytest

from core.errors import UserError
from core.scenes import open_scene
from tests.scenes import writers
from tests.scenes.checks import assert_cameras_find_the_dot


@pytest.mark.parametrize("downscale", [1, 2, 3])
def test_cameras_agree_with_their_photos_at_any_size(tmp_path, downscale):
    scene = open_scene(writers.blender(tmp_path))
    assert scene.format == "blender"
    assert_cameras_find_the_dot(scene.train + scene.test, 12, downscale)


def test_one_map_takes_the_times_of_all_splits_to_0_and_1(tmp_path):
    times = {"train": [1.7e9 + k for k in range(2, 8)], "test": [1.7e9 + 2 * k for k in range(6)]}
    scene = open_scene(writers.blender(tmp_path, times))
    assert [view.time for view in scene.train] == pytest.approx([0.2, 0.3, 0.4, 0.5, 0.6, 0.7])
    assert [view.time for view in scene.test] == pytest.approx([0, 0.2, 0.4, 0.6, 0.8, 1])


def test_a_file_saved_on_windows_gives_the_same_cameras(tmp_path):
    file = writers.blender(tmp_path) / "transforms_train.json"
    file.write_text(file.read_text().replace("/", "\\\\"), "utf-8-sig", newline="\r\n")
    assert_cameras_find_the_dot(open_scene(tmp_path).train)


def test_missing_and_foreign_images_are_skipped_and_listed(tmp_path):
    (writers.blender(tmp_path) / "train/r_1.png").unlink()
    (tmp_path / "train/r_4.png").write_text("not a picture")
    scene = open_scene(tmp_path)
    assert scene.skipped == ["./train/r_1", "./train/r_4"]
    assert_cameras_find_the_dot(scene.train, 4)


def test_holdout_applies_only_to_a_scene_without_test_views(tmp_path):
    scene = open_scene(writers.blender(tmp_path / "a", splits=["train"]), holdout=4)
    assert [view.path.stem for view in scene.test] == ["r_0", "r_4"] and len(scene.train) == 4
    assert len(open_scene(writers.blender(tmp_path / "b"), holdout=4).train) == 6


@pytest.mark.parametrize(
    ("key", "value", "cause"),
    [
        ("transform_matrix", [[1, 0], [0, 1]], "Frame 3 .* not 4 rows of 4"),
        ("transform_matrix", [[float("nan")] * 4] * 4, "r_2.png .* not a finite"),
        ("transform_matrix", [[1] * 4] * 4, "r_2.png is not a rotation"),
        ("camera_angle_x", 40, "radians"),
        ("time", 0.5, "Frame 1 .* has no 'time'"),
    ],
)
def test_an_unusable_frame_is_named(tmp_path, key, value, cause):
    file = writers.blender(tmp_path) / "transforms_train.json"
    content = json.loads(file.read_text())
    content["frames"][2][key] = value
    file.write_text(json.dumps(content))
    with pytest.raises(UserError, match=cause):
        open_scene(tmp_path)
