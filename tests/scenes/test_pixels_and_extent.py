from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from hexsplat.core.camera import Camera
from hexsplat.core.extent import Extent
from hexsplat.core.scenes.images import reduce
from tests.scenes.writers import poses

RING = [Camera(pose, 90, 90, 48, 32, 96, 64) for pose in poses()]
NO_POINTS = np.empty((0, 3))


def test_reducing_averages_areas_and_hidden_colour_does_not_bleed():
    pixels = np.array(
        [[[200, 0, 0, 255], [0, 255, 0, 0], [9, 9, 9, 9]], [[100, 0, 0, 255], [0, 255, 0, 0], [9, 9, 9, 9]]], np.uint8
    )
    np.testing.assert_allclose(reduce(pixels, 2), [[[150, 0, 0, 128]]], atol=1)


@given(st.integers(0, 1000), st.floats(1e-3, 1e3))
def test_the_extent_turns_scales_and_moves_with_the_capture(seed, scale):
    turn, shift = Rotation.random(random_state=seed).as_matrix(), scale * np.array([5, -7, 2])

    def moved(camera):
        pose = np.eye(4)
        pose[:3] = np.column_stack([turn @ camera.axes.T, scale * turn @ camera.eye + shift])
        return replace(camera, world_from_camera=pose)

    extent = Extent.of_capture(list(map(moved, RING)), NO_POINTS)
    np.testing.assert_allclose(extent.up, turn[:, 2], atol=1e-3)
    np.testing.assert_allclose(extent.focus, shift, atol=0.01 * scale)
    assert extent.scale == pytest.approx(scale * Extent.of_capture(RING, NO_POINTS).scale)
    assert (extent.low < shift - scale).all() and (extent.high > shift + scale).all()


def test_stray_points_do_not_stretch_the_bounds():
    points = np.random.default_rng(0).uniform(-1, 1, (1000, 3))
    points[:5] *= 1e4
    np.testing.assert_allclose(Extent.of_capture(RING, points).high, 1.1, atol=0.1)


def test_one_camera_gives_a_finite_extent_in_front_of_it():
    extent = Extent.of_capture(RING[:1], NO_POINTS)
    assert RING[0].project(np.array([extent.focus]))[1].all() and 0 < extent.scale < np.inf
