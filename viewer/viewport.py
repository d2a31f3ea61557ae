"""The picture, and the mouse over it."""

import dearpygui.dearpygui as dpg
import numpy as np

from core.training.messages import Frame

from .state import State

TEXTURE_STEP = 128  # the texture is sent whole every frame, and replacing it leaks, so it grows in steps and never shrinks
LARGEST_SIDE = 8192
BUTTONS = (dpg.mvMouseButton_Left, dpg.mvMouseButton_Right, dpg.mvMouseButton_Middle)


class Viewport:
    def __init__(self, state: State) -> None:
        self._state = state
        self.frame: Frame | None = None  # the one on the screen
        self.frames_shown = 0
        self._held: int | None = None  # the button that went down on the picture
        self._pointer = np.zeros(2)
        self._retired: list[tuple[int, int | str, np.ndarray]] = []  # textures that the driver may still be reading
        self._registry = dpg.add_texture_registry()
        self._buffer = np.zeros((1, 1, 4), np.float32)
        self._texture = self._register()
        dpg.add_image(self._texture, tag="viewport", pos=(0, 0))
        with dpg.handler_registry():
            dpg.add_mouse_wheel_handler(callback=lambda sender, notches: self._zoom(notches))

    def _register(self) -> int | str:
        height, width, _ = self._buffer.shape
        texture: int | str = dpg.add_raw_texture(width, height, self._buffer, parent=self._registry)
        return texture

    def resize(self, width: int, height: int) -> None:
        self._state.size = (min(width, LARGEST_SIDE), min(height, LARGEST_SIDE))
        dpg.configure_item("viewport", width=width, height=height)

    def _zoom(self, notches: float) -> None:
        if self._state.orbit and dpg.is_item_hovered("viewport"):
            self._state.orbit = self._state.orbit.zoomed(notches)

    def update(self) -> None:
        self._drag()
        if self._state.compositor.finished:
            self._show(self._state.compositor.finished.pop())
        if self._retired and dpg.get_frame_count() > self._retired[0][0] + 3:
            dpg.delete_item(self._retired.pop(0)[1])

    def _drag(self) -> None:
        state, pointer = self._state, np.array(dpg.get_mouse_pos(local=False))
        (dx, dy), self._pointer = (pointer - self._pointer) / state.size[1], pointer
        if self._held is None:
            if dpg.is_item_hovered("viewport"):
                self._held = next(filter(dpg.is_mouse_button_clicked, BUTTONS), None)
            return
        if state.orbit and (dx or dy):
            turning = self._held == dpg.mvMouseButton_Left and not dpg.is_key_down(dpg.mvKey_ModShift)
            state.orbit = state.orbit.turned(dx, dy) if turning else state.orbit.panned(dx, dy)
        if not dpg.is_mouse_button_down(self._held):
            self._held = None

    def _show(self, frame: Frame) -> None:
        height, width, _ = frame.pixels.shape
        if height > self._buffer.shape[0] or width > self._buffer.shape[1]:
            self._retired.append((dpg.get_frame_count(), self._texture, self._buffer))
            shape = -(-np.maximum(self._buffer.shape[:2], (height, width)) // TEXTURE_STEP) * TEXTURE_STEP
            self._buffer = np.zeros((*shape, 4), np.float32)
            self._texture = self._register()
            dpg.configure_item("viewport", texture_tag=self._texture)
        np.multiply(frame.pixels, np.float32(1 / 255), out=self._buffer[:height, :width])
        # Half a texel in, or an enlarged frame's edge would blend with what lies beyond it.
        inset = np.full(2, 0.0 if (width, height) == self._state.size else 0.5)
        size = self._buffer.shape[1::-1]
        dpg.configure_item("viewport", uv_min=(inset / size).tolist(), uv_max=(((width, height) - inset) / size).tolist())
        self.frame, self.frames_shown = frame, self.frames_shown + 1
