"""The picture, and the mouse and the flying keys over it."""

from concurrent.futures import Future
from typing import Any

import dearpygui.dearpygui as dpg
import numpy as np

from hexsplat.core.camera import LARGEST_SIDE
from hexsplat.core.editing.regions import Stroke
from hexsplat.core.formats.photos import Pixels
from hexsplat.core.training.messages import Frame

from . import guides
from .panels import editing
from .selecting import DRAWN
from .state import State
from .style import ACCENT, SELECTION
from .textures import Texture
from .widgets import Widgets, command_is_down

BUTTONS = (dpg.mvMouseButton_Left, dpg.mvMouseButton_Right, dpg.mvMouseButton_Middle)
FLIGHT = ((dpg.mvKey_D, dpg.mvKey_A), (dpg.mvKey_E, dpg.mvKey_Q), (dpg.mvKey_W, dpg.mvKey_S))  # right, up, forward
FLYING_SPEED = 0.5  # distances to the pivot a second
CLICK, CAMERA_REACH = 4, 24  # pixels that a click may move, and miss a camera by
ERROR_GAIN = 4


def compared(frame: Frame, comparison: str, wipe: float) -> Pixels:
    """The photo to the left of the wipe and the model to its right, or their difference as heat."""
    if frame.photo is None:
        return frame.pixels
    pixels = frame.pixels.copy()
    if comparison == "wipe":
        edge = round(wipe * pixels.shape[1])
        pixels[:, :edge] = frame.photo[:, :edge]
        if 0 < edge < pixels.shape[1]:
            pixels[:, edge, :3] = (86, 182, 255)
    else:
        error = np.abs(pixels[..., :3].astype(np.int16) - frame.photo[..., :3]).max(-1, keepdims=True)
        pixels[..., :3] = (3 * ERROR_GAIN * error - np.array([0, 255, 510], np.int16)).clip(0, 255)
    return pixels


