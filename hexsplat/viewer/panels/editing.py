"""The Edit tab: selecting, deleting and levelling. The work is the engine's."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from importlib import import_module
from math import degrees, radians
from typing import Any

import dearpygui.dearpygui as dpg
import numpy as np

from hexsplat.core.camera import Array
from hexsplat.core.editing.regions import MODES, Region
from hexsplat.core.extent import triple
from hexsplat.core.placement import Placement
from hexsplat.core.training.messages import Notice

from ..selecting import TOOLS
from ..state import State
from ..style import FAINT
from ..widgets import Widgets

HINTS = {
    "orbit": "Choose a tool. What is deleted is only hidden, and can always be brought back.",
    "box": "Place it, then select what is inside.",
    "sphere": "Place it, then select what is inside.",
}
DRAG_HINT = "Drag to select, at every depth; Shift adds and Ctrl subtracts. The right button orbits."


def _loaded(module: str) -> Any:
    """These load PyTorch, so they are not imported until something is open."""
    return import_module(f"hexsplat.core.{module}")


def edit(state: State, name: str, *arguments: Any) -> None:
    """Run a function of `editing.editor` on the model."""
    state.engine.edit(
        lambda session: session.edit(lambda model: getattr(_loaded("editing.editor"), name)(model, *arguments))
    )


def select(state: State, region: Region, mode: str = "") -> None:
    edit(state, "select", region, state.playhead.time, mode or state.selecting.mode)


def _placement(state: State) -> Placement:
    assert state.status.extent
    return state.status.placement or Placement(state.status.extent.up, state.status.extent.focus)


def add_floor_point(state: State, point: Array | None) -> None:
    floor = state.selecting.floor
    if floor is None or not state.orbit:
        return
    if point is None:
        state.notices.append(Notice("Nothing is there; click on the floor.", failed=True))
    elif len(floor := [*floor, point]) < 3:
        state.selecting.floor = floor
    else:
        state.selecting.floor = None
        edit(state, "level", _placement(state).through(np.array(floor), state.orbit.eye))


def build(state: State, ui: Widgets) -> None:
    with ui.shown(lambda: not state.status.gaussians):
        dpg.add_text("A radiance field has no Gaussians to edit. The View tab crops it.", color=FAINT, wrap=0)
    with ui.shown(lambda: state.status.gaussians):
        _selection(state, ui)
        _cleaning(state, ui)
        _levelling(state, ui)


def _selection(state: State, ui: Widgets) -> None:
    selecting = state.selecting
    do: Callable[[str], Callable[[], None]] = partial(partial, edit, state)
    with ui.row(2):
        ui.choice("tool", lambda: TOOLS, lambda: selecting.tool, partial(setattr, selecting, "tool"))
        ui.choice("mode", lambda: MODES, lambda: selecting.mode, partial(setattr, selecting, "mode"))
    ui.text("tool hint", lambda: HINTS.get(selecting.tool, DRAG_HINT), faint=True)
    with ui.shown(lambda: selecting.tool == "brush"):
        ui.slider("brush", "radius %.0f", lambda: (2, 150), lambda: selecting.radius, partial(setattr, selecting, "radius"))
    with ui.shown(lambda: selecting.solid):
        _solid(state, ui)
    with ui.row(3):
        ui.button("invert", "Invert", "Select everything else", do("invert"))
        ui.button("deselect", "Select none", "Clear the selection (Esc)", do("deselect"))
        ui.button("delete", "Delete", "Hide the selection, here and in every export (Delete)", do("delete"))
    with ui.row(2):
        ui.button("undo edit", "Undo", "Take back the last edit (Ctrl+Z)", do("undo"), lambda: state.status.edits)
        ui.button("redo edit", "Redo", "Make it again (Ctrl+Y)", do("redo"), lambda: state.status.undone)


def _solid(state: State, ui: Widgets) -> None:
    selecting = state.selecting

    def limits(part: str, axis: int) -> tuple[float, float]:
        bounds = state.bounds()
        reach = max(bounds.size)
        return {
            "centre": (bounds.centre[axis] - reach, bounds.centre[axis] + reach),
            "size": (0.005 * reach, 2 * reach),
        }.get(part, (-90, 90))

    def value(part: str, axis: int) -> float:
        return float((degrees if part == "angles" else float)(getattr(selecting.box, part)[axis]))

    def change(part: str, axis: int, new: float) -> None:
        values = list(getattr(selecting.box, part))
        values[axis] = radians(new) if part == "angles" else new
        selecting.box = replace(selecting.box, **{part: triple(values)})

    def at_pivot() -> None:
        assert state.orbit
        selecting.box = replace(selecting.box, centre=triple(state.orbit.pivot))

    for part, form in (("centre", "{} %.3g"), ("size", "size %.3g"), ("angles", "turn %.0f°")):
        with ui.row(3):
            for axis, name in enumerate("xyz"):
                bound = partial(limits, part, axis), partial(value, part, axis), partial(change, part, axis)
                ui.slider(f"solid {part} {name}", form.format(name), *bound)
    with ui.row(2):
        ui.button("solid here", "Move to the pivot", "A double-click on the scene sets the pivot", at_pivot)
        ui.button(
            "select solid",
            "Select inside",
            "As the scene is at this time",
            lambda: select(state, selecting.solid) if selecting.solid else None,
        )


def _cleaning(state: State, ui: Widgets) -> None:
    def floaters() -> None:
        state.engine.start("Finding floaters", "", lambda session: _loaded("training.tidying").remove_floaters(session))

    ui.heading("Clean")
    with ui.row(3):
        ui.button("floaters", "No floaters", "Delete what the photos contradict, few cameras see, or none does", floaters)
        subject = partial(state.engine.edit, lambda session: _loaded("training.tidying").keep_subject(session))
        ui.button("subject only", "Subject only", "Keep what moves, and what stands where most cameras look", subject)
        moving = partial(edit, state, "keep_moving")
        ui.button("moving only", "Moving only", "Delete what stands still", moving, lambda: state.status.has_motion)


def _levelling(state: State, ui: Widgets) -> None:
    selecting = state.selecting

    def by_points() -> None:
        selecting.floor = [] if selecting.floor is None else None

    def origin() -> None:
        assert state.orbit
        edit(state, "level", replace(_placement(state), origin=triple(state.orbit.pivot)))

    def caption() -> str:
        if selecting.floor is not None:
            return f"Click {3 - len(selecting.floor)} more point{'s' * (len(selecting.floor) < 2)} on the floor."
        return (
            "The grid shows the floor and the origin."
            if state.status.placement
            else "Until it is set, exports level it themselves."
        )

    ui.heading("Level")
    with ui.row(3):
        level = partial(state.engine.edit, lambda session: _loaded("training.tidying").level(session))
        ui.button("level", "Automatic", "From the cameras and the floor", level)
        ui.button(
            "three points",
            lambda: "Three points" if selecting.floor is None else "Cancel",
            "Click them on the floor",
            by_points,
        )
        ui.button("origin", "Origin here", "At the pivot, which a double-click on the scene sets", origin)
    with ui.labelled("Scale", "Units of an upright export in one of the scene's"):
        ui.field(
            "scale",
            lambda: f"{_placement(state).scale:g}",
            lambda scale: edit(state, "level", replace(_placement(state), scale=scale)),
            float,
        )
    ui.text("level hint", caption, faint=True)
