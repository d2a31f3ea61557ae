"""The Judge tab: where the model fails, and a second run beside it."""

from collections.abc import Generator
from functools import partial
from importlib import import_module
from typing import TYPE_CHECKING

import dearpygui.dearpygui as dpg
import numpy as np

from hexsplat.core.scenes.scene import SPLITS
from hexsplat.core.training.plan import Source

from ..dialogs import Dialogs
from ..state import State, name_of
from ..style import ACCENT, FAINT
from ..widgets import Widgets

if TYPE_CHECKING:
    from hexsplat.core.training.session import Session

PLOT_HEIGHT = 130


class Judging:
    def __init__(self, state: State, ui: Widgets, dialogs: Dialogs) -> None:
        self._state = state
        self._split = ""
        self._of: object = None  # the source that was scored
        self._step = 0
        self.scores = np.empty((0, 3))  # place in `State.views`, time and PSNR
        with ui.shown(lambda: not state.has_photos):
            dpg.add_text("Scores need a run and its photos.", color=FAINT, wrap=0)
        with ui.shown(lambda: state.has_photos):
            self._build_scores(ui)
        self._build_beside(ui, dialogs)

    def _splits(self) -> list[str]:
        return [split for split in SPLITS[::-1] if getattr(self._state.status.scene, split, None)]

    @property
    def split(self) -> str:
        return self._split if self._split in self._splits() else self._splits()[0]

    def _build_scores(self, ui: Widgets) -> None:
        state = self._state
        with ui.row(3):
            ui.choice("judged split", self._splits, lambda: self.split, partial(setattr, self, "_split"))
            ui.button("score", "Score", "Draw each of those views, and compare it with its photo", self._score)
            worst = lambda: self._show(int(self.scores[:, 2].argmin()))  # noqa: E731
            ui.button("worst", "Worst view", "Go to its error map", worst, self._has_scores)
        with dpg.theme() as dots, dpg.theme_component(dpg.mvAll):
            for part in (dpg.mvPlotCol_MarkerFill, dpg.mvPlotCol_MarkerOutline):
                dpg.add_theme_color(part, ACCENT, category=dpg.mvThemeCat_Plots)
            dpg.add_theme_style(dpg.mvPlotStyleVar_MarkerSize, ui.px(2.5), category=dpg.mvThemeCat_Plots)
        with ui.shown(self._has_scores):
            ui.text("score summary", self._summary)
            for column, (tag, title) in enumerate((("by view", "PSNR by view"), ("by time", "PSNR along the timeline"))):
                with ui.shown(partial(lambda column: not column or state.playhead.moves, column)):
                    dpg.add_text(f"{title}; click one to see it", color=FAINT)
                    options = {"no_menus": True, "no_title": True, "no_box_select": True, "no_mouse_pos": True}
                    with dpg.plot(tag=f"{tag} plot", width=-1, height=ui.px(PLOT_HEIGHT), **options):
                        dpg.add_plot_axis(dpg.mvXAxis, tag=f"{tag} x")
                        with dpg.plot_axis(dpg.mvYAxis, tag=f"{tag} y"):
                            dpg.bind_item_theme(dpg.add_inf_line_series([], tag=f"{tag} mark"), "event lines")
                            dpg.bind_item_theme(dpg.add_scatter_series([], [], tag=tag), dots)
                    ui.every_frame(partial(self._update, tag, column))

    def _build_beside(self, ui: Widgets, dialogs: Dialogs) -> None:
        state = self._state

        def open_() -> None:
            dialogs.choose(
                "Open a run or a splat file beside this one", lambda path: state.engine.open_beside(Source(path)), "Open"
            )

        ui.heading("Side by side")
        with ui.row(2):
            ui.button("open beside", "Open beside…", "A second run or splat file, with this camera and time", open_)
            ui.button(
                "close beside",
                "Close it",
                "Show only this one",
                partial(state.engine.open_beside, None),
                lambda: state.status.beside,
            )
        with ui.shown(lambda: state.status.beside):
            ui.slider("beside wipe", "other | this", lambda: (0, 1), lambda: state.wipe, partial(setattr, state, "wipe"))
            ui.text(
                "beside caption",
                lambda: f"Left of the wipe, and orange in the Train tab's curves: {name_of(state.status.beside)}",
                faint=True,
            )

    def _has_scores(self) -> bool:
        return self._of is self._state.status.source and bool(len(self.scores))

    def _summary(self) -> str:
        psnrs = self.scores[:, 2]
        return f"At step {self._step:,}: {psnrs.mean():.2f} dB, from {psnrs.min():.2f} to {psnrs.max():.2f}"

    def _score(self) -> None:
        status = self._state.status
        views = getattr(status.scene, self.split)
        places = {view: place for place, view in enumerate(self._state.views)}

        def work(session: "Session") -> Generator[float, None, None]:
            scores = []
            for done, (view, result) in enumerate(
                import_module("hexsplat.core.training.evaluation").each_view(session, views), 1
            ):
                scores += [(places[view], view.time, result["psnr"])] if isinstance(result, dict) else []
                yield done / len(views)
            self._step = session.record.step if session.record else 0
            self.scores = np.reshape(sorted(scores), (-1, 3))
            self._of = status.source

        self._state.engine.start("Scoring", "", work)

    def _show(self, row: int) -> None:
        self._state.comparison = "error map"
        self._state.show_photo(int(self.scores[row, 0]))

    def _update(self, tag: str, column: int) -> None:
        scores = self.scores
        points = np.column_stack([scores[:, 1] if column else np.arange(1, len(scores) + 1), scores[:, 2]])
        spans = np.ptp(points, axis=0).clip(1e-2)
        if dpg.get_item_user_data(tag) is not scores:
            dpg.set_item_user_data(tag, scores)
            dpg.set_value(tag, points.T.tolist())
            for axis, low, span, margin in zip("xy", points.min(0), spans, (0.03, 0.1), strict=True):
                dpg.set_axis_limits(f"{tag} {axis}", low - margin * span, low + (1 + margin) * span)
        dpg.set_value(f"{tag} mark", [points[scores[:, 0] == self._state.photo, 0].tolist()])
        if dpg.is_item_hovered(f"{tag} plot") and dpg.is_mouse_button_clicked(dpg.mvMouseButton_Left):
            pixels = (points - dpg.get_plot_mouse_pos()) / spans * dpg.get_item_rect_size(f"{tag} plot")
            self._show(int(np.square(pixels).sum(1).argmin()))
