"""The time slider and its buttons."""

import dearpygui.dearpygui as dpg

from .state import State
from .style import FAINT, Style


class Timeline:
    def __init__(self, state: State, style: Style) -> None:
        self._playhead = playhead = state.playhead
        with dpg.group(tag="timeline", horizontal=True):
            style.button("earlier", "←", "Previous captured instant (Left)", lambda: playhead.step(forward=False), 34)
            style.button("play", "Play", "Play or stop the scene's time (Space)", self.toggle, 60)
            style.button("later", "→", "Next captured instant (Right)", lambda: playhead.step(forward=True), 34)
            dpg.add_slider_float(
                tag="time", max_value=1, format="time %.3f", width=-style(130), callback=lambda _, time: playhead.seek(time)
            )
            dpg.add_text(tag="instant", color=FAINT)
        dpg.add_text("This scene does not move.", tag="still", color=FAINT)

    def toggle(self) -> None:
        self._playhead.playing = self._playhead.moves and not self._playhead.playing

    def update(self, is_open: bool) -> None:
        playhead = self._playhead
        dpg.configure_item("timeline", show=playhead.moves)
        dpg.configure_item("still", show=is_open and not playhead.moves)
        dpg.set_item_label("play", "Stop" if playhead.playing else "Play")
        dpg.set_value("time", playhead.time)
        dpg.set_value("instant", f"instant {playhead.instant} of {len(playhead.instants)}")
