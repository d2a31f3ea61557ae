"""The Export tab. The work is the command line's own, run in pieces by the engine."""

from dataclasses import replace
from datetime import datetime
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any

import dearpygui.dearpygui as dpg

from hexsplat.core.camera import check_size
from hexsplat.core.formats.pictures import write_png
from hexsplat.core.training.messages import NUMBERED_PICTURES, Frame, Notice

from ..dialogs import Dialogs
from ..state import State
from ..style import FAINT
from ..widgets import Widgets
from .directing import finished_path, size_of
from .model_exports import ModelExports


def _results() -> Any:
    """`hexsplat.core.training.results` loads PyTorch, so it is not imported until something is open."""
    return import_module("hexsplat.core.training.results")


class Exports:
    def __init__(self, state: State, dialogs: Dialogs) -> None:
        self._state = state
        self._dialogs = dialogs
        self.size: tuple[int, int] | None = None  # of screenshots; None is the viewport's
        self.transparent = False
        self.overlays = True

    def _start(self, label: str, done: str, name: str, *arguments: Any) -> None:
        """Run a function of `hexsplat.core.training.results`."""
        self._state.engine.start(label, done, lambda session: getattr(_results(), name)(session, *arguments))

    def screenshot(self) -> None:
        """Under a name of its own, so that there is nothing to ask."""
        state = self._state
        file = state.folder / "screenshots" / f"{datetime.now():%Y%m%d-%H%M%S-%f}.png"

        def save(frame: Frame) -> str:
            write_png(file, state.compositor.compose(frame).pixels, frame.request.transparent)
            return f"Saved {file}."

        if request := state.request(self.size, self.overlays):
            request = replace(request, transparent=self.transparent, selection=False)
            self._start(
                "The screenshot", "", "draw_each", [request], lambda frame: state.compositor.run(partial(save, frame))
            )

    def ask_for_video(self, name: str = "video.mp4") -> None:
        def render(out: Path) -> None:
            self._state.director.stop_preview()
            self._start("Rendering", f"Saved {out}.", "render_path", finished_path(self._state), out, True, self._state.look)

        self._dialogs.save_as(
            "Render the path to a video (.mp4) or to a folder of pictures", name, render, NUMBERED_PICTURES
        )

    def build(self, ui: Widgets) -> None:
        state = self._state
        save_as = self._dialogs.save_as

        def set_size(size: tuple[int, int] | None) -> None:
            check_size(*size or state.size)
            self.size = size

        def curves(file: Path) -> None:
            state.status.history.write_csv(file, "gaussians" if state.status.gaussians else "skipped")
            state.notices.append(Notice(f"Saved {file}."))

        ModelExports(state, ui, self._dialogs)
        ui.heading("Screenshot")
        with ui.labelled("Size", "In pixels; empty for the viewport's own"):
            ui.field(
                "shot size",
                lambda: "×".join(map(str, self.size or ())),
                set_size,
                lambda text: size_of(text) if text else None,
                "3840×2160",
            )
        with ui.row(2):
            ui.checkbox(
                "transparent",
                "Transparent",
                "Leave the background out",
                lambda: self.transparent,
                partial(setattr, self, "transparent"),
            )
            ui.checkbox(
                "with overlays",
                "With overlays",
                "Include those that are showing",
                lambda: self.overlays,
                partial(setattr, self, "overlays"),
            )
        ui.button("sized screenshot", "Save a screenshot", "Into the run's screenshots folder (F12)", self.screenshot)

        ui.heading("The camera path")
        with ui.shown(lambda: not state.director.key):
            dpg.add_text("Make one in the Path tab first.", color=FAINT)
        with ui.shown(lambda: state.director.key), ui.row(2):
            ui.button("video", "Video…", "H.264, at the size and rate set in the Path tab", self.ask_for_video)
            ui.button("pictures", "Pictures…", "00000.png, 00001.png… in a folder", partial(self.ask_for_video, "pictures"))

        with ui.shown(lambda: state.status.record):
            ui.heading("The curves")
            ui.button(
                "csv",
                "Plots as CSV…",
                "The run's whole history",
                partial(save_as, "Export the plots", "history.csv", curves),
            )
