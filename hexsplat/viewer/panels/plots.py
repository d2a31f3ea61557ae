"""Curves of a run's history."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import dearpygui.dearpygui as dpg
import numpy as np

from hexsplat.core.training.history import EVENTS, LOSS, MEMORY, SECONDS, STEP, WORKLOAD, History
from hexsplat.core.training.record import Record

from ..state import State
from ..style import FAINT
from ..widgets import Widgets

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
        with dpg.plot(tag=f"{tag} plot", width=-1, no_menus=True, no_inputs=True, no_title=True):
            dpg.add_plot_axis(dpg.mvXAxis, auto_fit=True)
            with dpg.plot_axis(
                dpg.mvYAxis, tag=f"{tag} axis", scale=dpg.mvPlotScale_Log10 if tag == "loss" else dpg.mvPlotScale_Linear
            ):
                dpg.bind_item_theme(dpg.add_inf_line_series([], tag=f"{tag} events"), "event lines")
                dpg.add_line_series([], [], tag=tag)
        with dpg.tooltip(f"{tag} title", delay=0.5):
            dpg.add_text(tag=f"{tag} story")
        ui.every_frame(self._update)

    def _update(self) -> None:
        tag = self._tag
        curve = CURVES[self._tag]
        history = self._state.status.history
        record = self._state.status.record
        dpg.configure_item(f"{tag} plot", height=self._height())
        if not record or self._shown == (shown := (history, *map(len, vars(history).values()))):
            return
        self._shown = shown
        points = curve.points(history)
        events = history.events[-200:]
        points = points[np.isfinite(points[:, 1]) & ((points[:, 1] > 0) | (tag != "loss"))]
        dpg.set_value(f"{tag} title", curve.title(record))
        dpg.set_value(f"{tag} value", curve.form(points[-1, 1]) if len(points) else "")
        if len(points):
            starts = np.arange(0, len(points), len(points) // MOST_POINTS + 1)
            points = np.add.reduceat(points, starts) / np.diff(starts, append=len(points))[:, None]
            low = points[:, 1].min()
            high = points[:, 1].max()
            margin = 0.08 * (high - low) or 0.1 * abs(high) or 1
            dpg.set_axis_limits(
                f"{tag} axis", *((0.8 * low, 1.25 * high) if tag == "loss" else (low - margin, high + margin))
            )
        dpg.set_value(tag, points.T.tolist())
        dpg.set_value(f"{tag} events", [[step for step, _ in events]])
        story = (f"step {step:,.0f}: {EVENTS[int(event)]}" for step, event in events[-12:])
        dpg.set_value(f"{tag} story", "\n".join(story) or "Events will be marked as upright lines.")
