"""The side panel: steering the training, what to show, and the curves."""

from concurrent.futures import Future
from datetime import datetime
from pathlib import Path

import dearpygui.dearpygui as dpg

from core.formats.pictures import write_png
from core.training.messages import Frame

from .plots import Plot
from .state import State
from .style import FAINT, Style


class Panel:
    def __init__(self, state: State, style: Style) -> None:
        self._state, self._style, engine = state, style, state.engine
        dpg.add_text(tag="subject")
        with dpg.group(tag="steering"):
            dpg.add_progress_bar(tag="progress", width=-1)
            with dpg.group(horizontal=True):
                style.button("pause", "Pause", "Pause or continue the training (P)", self.toggle_training, 92)
                style.button("step", "Step", "Pause after one more training step (N)", engine.step, 92)
                style.button("densify", "Densify now", "Clone and split the Gaussians that need it most", engine.densify, -1)
        dpg.add_separator()
        dpg.add_checkbox(tag="mask", label="Emptiness mask", callback=lambda _, shown: setattr(state, "show_mask", shown))
        style.tip("Show the cells that hold something at any time (M)")
        with dpg.group(horizontal=True):
            style.button("frame", "Reset view", "Go back to the first view (F)", state.frame_scene, 142)
            style.button("screenshot", "Screenshot", "Save the view as a PNG file beside the run (F12)", self.screenshot, -1)
        dpg.add_text("Drag to orbit, right-drag to pan, scroll to zoom.", color=FAINT, wrap=0)
        with dpg.group(tag="curves"):
            dpg.add_separator()
            self._plots = Plot("loss", 2, logarithmic=True), Plot("psnr", 1), Plot("count", 3)

    def resize(self, height: int) -> None:
        for plot in self._plots:
            plot.resize(max((height - self._style(330)) // len(self._plots), self._style(70)))

    def toggle_training(self) -> None:
        self._state.engine.train(not self._state.status.training)

    def screenshot(self) -> None:
        state = self._state
        file = (state.status.folder or Path()) / "screenshots" / f"{datetime.now():%Y%m%d-%H%M%S-%f}.png"

        def save(drawn: Future[Frame]) -> str:
            write_png(file, state.compositor.compose(drawn.result()).pixels)
            return f"Saved {file}."

        if request := state.request():
            state.engine.picture(request).add_done_callback(
                lambda drawn: None if drawn.cancelled() else state.compositor.run(lambda: save(drawn))
            )

    def update(self) -> None:
        status, record = self._state.status, self._state.status.record
        dpg.set_value("mask", self._state.show_mask)
        for tag in ("steering", "curves"):
            dpg.configure_item(tag, show=bool(record))
        method = f"{record.settings.method} · " if record else ""
        dpg.set_value("subject", f"{method}{status.gaussians:,} Gaussians" if status.extent else "")
        if record:
            share = record.clock.progress
            dpg.configure_item("progress", default_value=share, overlay=f"step {record.step:,} · {share:.0%}")
            dpg.configure_item(
                "pause", label="Pause" if status.training else "Continue" if share < 1 else "Finished", enabled=share < 1
            )
            loss, psnr, count = self._plots
            loss.update("Loss", status.history, "{:.4f}")
            psnr.update("Test PSNR" if record.has_test else "Training PSNR (no test views)", status.scores, "{:.2f} dB")
            count.update("Gaussians", status.history, "{:,.0f}")
