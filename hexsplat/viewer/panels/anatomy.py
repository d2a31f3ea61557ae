"""The Model tab: the six planes as pictures, and a slice through the emptiness mask."""

from concurrent.futures import Future
from functools import partial
from time import monotonic

import dearpygui.dearpygui as dpg
import numpy as np
from PIL import Image

from hexsplat.core.training.messages import Anatomy

from ..state import State
from ..style import ACCENT, BACKDROP, FAINT, PANEL, TEXT
from ..textures import Texture
from ..widgets import Widgets

REFRESH = 2.0  # seconds
TILE, GAP, SLICE = 102, 4, 190
NAMES = (("XY", "XZ", "YZ"), ("ZT", "YT", "XT"))  # a pair to a column


class AnatomyPanel:
    def __init__(self, state: State, ui: Widgets) -> None:
        self._state = state
        self._px = ui.px
        self.anatomy: Anatomy | None = None
        self._asked: Future[Anatomy] | None = None
        self._asked_for: object = None
        self._asked_at = 0.0
        self.axis = "Z"
        self.place = 0.5
        self._sliced: object = None
        ui.every_frame(lambda: self._planes.catch_up())
        ui.every_frame(lambda: self._slice.catch_up())
        ui.every_frame(self._ask)
        with ui.shown(lambda: self.anatomy and self.anatomy.planes):
            dpg.add_text("THE SIX PLANES", color=FAINT)
            ui.tip(dpg.last_item(), "Three principal components of each plane as red, green and blue. Time runs downward.")
            pitch = ui.px(TILE + GAP)
            with dpg.drawlist(3 * pitch, 2 * pitch, tag="planes"):
                self._planes = Texture("planes picture")
                for row, column in np.ndindex(2, 3):
                    x, y = column * pitch, row * pitch
                    dpg.draw_rectangle((x, y), (x + ui.px(26), y + ui.px(18)), color=(0, 0, 0, 0), fill=(*PANEL, 220))
                    dpg.draw_text((x + ui.px(3), y), NAMES[row][column], color=TEXT, size=ui.px(16))
            dpg.add_separator()
        with ui.shown(lambda: self.anatomy):
            dpg.add_text("THE EMPTINESS MASK", color=FAINT)
            ui.text("mask share", self._caption)
            with dpg.group(horizontal=True):
                ui.choice("slice axis", lambda: "XYZ", lambda: self.axis, partial(setattr, self, "axis"), 60)
                ui.slider(
                    "slice place", "slice at %.2f", lambda: (0, 1), lambda: self.place, partial(setattr, self, "place")
                )
            with dpg.drawlist(ui.px(SLICE), ui.px(SLICE), tag="slice"):
                self._slice = Texture("slice picture")
            ui.every_frame(self._show_slice)

    def _caption(self) -> str:
        assert self.anatomy
        status = self._state.status
        occupied = self.anatomy.occupied
        rows = status.history.training
        skipped = f" Rays skip {rows[-1][3]:.1%} of their samples." if rows and not status.gaussians else ""
        return f"{self._share:.1%} of {'×'.join(map(str, occupied.shape))} cells hold something at some time.{skipped}"

    def _ask(self) -> None:
        status = self._state.status
        if self._asked and self._asked.done():
            if not self._asked.cancelled():
                self.anatomy = anatomy = self._asked.result()
                self._share = anatomy.occupied.mean()
                self._show_planes(anatomy.planes)
            self._asked = None
        version = (status.source, status.record and status.record.step, len(status.history.events))
        if (
            not self._asked
            and version != self._asked_for
            and (not status.training or monotonic() - self._asked_at > REFRESH)
        ):
            self._asked_for = version
            self._asked_at = monotonic()
            self._asked = self._state.engine.call(lambda session: session.renderer.anatomy())

    def _show_planes(self, planes: dict[str, np.ndarray]) -> None:
        side, pitch = self._px(TILE), self._px(TILE + GAP)
        sheet = Image.new("RGBA", (3 * pitch, 2 * pitch), PANEL)
        for row, column in np.ndindex(2, 3) if planes else ():
            tile = Image.fromarray((255 * planes[NAMES[row][column]]).astype(np.uint8))
            sheet.paste(tile.resize((side, side), Image.Resampling.BOX), (column * pitch, row * pitch))
        self._planes.show(np.asarray(sheet), (0, 0), sheet.size)

    def _show_slice(self) -> None:
        assert self.anatomy
        if self._sliced != (sliced := (id(self.anatomy), self.axis, self.place)):
            self._sliced = sliced
            occupied = self.anatomy.occupied
            axis = "XYZ".index(self.axis)
            side = self._px(SLICE)
            cut = occupied.take(round(self.place * (occupied.shape[axis] - 1)), axis).T[::-1]
            picture = Image.fromarray(np.where(cut[..., None], (*ACCENT, 255), (*BACKDROP, 255)).astype(np.uint8))
            self._slice.show(np.asarray(picture.resize((side, side), Image.Resampling.NEAREST)), (0, 0), (side, side))
