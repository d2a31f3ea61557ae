"""The View tab: what is drawn, from where, and beside which photo."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from math import degrees, radians

import dearpygui.dearpygui as dpg
import numpy as np

from hexsplat.core.extent import triple
from hexsplat.core.training.messages import LOOKS, Frame

from ..state import OVERLAYS, State
from ..widgets import Widgets

UPS = {
    f"{sign}{name}": direction * axis
    for name, axis in zip("XYZ", np.eye(3), strict=True)
    for sign, direction in (("+", 1), ("−", -1))
}


def looks(state: State) -> tuple[str, ...]:
    return LOOKS[: 3 if not state.status.gaussians else 6 if state.status.has_motion else 5]


def build(state: State, ui: Widgets, frame: Callable[[], Frame | None]) -> None:
    with ui.labelled("Show", "What each pixel shows (1 to 6). Depth and speed run from blue, far or slow, to red."):
        ui.choice("look", partial(looks, state), lambda: state.look, partial(setattr, state, "look"))
    applies: dict[str, Callable[[], object]] = {
        "cameras": lambda: state.views,
        "points": lambda: state.status.scene and len(state.status.scene.points),
        "trails": lambda: state.status.has_motion,
    }
    for names in (("mask", "grid", "bounds", "path"), tuple(applies)):
        with dpg.group(horizontal=True):
            for name in names:
                with ui.shown(applies.get(name, lambda: True)):
                    shown = partial(state.overlays.__contains__, name)
                    toggle = partial(lambda name, _: state.toggle_overlay(name), name)
                    ui.checkbox(name, name.capitalize(), OVERLAYS[name], shown, toggle)
    _camera(state, ui)
    with ui.shown(lambda: state.views):
        _photos(state, ui, frame)
    _crop(state, ui)


def _camera(state: State, ui: Widgets) -> None:
    def up() -> str:
        assert state.orbit and state.status.extent
        named = (
            name
            for name, axis in {"estimated": np.array(state.status.extent.up), **UPS}.items()
            if np.allclose(axis, state.orbit.up)
        )
        return next(named, "as on screen")

    def set_up(name: str) -> None:
        assert state.orbit and state.status.extent
        others = {"estimated": np.array(state.status.extent.up), "as on screen": -state.orbit.camera(1, 1).axes[1]}
        state.steer(state.orbit.upright((UPS | others)[name]))

    def set_fov(angle: float) -> None:
        assert state.orbit
        state.steer(replace(state.orbit, fov=radians(angle)))

    ui.heading("Camera")
    with ui.row(2):
        ui.button("frame", "Frame the scene", "Fit the bounds, or the crop box, in the view (F)", state.frame_scene)
        ui.button("home", "First view", "Go back to where the window opened (Home)", state.reset_view)
    with ui.labelled("Field of view", "Vertical"):
        ui.slider("fov", "%.0f°", lambda: (5, 130), lambda: degrees(state.orbit.fov) if state.orbit else 0, set_fov)
    with ui.labelled("Up", "The direction that orbiting turns about"):
        ui.choice("up", lambda: ("estimated", *UPS, "as on screen"), up, set_up)


def _photos(state: State, ui: Widgets, frame: Callable[[], Frame | None]) -> None:
    def caption() -> str:
        scene = state.status.scene
        shown = frame()
        assert scene and state.photo is not None
        view = state.views[state.photo]
        split = "training" if state.photo < len(scene.train) else "test" if view in scene.test else "validation"
        score = f" · {shown.psnr:.2f} dB" if shown and shown.psnr is not None and shown.request.photo is view else ""
        return f"{view.name} · {split}{score}"

    ui.heading("Compare with a photo")
    with ui.row(3):
        ui.button(
            "previous photo", "Previous", "Take the previous camera's view and time ([)", partial(state.step_photo, -1)
        )
        ui.button("next photo", "Next", "Take the next camera's view and time (])", partial(state.step_photo, 1))
        leave = partial(setattr, state, "photo", None)
        ui.button("leave photo", "Leave", "Go back to the free view (Esc)", leave, lambda: state.photo is not None)
    with ui.shown(lambda: state.photo is not None):
        ui.text("photo", caption)
        with dpg.group(horizontal=True):
            ui.choice(
                "comparison",
                lambda: ("wipe", "error map"),
                lambda: state.comparison,
                partial(setattr, state, "comparison"),
                110,
            )
            with ui.shown(lambda: state.comparison == "wipe"):
                ui.slider("wipe", "photo | model", lambda: (0, 1), lambda: state.wipe, partial(setattr, state, "wipe"))


def _crop(state: State, ui: Widgets) -> None:
    def edges() -> np.ndarray:
        return np.array(state.crop.centre) + np.outer((-0.5, 0.5), state.crop.size)

    def limits(axis: int) -> tuple[float, float]:
        bounds = state.bounds()
        return bounds.centre[axis] - 0.75 * bounds.size[axis], bounds.centre[axis] + 0.75 * bounds.size[axis]

    def move(side: int, axis: int, place: float) -> None:
        both = edges()
        least = 0.01 * state.bounds().size[axis]
        both[side, axis] = max(place, both[0, axis] + least) if side else min(place, both[1, axis] - least)
        state.crop = replace(state.crop, centre=triple(both.mean(0)), size=triple(both[1] - both[0]))

    ui.heading("Crop")
    with ui.row(2):
        tip = "Hide what is outside a box, here and in every export. Training is not affected."
        ui.checkbox("cropping", "Crop to a box", tip, lambda: state.cropping, partial(setattr, state, "cropping"))
        ui.button(
            "reset crop", "Reset the box", "Make it the scene's bounds again", state.reset_crop, lambda: state.cropping
        )
    with ui.shown(lambda: state.cropping):
        for axis, name in enumerate("xyz"):
            with ui.row(2):
                for side, word in enumerate(("from", "to")):
                    value = partial(lambda at: edges()[at], (side, axis))
                    ui.slider(
                        f"{name} {word}", f"{name} {word} %.3g", partial(limits, axis), value, partial(move, side, axis)
                    )