class Viewport:
    def __init__(self, state: State, widgets: Widgets) -> None:
        self._state = state
        self._widgets = widgets
        self.frame: Frame | None = None  # the one on the screen
        self.frames_shown = 0
        self._comparison: object = None
        self._held: int | None = None  # the button that went down on the picture
        self._pointer = np.zeros(2)
        self._pressed_at = np.zeros(2)
        self._dragged = False
        self._pivot: Future[Any] | None = None
        self._floor_point: Future[Any] | None = None
        with dpg.drawlist(1, 1, tag="viewport"):
            self._texture = Texture("picture")
            dpg.draw_polyline([], tag="stroke", color=(*SELECTION, 200))
            dpg.draw_circle((0, 0), 1, tag="brush tip", color=SELECTION, show=False)
            dpg.draw_line((0, 0), (0, 0), tag="wipe line", color=ACCENT, thickness=widgets.px(2))
        with dpg.handler_registry():
            dpg.add_mouse_wheel_handler(callback=lambda sender, notches: self._zoom(notches))

    def resize(self, width: int, height: int) -> None:
        self._state.size = (min(width, LARGEST_SIDE), min(height, LARGEST_SIDE))
        dpg.configure_item("viewport", width=width, height=height)

    def _zoom(self, notches: float) -> None:
        if self._state.orbit and dpg.is_item_hovered("viewport"):
            self._state.steer(self._state.orbit.zoomed(notches))

    def steer(self, seconds: float) -> None:
        state = self._state
        if state.orbit:
            self._drag()
            self._fly(min(seconds, 0.1))
        if state.orbit and self._pivot and self._pivot.done():
            if not self._pivot.cancelled() and (point := self._pivot.result()) is not None:
                state.steer(state.orbit.about(point))
            self._pivot = None
        if (clicked := self._floor_point) and clicked.done():
            self._floor_point = None
            self._widgets.attempt(editing.add_floor_point, state, None if clicked.cancelled() else clicked.result())

    @property
    def settled(self) -> bool:
        """The newest picture is on the screen."""
        return self._texture.settled

    def _show_marks(self) -> None:
        state = self._state
        selecting = state.selecting
        stroke = selecting.stroke
        brush = state.editing and selecting.tool == "brush"
        points = stroke.outline() if stroke else []
        dpg.configure_item(
            "stroke", points=points if brush else points + points[:1], thickness=2 * selecting.radius if brush else 2
        )
        pointer = dpg.get_mouse_pos(local=False)
        dpg.configure_item(
            "brush tip", show=brush and dpg.is_item_hovered("viewport"), center=pointer, radius=selecting.radius
        )
        edge = state.wipe * state.size[0]
        dpg.configure_item(
            "wipe line", show=state.wiping and not state.director.previewed, p1=(edge, 0), p2=(edge, state.size[1])
        )

    def show(self) -> None:
        self._texture.catch_up()
        self._show_marks()
        state = self._state
        if fresh := bool(state.compositor.finished):
            self.frame = state.compositor.finished.pop()
            self.frames_shown = self.frames_shown + 1
        if (frame := self.frame) and (fresh or self._comparison != (state.comparison, state.wipe)):
            self._comparison = (state.comparison, state.wipe)
            camera = frame.request.camera
            size = np.array([camera.width, camera.height]) * min(state.size[0] / camera.width, state.size[1] / camera.height)
            self._texture.show(compared(frame, state.comparison, state.wipe), (state.size - size) // 2, size)

    def _fly(self, seconds: float) -> None:
        moves = np.array([dpg.is_key_down(ahead) - dpg.is_key_down(back) for ahead, back in FLIGHT])
        if moves.any() and self._state.orbit and not (self._widgets.typing() or command_is_down()):
            speed = FLYING_SPEED * (4 if dpg.is_key_down(dpg.mvKey_ModShift) else 1)
            self._state.steer(self._state.orbit.flown(*moves * speed * seconds))

    def _drag(self) -> None:
        state = self._state
        pointer = np.array(dpg.get_mouse_pos(local=False))
        assert state.orbit
        if self._held is None:
            if dpg.is_item_hovered("viewport"):
                self._held = next(filter(dpg.is_mouse_button_clicked, BUTTONS), None)
                self._pointer = pointer
                self._pressed_at = pointer
                self._dragged = False
                if dpg.is_mouse_button_double_clicked(dpg.mvMouseButton_Left):
                    self._pivot = self._surface(pointer)
            return
        drawing = state.editing and state.selecting.tool in DRAWN and state.selecting.floor is None
        if drawing and self._held == dpg.mvMouseButton_Left:
            self._draw(pointer)
            return
        self._dragged |= bool(np.abs(pointer - self._pressed_at).max() > CLICK)
        if self._dragged and (pointer != self._pointer).any():
            dx, dy = (pointer - self._pointer) / state.size[1]
            self._pointer = pointer
            if self._held != BUTTONS[drawing] or dpg.is_key_down(dpg.mvKey_ModShift):
                state.steer(state.orbit.panned(dx, dy))
            else:
                state.steer(state.orbit.looked(dx, dy) if command_is_down() else state.orbit.turned(dx, dy))
        if not dpg.is_mouse_button_down(self._held):
            if not self._dragged and self._held == dpg.mvMouseButton_Left:
                self._click(*pointer)
            self._held = None

    def _surface(self, pointer: np.ndarray) -> Future[Any] | None:
        request = self._state.request(self._state.size)
        return self._state.engine.call(lambda session: session.renderer.surface(request, *pointer)) if request else None

    def _draw(self, pointer: np.ndarray) -> None:
        state = self._state
        selecting = state.selecting
        assert state.orbit
        if not selecting.stroke:
            state.steer(state.orbit)
            selecting.stroke = Stroke(
                state.orbit.camera(*state.size),
                selecting.tool,
                [(self._pressed_at[0], self._pressed_at[1])],
                selecting.radius,
            )
        stroke = selecting.stroke
        if stroke.path[-1] != tuple(pointer):
            stroke.path.append(tuple(pointer))
        if not dpg.is_mouse_button_down(dpg.mvMouseButton_Left):
            if len(stroke.path) > 1 or stroke.tool == "brush":
                editing.select(
                    state, stroke, "add" if dpg.is_key_down(dpg.mvKey_ModShift) else "subtract" * command_is_down()
                )
            selecting.stroke = None
            self._held = None

    def _click(self, x: float, y: float) -> None:
        state = self._state
        if state.editing and state.selecting.floor is not None:
            self._floor_point = self._surface(np.array([x, y]))
        elif state.orbit and state.views and "cameras" in state.overlays and state.photo is None:
            reach = self._widgets.px(CAMERA_REACH)
            if (
                index := guides.view_at(state.views, state.orbit.camera(*state.size), x, y, state.playhead.time, reach)
            ) is not None:
                state.show_photo(index)
