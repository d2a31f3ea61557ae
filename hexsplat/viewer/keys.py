"""The keyboard's shortcuts, and the sheet that lists them."""

from collections.abc import Callable
from functools import partial

import dearpygui.dearpygui as dpg

from .dialogs import Dialogs
from .panels import directing, editing, training, viewing
from .state import State
from .widgets import Widgets, command_is_down

SHEET = (
    ("Drag · Ctrl+drag", "Orbit · look around"),
    ("Right-drag or Shift+drag", "Pan"),
    ("Wheel", "Zoom"),
    ("Double-click", "Orbit about that point of the scene"),
    ("W A S D · Q E", "Fly · down and up; faster with Shift"),
    ("F · Home", "Frame the scene · first view"),
    ("Space · Left, Right", "Play · previous and next instant"),
    ("1 to 6 · M", "Colour, depth, alpha, centres, ellipsoids, speed · mask"),
    ("[ and ] · Esc", "Previous and next photo · leave a photo or a preview"),
    ("P · N", "Pause or continue the training · one step"),
    ("K · Delete · Ctrl+Z", "Add a keyframe · delete it · undo"),
    ("Delete · Ctrl+Z · Ctrl+Y · Esc", "In the Edit tab: delete · undo · redo · select none"),
    ("Ctrl+O · Ctrl+S", "Open · save the run"),
    ("F12 · F1", "Screenshot · this sheet"),
)


def bind(state: State, ui: Widgets, dialogs: Dialogs, open_: Callable[[], None], screenshot: Callable[[], None]) -> None:
    def look(number: int) -> None:
        state.look = next(iter(viewing.looks(state)[number:]), state.look)

    def either(edit: str, otherwise: Callable[[], object]) -> Callable[[], object]:
        return lambda: editing.edit(state, edit) if state.editing else otherwise()

    plain: dict[int, Callable[[], object]] = {
        dpg.mvKey_F: state.frame_scene,
        dpg.mvKey_Home: state.reset_view,
        dpg.mvKey_Spacebar: state.playhead.toggle,
        dpg.mvKey_Left: partial(state.playhead.step, False),
        dpg.mvKey_Right: partial(state.playhead.step, True),
        **{dpg.mvKey_1 + number: partial(look, number) for number in range(6)},
        dpg.mvKey_M: partial(state.toggle_overlay, "mask"),
        dpg.mvKey_Open_Brace: partial(state.step_photo, -1),
        dpg.mvKey_Close_Brace: partial(state.step_photo, 1),
        dpg.mvKey_Escape: either("deselect", lambda: state.steer(state.orbit) if state.orbit else None),
        dpg.mvKey_P: partial(training.toggle_training, state),
        dpg.mvKey_N: state.engine.step,
        dpg.mvKey_K: partial(directing.add_keyframe, state),
        dpg.mvKey_Delete: either("delete", state.director.delete),
        dpg.mvKey_F12: screenshot,
        dpg.mvKey_F1: dialogs.shortcuts,
    }
    with_control: dict[int, Callable[[], object]] = {
        dpg.mvKey_Z: either("undo", state.director.undo),
        dpg.mvKey_Y: either("redo", tuple),
        dpg.mvKey_O: open_,
        dpg.mvKey_S: state.engine.save,
    }
    in_dialog: dict[int, Callable[[], object]] = {dpg.mvKey_Escape: dialogs.close, dpg.mvKey_Return: dialogs.accept}

    def press(sender: int, key: int) -> None:
        keys = in_dialog if dialogs.page else with_control if command_is_down() else plain
        if key in keys and state.orbit and not ui.typing():
            ui.attempt(keys[key])

    with dpg.handler_registry():
        dpg.add_key_press_handler(callback=press)
