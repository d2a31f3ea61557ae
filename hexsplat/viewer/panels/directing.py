"""The Path tab: keyframes, their preview, and the video."""

import re
from dataclasses import replace
from functools import partial
from math import degrees, radians
from pathlib import Path

import dearpygui.dearpygui as dpg
import numpy as np

from hexsplat.core.formats.camera_paths import read_path, write_path
from hexsplat.core.orbits import goes_all_round
from hexsplat.core.path import CameraPath
from hexsplat.core.training.messages import Notice

from ..dialogs import Dialogs
from ..director import shot_of
from ..state import State
from ..style import FAINT
from ..widgets import Widgets


def size_of(text: str) -> tuple[int, int]:
    width, height = re.split(r"\s*[x×X*, ]\s*", text, maxsplit=1)
    return int(width), int(height)


def add_keyframe(state: State) -> None:
    if state.orbit:
        state.director.add(shot_of(state.orbit, state.playhead.time))
        state.overlays.add("path")


def finished_path(state: State) -> CameraPath:
    path = state.director.path
    return replace(path, crop=state.crop) if state.cropping else replace(path, crop=None, background=None)


def build(state: State, ui: Widgets, dialogs: Dialogs) -> None:
    director = state.director

    def origin() -> tuple[float, ...]:
        return state.status.extent.origin if state.status.extent else (0, 0, 0)

    def load(file: Path) -> None:
        director.put(path := read_path(file).moved(np.negative(origin())), 0)
        state.crop = path.crop or state.crop
        state.cropping = bool(path.crop)
        state.overlays.add("path")
        state.notices.append(Notice(f"Loaded {path.count:,} frames from {file}."))

    def save(file: Path) -> None:
        path = finished_path(state)
        write_path(file, replace(path, background=path.background or state.status.background).moved(origin()))
        state.notices.append(Notice(f"Saved {file}."))

    def orbit() -> None:
        assert state.orbit and state.status.extent
        views = state.status.scene.train if state.status.scene else []
        if goes_all_round(views, state.status.extent):
            director.orbit(state.orbit, state.playhead.time)
        else:
            director.orbit_among(views, state.status.extent, state.playhead.time)

    def has_keys() -> bool:
        return bool(director.key)

    with ui.row(3):
        ui.button(
            "add key",
            "Add keyframe",
            "Add this view and scene time after the selected keyframe (K)",
            partial(add_keyframe, state),
        )
        ui.button(
            "orbit",
            "Orbit",
            "Replace the path by a turn round the pivot, or a loop within what was filmed, with time frozen",
            orbit,
        )
        follow = "Replace the path by one through the capture's cameras and times"
        ui.button(
            "follow",
            "Follow capture",
            follow,
            lambda: director.follow(state.status.scene.train) if state.status.scene else None,
            lambda: state.views,
        )
    with ui.row(3):
        ui.button("undo", "Undo", "Take back the last change to the path (Ctrl+Z)", director.undo, lambda: director.past)
        ui.button(
            "load path", "Load…", "Read a nerfstudio camera_path.json", partial(dialogs.choose, "Load a camera path", load)
        )
        ask = partial(dialogs.save_as, "Save the camera path", "camera_path.json", save)
        ui.button("save path", "Save…", "Write a nerfstudio camera_path.json", ask, has_keys)
    with ui.shown(lambda: not has_keys()):
        dpg.add_text(
            "Move the view and the time, and add a keyframe for each place that the camera should pass.", color=FAINT, wrap=0
        )
    with ui.shown(has_keys):
        _keyframes(state, ui)
        _whole(state, ui)


