import numpy as np
import pytest
from PIL import Image

from core.errors import UserError
from core.scenes import open_scene
from tests.scenes import writers
from tests.scenes.checks import assert_cameras_find_the_dot


@pytest.mark.parametrize("text", [False, True])
@pytest.mark.parametrize("radial", [0.0, -0.4, 0.5])
def test_cameras_agree_with_their_photos_once_undistorted(tmp_path, text, radial):
    scene = open_scene(writers.colmap(tmp_path, text, radial))
    assert_cameras_find_the_dot(scene.train)
    assert [view.name for view in scene.train] == [f"shot_{k}.png" for k in range(6)]
    np.testing.assert_allclose(scene.points.mean(0), writers.DOT, atol=0.03)
    np.testing.assert_allclose(scene.colours, [[1, 0.2, 0]] * 150)


@pytest.mark.parametrize(
    ("place", "images"), [("sparse", "images"), ("dense/0/sparse", "dense/0/images"), ("colmap/sparse/0", "images")]
)
def test_the_model_is_found_where_tools_leave_it(tmp_path, place, images):
    assert_cameras_find_the_dot(open_scene(writers.colmap(tmp_path, place=place, images=images)).train)


def test_the_largest_model_is_used(tmp_path):
    writers.colmap(tmp_path, count=2)
    assert_cameras_find_the_dot(open_scene(writers.colmap(tmp_path, place="sparse/1")).train)


def test_images_resized_after_calibration_keep_their_cameras_unless_the_shape_changed(tmp_path):
    for file in (writers.colmap(tmp_path) / "images").iterdir():
        Image.open(file).reduce(2).save(file)
    assert_cameras_find_the_dot(open_scene(tmp_path).train)
    Image.open(file).resize((40, 40)).save(file)
    with pytest.raises(UserError, match=f"{file.name} is 40×40, not the shape"):
        open_scene(tmp_path)


def test_text_files_saved_on_windows_give_the_same_cameras(tmp_path):
    for file in (writers.colmap(tmp_path, text=True) / "sparse/0").iterdir():
        file.write_text(file.read_text() + "\n\n", "utf-8-sig", newline="\r\n")
    assert_cameras_find_the_dot(open_scene(tmp_path).train)


@pytest.mark.parametrize("name", ["cameras.bin", "images.bin", "points3D.bin"])
def test_a_file_cut_short_is_named(tmp_path, name):
    file = writers.colmap(tmp_path) / "sparse/0" / name
    file.write_bytes(file.read_bytes()[: file.stat().st_size // 2])
    with pytest.raises(UserError, match=name):
        open_scene(tmp_path)
