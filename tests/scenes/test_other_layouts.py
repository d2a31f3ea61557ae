import numpy as np
import pytest

from core.errors import UserError
from core.scenes import open_scene
from tests.scenes import writers
from tests.scenes.checks import assert_cameras_find_the_dot


@pytest.mark.parametrize("images", ["images", "images_2"])
def test_llff_cameras_agree_with_their_photos(tmp_path, images):
    scene = open_scene(writers.llff(tmp_path, images))
    assert_cameras_find_the_dot(scene.train)
    assert scene.depths == (2, 9)


def test_llff_refuses_counts_that_disagree_and_pickles(tmp_path):
    (writers.llff(tmp_path) / "images/002.png").unlink()
    with pytest.raises(UserError, match=r"6 poses, but .* has 5 images"):
        open_scene(tmp_path)
    np.save(tmp_path / "poses_bounds.npy", np.array([{}]))
    with pytest.raises(UserError, match="not rows of 17 numbers"):
        open_scene(tmp_path)


def test_panoptic_cameras_times_and_points(tmp_path):
    np.savez(writers.panoptic(tmp_path) / "init_pt_cld.npz", data=[[1, 2, 3, 0.1, 0.2, 0.3, 1]])
    scene = open_scene(tmp_path)
    assert_cameras_find_the_dot(scene.train + scene.test, 18)
    assert [view.time for view in scene.test] == [0, 0, 0.5, 0.5, 1, 1]
    assert scene.points.tolist() == [[1, 2, 3]] and scene.colours.tolist() == [[0.1, 0.2, 0.3]]
