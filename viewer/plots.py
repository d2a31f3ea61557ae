"""Curves of a run's history."""

from collections.abc import Sequence

import dearpygui.dearpygui as dpg
import numpy as np

from .style import FAINT

MOST_POINTS = 300  # about a plot's width; drawing time grows with them


class Plot:
    """One column of some rows against their first, the step."""

    def __init__(self, tag: str, column: int, logarithmic: bool = False) -> None:
        self._tag, self._column = tag, column
        self._shown: tuple[int, int] | None = None
        with dpg.group(horizontal=True):
            dpg.add_text(tag=f"{tag} title", color=FAINT)
            dpg.add_text(tag=f"{tag} value")
        with dpg.plot(tag=f"{tag} plot", width=-1, no_menus=True, no_box_select=True, no_title=True):
            dpg.add_plot_axis(dpg.mvXAxis, auto_fit=True)
            scale = dpg.mvPlotScale_Log10 if logarithmic else dpg.mvPlotScale_Linear
            dpg.add_line_series([], [], tag=tag, parent=dpg.add_plot_axis(dpg.mvYAxis, auto_fit=True, scale=scale))

    def resize(self, height: int) -> None:
        dpg.configure_item(f"{self._tag} plot", height=height)

    def update(self, title: str, rows: Sequence[Sequence[float]], form: str) -> None:
        count = len(rows)
        dpg.set_value(f"{self._tag} title", title)
        if self._shown != (id(rows), count):
            self._shown = (id(rows), count)
            points = np.array([(row[0], row[self._column]) for row in rows[:count]]).reshape(-1, 2)
            starts = np.arange(0, count, count // MOST_POINTS + 1)
            means = np.add.reduceat(points, starts) / np.diff(starts, append=count)[:, None] if count else points
            dpg.set_value(self._tag, means.T.tolist())
            dpg.set_value(f"{self._tag} value", form.format(points[-1, 1]) if count else "")
