import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hexsplat.core.errors import UserError
from hexsplat.viewer.director import Director, shot_of
from hexsplat.viewer.navigation import Orbit
from hexsplat.viewer.overlays import exposed_faces
from hexsplat.viewer.playhead import Playhead
from tests.samples import EXTENT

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
    assert HOME.zoomed(1000).distance > 0.01 * EXTENT.scale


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


@pytest.mark.parametrize(
    ("ending", "times"), [("ping-pong", [0.7, 0.6, 0.1]), ("once", [0.7, 1, 1]), ("loop", [0.7, 0.4, 0.1])]
)
def test_each_ending_and_the_speed(ending, times):
    playhead, seen = Playhead(np.linspace(0, 1, 150), playing=True, ending=ending, speed=0.5), []
    for _ in times:
        playhead.advance(7)
        seen.append(playhead.time)
    assert seen == pytest.approx(times)


def test_looking_round_keeps_the_eye_and_flying_keeps_the_heading():
    looked = HOME.looked(0.05, 0)
    assert (looked.eye == HOME.eye).all() and looked.camera(80, 60).project(HOME.pivot[None])[0][0, 0] < 40
    np.testing.assert_allclose(HOME.flown(0, 0, 1).eye, HOME.pivot, atol=1e-9)
    np.testing.assert_allclose(HOME.flown(1, 2, 3).camera(1, 1).axes, HOME.camera(1, 1).axes, atol=1e-9)


def test_every_edit_of_a_path_is_undone_in_turn():
    director, states = Director(), []
    edits = [
        lambda: director.orbit(HOME, 0.3),
        lambda: director.add(shot_of(HOME.zoomed(2), 0.9)),
        lambda: director.shift(1),
        lambda: director.edit(seconds=5),
        lambda: director.retime(0, 1),
        director.delete,
        lambda: director.set(fps=12),
    ]
    for edit in edits:
        states.append(director.path)
        edit()
        assert director.path is not states[-1]
    with pytest.raises(UserError, match="scene time from 0 to 1"):
        director.edit(time=3)
    for path in reversed(states):
        director.undo()
        assert director.path is path


def test_an_orbit_is_a_circle_round_the_pivot_with_time_frozen():
    (director := Director()).orbit(HOME, 0.3)
    for shot in director.path.frames:
        camera = shot.camera(80, 60)
        assert shot.time == pytest.approx(0.3) and np.linalg.norm(camera.eye) == pytest.approx(HOME.distance, rel=3e-3)
        np.testing.assert_allclose(camera.project(HOME.pivot[None])[0], [[40, 30]], atol=0.3)
