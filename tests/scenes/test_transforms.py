import json

import pytest

from hexsplat.core.errors import UserError
from hexsplat.core.scenes import open_scene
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


@pytest.mark.parametrize("radial", [0, 0.4])
def test_nerfstudio_frames_have_their_own_lenses_splits_times_and_points(tmp_path, radial):
    def edit(content):
        content |= {
            "val_filenames": ["./images/1.png"],
            "test_filenames": ["images\\4.png"],
            "ply_file_path": "sparse_pc.ply",
        }
        for k, frame in enumerate(content["frames"]):
            frame["time"] = 100 + 2 * k

    header = "".join(
        f"property {kind}\n" for kind in ("float x", "float y", "float z", "uint8 red", "uint8 green", "uint8 blue")
    )
    (tmp_path / "sparse_pc.ply").write_text(
        f"ply\nformat ascii 1.0\nelement vertex 2\n{header}end_header\n1 2 3 255 51 0\n4 5 6e0 0 0 0"
    )
    scene = open_scene(writers.nerfstudio(tmp_path, edit, radial))
    assert_cameras_find_the_dot(scene.views)
    assert [[view.time for view in split] for split in (scene.train, scene.val, scene.test)] == [
        [0, 0.4, 0.6, 1],
        [0.2],
        [0.8],
    ]
    assert scene.points.tolist() == [[1, 2, 3], [4, 5, 6]] and scene.colours[0].tolist() == [1, 0.2, 0]


@pytest.mark.parametrize("sized", [True, False])
def test_only_a_reduced_copy_of_the_images(tmp_path, sized):
    def edit(content):
        for fields in (content, *content["frames"]):
            fields |= {key: 4 * fields[key] for key in fields.keys() & {"w", "h", "fl_x", "fl_y", "cx", "cy"}}
        if not sized:
            del content["w"], content["h"]

    assert_cameras_find_the_dot(open_scene(writers.nerfstudio(tmp_path, edit, images="images_4")).train)


def test_equal_times_are_a_still_scene(tmp_path):
    scene = open_scene(writers.blender(tmp_path, {"train": [7] * 6, "test": [7] * 6}))
    assert scene.format == "blender" and {view.time for view in scene.views} == {0}


def test_a_fisheye_is_straightened(tmp_path):
    writers.nerfstudio(tmp_path, lambda content: content.update(camera_model="OPENCV_FISHEYE", k1=0), radial=-1 / 3)
    assert_cameras_find_the_dot(open_scene(tmp_path).train)  # atan(r) is r - r³/3 as far out as the dot is


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"camera_model": "ORTHOPHOTO"}, r"0.png is ORTHOPHOTO, which is not supported"),
        ({"w": 64, "h": 64}, r"0.png is 96×64, not the shape of its calibration"),
        ({"test_filenames": ["images/9.png"]}, r"lists images/9.png"),
        ({"frames": [{}] * 200_001}, "more than the limit"),
    ],
)
def test_what_cannot_be_used_is_named(tmp_path, change, cause):
    with pytest.raises(UserError, match=cause):
        open_scene(writers.nerfstudio(tmp_path, lambda content: content.update(change)))


@pytest.mark.parametrize(
    ("stored", "listed"),
    [
        ("images/café au lait.png", "images/cafe\u0301 au lait.png"),
        ("images/Left/IMG.PNG", "Images\\left\\img.png"),
        ("images/v1.2.png", "images/v1.2"),
        ("images/plain.png", "images/plain.jpg"),
        ("images/other/1.png", "./images/other/1.png"),
        ("images/bare", "images/bare"),
    ],
)
def test_an_image_is_found_under_the_name_that_another_system_gave_it(tmp_path, stored, listed):
    writers.nerfstudio(tmp_path, lambda content: content["frames"][0].update(file_path=listed))
    (tmp_path / stored).parent.mkdir(exist_ok=True)
    (tmp_path / "images/0.png").rename(tmp_path / stored)
    assert_cameras_find_the_dot(open_scene(tmp_path).train)