def _keyframes(state: State, ui: Widgets) -> None:
    director = state.director

    def rows() -> list[str]:
        keys = enumerate(director.path.keyframes, 1)
        return [
            f"{k}.   after {key.seconds:.3g} s   ·   time {key.time:.3f}   ·   {degrees(key.fov):.0f}°" for k, key in keys
        ]

    def select(row: str) -> None:
        director.selected = min(int(row.partition(".")[0]), len(director.path.keyframes)) - 1
        if (key := director.key) and state.orbit:
            state.steer(state.orbit.through(key.camera(1, 1)))
            state.playhead.seek(key.time)

    def move_here() -> None:
        assert state.orbit
        shot = shot_of(state.orbit, state.playhead.time)
        director.edit(world_from_camera=shot.world_from_camera, fov=shot.fov, time=shot.time)

    def number(name: str) -> str:
        value = getattr(director.key, name, 0)
        return f"{degrees(value) if name == 'fov' else value:.4g}"

    dpg.add_listbox(tag="keyframes", width=-1, num_items=4, callback=lambda _, row: select(row))
    ui.every_frame(lambda: dpg.configure_item("keyframes", items=rows(), default_value=rows()[director.selected]))
    with ui.row(4):
        ui.button("move key", "Move here", "Give the selected keyframe this view and scene time", move_here)
        ui.button("key earlier", "Earlier", "Swap it with the one before", partial(director.shift, -1))
        ui.button("key later", "Later", "Swap it with the one after", partial(director.shift, 1))
        ui.button("delete key", "Delete", "Remove it (Delete)", director.delete)
    with ui.labelled("After seconds", "Travel from the keyframe before; for the first, from the last if the path loops"):
        ui.field("key seconds", partial(number, "seconds"), lambda seconds: director.edit(seconds=seconds), float)
    with ui.labelled("Field of view", "Vertical, in degrees"):
        ui.field("key fov", partial(number, "fov"), lambda angle: director.edit(fov=radians(angle)), float)
    with (
        ui.shown(lambda: state.playhead.moves),
        ui.labelled("Scene time", "From 0 to 1. Near times far apart give slow motion."),
    ):
        ui.field("key time", partial(number, "time"), lambda time: director.edit(time=time), float)


def _whole(state: State, ui: Widgets) -> None:
    director = state.director
    ui.heading("The whole path")
    with ui.row(3):
        ui.checkbox(
            "loop", "Loop", "Return to the first keyframe", lambda: director.path.loop, lambda loop: director.set(loop=loop)
        )
        with ui.shown(lambda: state.playhead.moves):
            ui.button(
                "freeze",
                "Freeze time",
                "Give every keyframe the present scene time",
                lambda: director.retime(*[state.playhead.time] * 2),
            )
        with ui.shown(lambda: state.playhead.moves):
            ui.button(
                "run time", "Run time", "Let the scene's time run from 0 to 1 along the path", partial(director.retime, 0, 1)
            )
    with ui.labelled("Size", "Of the video, in pixels"):
        ui.field(
            "video size",
            lambda: f"{director.path.width}×{director.path.height}",
            lambda size: director.set(width=size[0], height=size[1]),
            size_of,
        )
    with ui.labelled("Frames a second", "Of the video"):
        ui.field("fps", lambda: f"{director.path.fps:g}", lambda fps: director.set(fps=fps), float)
    with dpg.group(horizontal=True):
        tip = "Play the path in the viewport. Drag the picture, or press Esc, to leave it."
        ui.button("preview", lambda: "Stop" if director.playing else "Preview", tip, director.toggle, width=110)
        ui.slider(
            "path frame",
            "frame %.0f",
            lambda: (0, max(director.path.count - 1, 0)),
            lambda: director.position or 0,
            director.seek,
        )

    def preview_when_held() -> None:  # a press on the first frame changes no value, so the slider does not report it
        if director.position is None and dpg.is_item_active("path frame"):
            director.seek(0)

    ui.every_frame(preview_when_held)
    ui.text(
        "path length",
        lambda: f"{director.path.count:,} frames, {director.path.count / director.path.fps:.1f} seconds",
        faint=True,
    )
