"""The part of the Export tab that writes the model, by what the file is for."""

from collections.abc import Callable
from concurrent.futures import Future
from functools import partial
from importlib import import_module
from pathlib import Path
from time import monotonic
from typing import Any

import dearpygui.dearpygui as dpg

from hexsplat.core.crop import Crop
from hexsplat.core.errors import UserError
from hexsplat.core.training.messages import NUMBERED_SPLATS

from ..dialogs import Dialogs
from ..state import State
from ..style import FAINT
from ..widgets import Widgets

REFRESH = 3.0  # seconds between two estimates of the sizes
# By ending: the button's name, and what it is for.
WHOLE = {
    ".html": ("Web page", "One file that anyone can open in a browser, offline, and orbit and play"),
    ".hexsplat": ("hexsplat file", "The smallest file with all of the motion; hexsplat opens it"),
}
STILLS = {
    ".sog": ("SOG", "Small and upright, for PlayCanvas, SuperSplat and other web viewers"),
    ".spz": ("SPZ", "Small and upright, for Niantic's tools and three.js"),
    ".glb": ("glTF", "Whole and upright, for engines that read KHR_gaussian_splatting"),
    ".ply": ("PLY", "Whole, for every tool. The name may also end in .compressed.ply or .splat."),
}


def _exports() -> Any:
    """It loads PyTorch, so it is not imported until something is open."""
    return import_module("hexsplat.core.training.exports")


def size_text(size: float) -> str:
    return (
        f"{size / 1e9:.1f} GB"
        if size >= 1e9
        else f"{size / 1e6:.{int(size < 1e7)}f} MB"
        if size >= 1e5
        else f"{size / 1e3:.0f} kB"
    )


class ModelExports:
    def __init__(self, state: State, ui: Widgets, dialogs: Dialogs) -> None:
        self._state = state
        self._dialogs = dialogs
        self._frames: int | None = None  # None is the number of instants
        self._upright = False
        self._sizes: dict[str, int] = {}
        self._asked: Future[dict[str, int]] | None = None
        self._asked_for: object = None
        self._asked_at = -REFRESH
        ui.every_frame(self._ask_for_sizes)
        with ui.shown(lambda: state.status.gaussians):
            dpg.add_text("TO SEND SOMEONE", color=FAINT)
            with ui.row(2):
                for ending, (name, tip) in WHOLE.items():
                    ui.button(f"export {ending}", self._label(name, ending), tip, partial(self._ask, ending))
            dpg.add_separator()
        ui.text("stills heading", lambda: "FOR OTHER TOOLS" + ", AT THIS TIME" * state.playhead.moves, faint=True)
        for pair in ((".sog", ".spz"), (".glb", ".ply")):
            with ui.row(2):
                for ending in pair:
                    name, tip = STILLS[ending]
                    tag = "export" if ending == ".ply" else f"export {ending}"
                    ui.button(tag, self._label(name, ending), tip, partial(self._ask, ending), partial(self._holds, ending))
        tip = "Level and centre it, in place of the scene's own coordinates"
        ui.checkbox("upright", "Write PLY upright", tip, lambda: self._upright, partial(setattr, self, "_upright"))
        with ui.shown(lambda: state.playhead.moves), ui.row(2):
            ui.field("frame count", lambda: str(self.frames), self._set_frames, int)
            label = lambda: self._label("PLY frames", ".ply", self.frames)()  # noqa: E731
            ui.button("export frames", label, "So many files, which SuperSplat and Brush play", self._ask_for_frames)

    @property
    def frames(self) -> int:
        return self._frames or len(self._state.playhead.instants)

    @property
    def _crop(self) -> Crop | None:
        return self._state.crop if self._state.cropping else None

    def _set_frames(self, frames: int) -> None:
        if frames < 1:
            raise UserError("There must be at least one frame.")
        self._frames = frames

    def _holds(self, ending: str) -> bool:
        return ending == ".ply" or bool(self._state.status.gaussians)

    def _label(self, name: str, ending: str, count: int = 1) -> Callable[[], str]:
        return lambda: f"{name}, ≈ {size_text(count * self._sizes[ending])}…" if ending in self._sizes else f"{name}…"

    def _ask_for_sizes(self) -> None:
        if self._asked and self._asked.done():
            self._sizes = {} if self._asked.cancelled() else self._asked.result()
            self._asked = None
        status = self._state.status
        time = self._state.playhead.time
        crop = self._crop
        version = (status.source, status.gaussians, status.edits, crop, time)
        if not self._asked and version != self._asked_for and monotonic() - self._asked_at > REFRESH:
            self._asked_for = version
            self._asked_at = monotonic()
            self._asked = self._state.engine.call(lambda session: _exports().sizes(session, time, crop))

    def _write(self, function: str, amount: float, out: Path) -> None:
        how = (out, amount, self._crop, True, (self._upright and not out.name.lower().endswith(tuple(WHOLE))) or None)
        self._state.engine.start("Exporting", f"Saved {out}.", lambda session: getattr(_exports(), function)(session, *how))

    def _ask(self, ending: str) -> None:
        title = "Export the whole scene" if ending in WHOLE else "Export the model at this time"
        self._dialogs.save_as(title, f"model{ending}", lambda out: self._write("export", self._state.playhead.time, out))

    def _ask_for_frames(self) -> None:
        write = partial(self._write, "export_frames", self.frames)
        self._dialogs.save_as("Export a folder of frames", "frames", write, f"{NUMBERED_SPLATS}.*")
