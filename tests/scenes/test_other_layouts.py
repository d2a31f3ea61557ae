import json

import numpy as np
import pytest
import torch
from PIL import Image

from hexsplat.core.errors import UserError
from hexsplat.core.scenes import open_scene
from hexsplat.core.scenes.frames import Frames, heeded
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


def test_neural_3d_video_with_gaps_and_unequal_lengths(tmp_path):
    scene = open_scene(writers.neural_3d_video(tmp_path))
    assert (len(scene.train), {view.path.name for view in scene.test}) == (5 * 12, {"cam00.mp4"})
    assert_cameras_find_the_dot([view for view in scene.views if view.time == 0], floor=12)
    frames = Frames(scene.test[7:10], 2, torch.device("cpu"))  # past a key frame
    assert (
        [round(frames.shot(k)[1][0, 0, 2].item() / 20) for k in range(3)]
        == [7, 8, 9]
        == (11 * frames.times).round().tolist()
    )


def test_nerfies_and_dycheck(tmp_path):
    scene = open_scene(writers.nerfies(tmp_path))
    assert_cameras_find_the_dot(scene.views)
    assert [view.time for view in scene.test] == [0.5, 1] and scene.points.tolist() == [writers.DOT.tolist()]
    for folder in ("splits", "covisible/2x/val"):
        (tmp_path / folder).mkdir(parents=True)
    for split, names in (("train", ["000", "005"]), ("val", ["002"])):
        (tmp_path / f"splits/{split}.json").write_text(json.dumps({"frame_names": names}))
    Image.new("L", (96, 64), 255).save(tmp_path / "covisible/2x/val/002.png")
    scene = open_scene(tmp_path)
    assert [(view.name, bool(view.mask)) for view in scene.views] == [("000", False), ("005", False), ("002", True)]
    Image.new("RGBA", (96, 64), (90, 0, 0, 0)).save(tmp_path / "rgb/2x/005.png")
    frames = Frames(open_scene(tmp_path).train, 1, torch.device("cpu"))
    assert heeded(frames.shot(0)[1]).all() and not heeded(frames.shot(1)[1]).any() and not frames.has_transparency
