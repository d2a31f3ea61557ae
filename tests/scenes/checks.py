import numpy as np

from core.scenes.images import decode
from tests.scenes.writers import DOT


def assert_cameras_find_the_dot(views, count=6, downscale=1, dot=DOT):
    """Pose, lens and pixels agree: the dot is in each photo where its camera projects it."""
    assert len(views) == count
    for view in views:
        brightness = decode(view, downscale)[..., 0].astype(float)
        camera = view.camera.reduced(downscale)
        assert brightness.shape == (camera.height, camera.width)
        rows, columns = np.indices(brightness.shape) + 0.5
        centre = np.array([(columns * brightness).sum(), (rows * brightness).sum()]) / brightness.sum()
        np.testing.assert_allclose(centre, camera.project(dot[None])[0][0], atol=0.1)
