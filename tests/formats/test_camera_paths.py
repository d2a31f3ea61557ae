import json
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hexsplat.core.crop import Crop
from hexsplat.core.errors import UserError
from hexsplat.core.formats.camera_paths import read_path, write_path
from hexsplat.core.path import CameraPath, Shot
from tests.scenes.writers import poses

POSES = list(poses())
KEYS = st.builds(
    Shot, st.sampled_from(POSES), st.floats(0.1, 3), st.sampled_from([0, 0.3, 0.31, 1]), st.sampled_from([0, 0.1, 1.5])
)
LOOKING_DOWN_Z = [1, 0, 0, 4, 0, 1, 0, 5, 0, 0, 1, 6, 0, 0, 0, 1]


@given(st.lists(KEYS, min_size=1, max_size=6), st.booleans())
def test_any_keyframes_give_rigid_frames_that_start_at_the_first_and_stay_within_them(keys, loop):
    frames = CameraPath(tuple(keys), loop, fps=10).frames
    np.testing.assert_allclose(frames[0].world_from_camera, keys[0].world_from_camera, atol=1e-9)
    for frame in frames:
        np.testing.assert_allclose(frame.camera(1, 1).axes @ frame.camera(1, 1).axes.T, np.eye(3), atol=1e-9)
        for name in ("time", "fov"):
            assert (
                min(getattr(key, name) for key in keys) - 1e-9
                <= getattr(frame, name)
                <= max(getattr(key, name) for key in keys) + 1e-9
            )


def test_equal_keyframes_hold_still_and_equal_times_freeze_the_scene():
    keys = (
        Shot(POSES[0], 1, 0),
        Shot(POSES[1], 1, 0.4),
        Shot(POSES[1], 1, 0.6),
        Shot(POSES[2], 1, 0.6),
        Shot(POSES[3], 1, 1),
    )
    frames = CameraPath(keys, fps=10).frames
    assert len(frames) == 80 and frames[-1].time == pytest.approx(1)
    assert all(np.allclose(frame.world_from_camera, POSES[1]) for frame in frames[20:40])
    assert all(frame.time == pytest.approx(0.6) for frame in frames[40:60])


def test_a_loop_has_no_seam():
    eyes = np.array(
        [frame.world_from_camera[:3, 3] for frame in CameraPath(tuple(Shot(p, 1, 0) for p in POSES), True).frames]
    )
    strides = np.linalg.norm(np.roll(eyes, 1, 0) - eyes, axis=1)
    assert strides.max() < 1.3 * strides.min()


def test_a_saved_path_comes_back_whole(tmp_path):
    path = CameraPath(
        (Shot(POSES[0], 0.5, 0.1, 1), Shot(POSES[2], 0.9, 0.8, 0.7)), True, 24, 321, 200, Crop((1, 2, 3), (4, 5, 6))
    )
    write_path(tmp_path / "path.json", path)
    loaded = read_path(tmp_path / "path.json")
    assert (loaded.loop, loaded.fps, loaded.width, loaded.height, loaded.crop) == (True, 24, 321, 200, path.crop)
    for frames in (loaded.frames, replace(loaded, given=()).frames):
        for one, other in zip(frames, path.frames, strict=True):
            np.testing.assert_allclose(one.world_from_camera, other.world_from_camera, atol=1e-12)
            assert (one.fov, one.time) == pytest.approx((other.fov, other.time))


def foreign(tmp_path, **changes):
    """As nerfstudio's older viewer writes it."""
    frames = [{"camera_to_world": LOOKING_DOWN_Z, "fov": 90, "aspect": 2}] * 5
    content = {
        "keyframes": [{"matrix": "[1,0]"}],
        "camera_path": frames,
        "render_width": 64.0,
        "render_height": 32,
        "fps": 5,
        "crop": None,
    }
    (tmp_path / "path.json").write_text(json.dumps(content | changes), "utf-8-sig")
    return tmp_path / "path.json"


def test_nerfstudios_conventions(tmp_path):
    path = read_path(foreign(tmp_path))
    camera = path.frames[0].camera(path.width, path.height)
    np.testing.assert_allclose(camera.project(np.array([[4.5, 5.25, 5]]))[0], [[40, 12]])
    assert [frame.time for frame in path.frames] == [0, 0.25, 0.5, 0.75, 1] and len(path.keyframes) == 5


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"camera_type": "fisheye"}, "fisheye camera"),
        ({"camera_path": [], "keyframes": []}, "no frames"),
        ({"camera_path": [{"fov": 50}]}, "has no 'camera_to_world'"),
        ({"camera_path": [{"camera_to_world": [0] * 16, "fov": 50}]}, "not a rotation"),
        ({"render_width": 10**6}, "from 1 to 8192"),
    ],
)
def test_an_unusable_file_is_named(tmp_path, changes, cause):
    with pytest.raises(UserError, match=cause):
        read_path(foreign(tmp_path, **changes))
