"""Curves of a run's history."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import dearpygui.dearpygui as dpg
import numpy as np

from hexsplat.core.training.history import EVENTS, LOSS, MEMORY, SECONDS, STEP, WORKLOAD, History
from hexsplat.core.training.record import Record

from ..state import State
from ..style import FAINT, OTHER
from ..widgets import Widgets

NO_HISTORY = History()
EMPTY_LIMITS = ((0, 1), (0.01, 1))  # of a plain axis and a logarithmic one, before there are any points
MOST_POINTS = 300  # about a plot's width; drawing time grows with them


@dataclass(frozen=True)
class Curve:
    title: Callable[[Record], str]
    points: Callable[[History], np.ndarray]  # [N, 2] step and value
    form: Callable[[float], str]


def _column(rows: Sequence[Sequence[float]], column: int) -> np.ndarray:
    return np.array([(row[STEP], row[column]) for row in rows[:]]).reshape(-1, 2)


def _speeds(history: History) -> np.ndarray:
    points = _column(history.training, SECONDS)
    steps, seconds = np.diff(points, axis=0).T
    return np.column_stack([points[1:, 0], steps / seconds.clip(1e-9)])[seconds > 0]


CURVES = {
    "loss": Curve(lambda record: "Loss", lambda history: _column(history.training, LOSS), "{:.5f}".format),
    "psnr": Curve(
        lambda record: "Test PSNR" if record.has_test else "Training PSNR (there are no test views)",
        lambda history: _column(history.scores, 1),
        "{:.2f} dB".format,
    ),
    "count": Curve(
        lambda record: "Gaussians" if record.gaussians else "Share of samples skipped",
        lambda history: _column(history.training, WORKLOAD),
        lambda value: f"{value:,.0f}" if value >= 1 else f"{value:.1%}",
    ),
    "pace": Curve(lambda record: "Steps a second", _speeds, "{:.1f}".format),
    "memory": Curve(lambda record: "Memory", lambda history: _column(history.training, MEMORY), "{:,.0f} MB".format),
}


class Plot:
    def __init__(self, state: State, ui: Widgets, tag: str, height: Callable[[], int]) -> None:
        self._state = state
        self._tag = tag
        self._height = height
        self._shown: object = None
        with dpg.group(horizontal=True):
            dpg.add_text(tag=f"{tag} title", color=FAINT)
            dpg.add_text(tag=f"{tag} value")
            dpg.add_text(tag=f"{tag} beside value", color=OTHER)
        with dpg.plot(tag=f"{tag} plot", width=-1, no_menus=True, no_inputs=True, no_title=True):
            dpg.add_plot_axis(dpg.mvXAxis, auto_fit=True)
            with dpg.plot_axis(
                dpg.mvYAxis, tag=f"{tag} axis", scale=dpg.mvPlotScale_Log10 if tag == "loss" else dpg.mvPlotScale_Linear
            ):
                dpg.bind_item_theme(dpg.add_inf_line_series([], tag=f"{tag} events"), "event lines")
                dpg.bind_item_theme(dpg.add_line_series([], [], tag=f"{tag} beside"), "other curve")
                dpg.add_line_series([], [], tag=tag)
        dpg.set_axis_limits(f"{tag} axis", *EMPTY_LIMITS[tag == "loss"])
        with dpg.tooltip(f"{tag} title", delay=0.5):
            dpg.add_text(tag=f"{tag} story")
        ui.every_frame(self._update)

    def _update(self) -> None:
        tag = self._tag
        curve = CURVES[self._tag]
        history = self._state.status.history
        record = self._state.status.record
        dpg.configure_item(f"{tag} plot", height=self._height())
        beside = self._state.status.beside
        histories = {tag: history, f"{tag} beside": beside.history if beside else NO_HISTORY}
        shown = [(each, *map(len, vars(each).values())) for each in histories.values()]
        if not record or self._shown == shown:
            return
        self._shown = shown
        events = history.events[-200:]
        dpg.set_value(f"{tag} title", curve.title(record))
        values = np.concatenate([self._draw(name, curve, each) for name, each in histories.items()])
        limits = EMPTY_LIMITS[tag == "loss"]
        if len(values):
            low = values.min()
            high = values.max()
            margin = 0.08 * (high - low) or 0.1 * abs(high) or 1
            limits = (0.8 * low, 1.25 * high) if tag == "loss" else (low - margin, high + margin)
        dpg.set_axis_limits(f"{tag} axis", *limits)
        dpg.set_value(f"{tag} events", [[step for step, _ in events]])
        story = (f"step {step:,.0f}: {EVENTS[int(event)]}" for step, event in events[-12:])
        dpg.set_value(f"{tag} story", "\n".join(story) or "Events will be marked as upright lines.")

    def _draw(self, series: str, curve: Curve, history: History) -> np.ndarray:
        """Gives the values that are drawn."""
        points = curve.points(history)
        points = points[np.isfinite(points[:, 1]) & ((points[:, 1] > 0) | (self._tag != "loss"))]
        dpg.set_value(f"{series} value", curve.form(points[-1, 1]) if len(points) else "")
        if len(points):
            starts = np.arange(0, len(points), len(points) // MOST_POINTS + 1)
            points = np.add.reduceat(points, starts) / np.diff(starts, append=len(points))[:, None]
        dpg.set_value(series, points.T.tolist())
        return points[:, 1]
