"""The time slider, with the captured instants marked under it."""

from functools import partial

import dearpygui.dearpygui as dpg

from .playhead import ENDINGS
from .state import State
from .style import FAINT
from .widgets import Widgets

SPEEDS = {f"{speed:g}×": speed for speed in (0.1, 0.25, 0.5, 1.0, 2.0, 4.0)}
GRAB = 7  # from the slider's end to the middle of its handle


class Timeline:
    def __init__(self, state: State, ui: Widgets) -> None:
        self._playhead, self._px = playhead, px = state.playhead, ui.px
        self._marked: object = None

        def seek(time: float) -> None:
            state.director.stop_preview()
            playhead.seek(time)

        with ui.shown(lambda: playhead.moves):
            with dpg.group(horizontal=True):
                ui.button("earlier", "←", "Previous captured instant (Left)", partial(playhead.step, False), width=32)
                ui.button(
                    "play",
                    lambda: "Stop" if playhead.playing else "Play",
                    "Play the scene's time (Space)",
                    playhead.toggle,
                    width=56,
                )
                ui.button("later", "→", "Next captured instant (Right)", partial(playhead.step, True), width=32)
                ui.choice(
                    "speed",
                    lambda: [*SPEEDS],
                    lambda: f"{playhead.speed:g}×",
                    lambda word: setattr(playhead, "speed", SPEEDS[word]),
                    76,
                )
                ui.choice("ending", lambda: ENDINGS, lambda: playhead.ending, partial(setattr, playhead, "ending"), 112)
                ui.slider("time", "time %.3f", lambda: (0, 1), lambda: playhead.time, seek, -px(76))
                ui.text("instant", lambda: f"{playhead.instant} / {len(playhead.instants)}", faint=True, wrap=False)
            dpg.add_drawlist(1, px(6), tag="instants")
            ui.every_frame(self._mark)
        with ui.shown(lambda: state.orbit and not playhead.moves):
            dpg.add_text("This scene does not move.", color=FAINT)

    def _mark(self) -> None:
        px = self._px
        instants = self._playhead.instants
        left = dpg.get_item_rect_min("time")[0] - dpg.get_item_rect_min("earlier")[0]
        width = dpg.get_item_rect_size("time")[0]
        if self._marked != (marked := (id(instants), left, width)):
            self._marked = marked
            dpg.delete_item("instants", children_only=True)
            dpg.configure_item("instants", width=max(left + width, 1))
            for x in {round(left + px(GRAB) + time * (width - 2 * px(GRAB))) for time in instants}:
                dpg.draw_line((x, 0), (x, px(5)), color=(*FAINT, 150), parent="instants")
