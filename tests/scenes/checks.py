import numpy as np
import torch

from hexsplat.core.scenes.frames import Frames
from tests.scenes.writers import DOT


def assert_cameras_find_the_dot(views, count=6, downscale=1, dot=DOT, floor=0):
    """Pose, lens and pixels agree: the dot is in each photo where its camera projects it."""
    assert len(views) == count
    frames = Frames(views, downscale, torch.device("cpu"))
    for camera, photo in map(frames.shot, range(count)):
        brightness = photo[..., 0].numpy().astype(float)
        brightness *= brightness > floor
        assert brightness.shape == (camera.height, camera.width)
        rows, columns = np.indices(brightness.shape) + 0.5
        centre = np.array([(columns * brightness).sum(), (rows * brightness).sum()]) / brightness.sum()
        np.testing.assert_allclose(centre, camera.project(dot[None])[0][0], atol=0.1 + floor / 100)
