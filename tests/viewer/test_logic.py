import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.samples import EXTENT
from viewer.navigation import Orbit
from viewer.overlays import exposed_faces
from viewer.playhead import Playhead

HOME = Orbit.of(EXTENT)


@given(st.lists(st.tuples(st.floats(-3, 3), st.floats(-3, 3)), max_size=6))
def test_turning_keeps_the_distance_the_pivot_and_the_horizon(drags):
    orbit = HOME
    for drag in drags:
        orbit = orbit.turned(*drag)
    camera = orbit.camera(80, 60)
    assert orbit.distance == pytest.approx(HOME.distance)
    np.testing.assert_allclose(camera.project(HOME.pivot[None])[0], [[40, 30]], atol=1e-6)
    assert camera.axes[0] @ HOME.up == pytest.approx(0, abs=1e-9) and camera.axes[1] @ HOME.up < 0


def test_the_near_side_follows_the_pointer():
    near = (0.8 * HOME.pivot + 0.2 * HOME.eye)[None]
    assert (HOME.turned(0.02, 0.02).camera(80, 60).project(near)[0] > (40, 30)).all()
    np.testing.assert_allclose(HOME.panned(0.1, -0.2).camera(80, 60).project(HOME.pivot[None])[0], [[46, 18]])


def test_no_amount_of_zoom_reaches_the_pivot():
    assert HOME.zoomed(3).zoomed(-3).distance == pytest.approx(HOME.distance)
    assert HOME.zoomed(1000).distance > EXTENT.near


def test_frame_steps_visit_the_captured_instants_and_wrap():
    playhead, visited = Playhead([0.0, 0.1, 0.7, 1.0], time=0.3), []
    for forward in (True, True, True, False, False, False):
        playhead.step(forward)
        visited.append(playhead.time)
    assert visited == [0.7, 1.0, 0.0, 1.0, 0.7, 0.1]


def test_playing_loops_and_seeking_stops_it():
    playhead = Playhead(np.linspace(0, 1, 150), playing=True)
    playhead.advance(6)
    assert playhead.time == pytest.approx(0.2)
    playhead.seek(0.5)
    playhead.advance(1)
    assert playhead.time == 0.5


def test_faces_between_two_occupied_cells_are_not_drawn():
    faces = exposed_faces(np.ones((2, 1, 1), bool)).tolist()
    assert len(faces) == 10 and [0, 0, 0, 0, 0] in faces and [0, 0, 0, 0, 1] not in faces
