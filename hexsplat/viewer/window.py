"""The window: its layout and its loop."""

import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from time import perf_counter, sleep
from typing import Self

import dearpygui.dearpygui as dpg

from hexsplat.core.training.engine import Engine
from hexsplat.core.training.messages import Notice
from hexsplat.core.training.plan import Source

from . import keys
from .compositor import Compositor
from .dialogs import Dialogs
from .display import Screen
from .heap import Heap
from .panels import directing, editing, training, tuning, viewing
from .panels.anatomy import AnatomyPanel
from .panels.exporting import Exports
from .panels.judging import Judging
from .preferences import ZOOMS, Preferences
from .state import State
from .status_line import StatusLine
from .style import BACKDROP, Style
from .timeline import Timeline
from .viewport import Viewport
from .widgets import Widgets

SMALLEST = (900, 560)
TITLE_BAR = 48  # which a window manager adds above the window
PANEL, TIMELINE, STATUS = 420, 58, 32
TABS = ("Train", "Tune", "View", "Model", "Judge", "Edit", "Path", "Export")
# Seconds a frame. Without a GPU, drawing the widgets is taken from training.
ACTIVE_PERIOD = 1 / 60
TRAINING_PERIOD = 1 / 6
IDLE_PERIOD = 0.3
ACTIVE_FOR = 0.8  # seconds after the last input


class Window:
    """Use it in a `with` block and call `tick` until that returns False. The run is saved when the block ends."""

    def __init__(self, source: Source, screen: Screen) -> None:
        sys.setswitchinterval(0.001)  # so that Python on the engine's thread cannot hold up a frame for long
        preferences = Preferences.load()
        dpg.create_context()
        dpg.configure_app(manual_callback_management=True)
        self._px = px = Style(screen.scale * preferences.zoom)
        wanted = zip(
            (preferences.width, preferences.height), SMALLEST, (screen.size[0], screen.size[1] - px(TITLE_BAR)), strict=True
        )
        (width, least_width), (height, least_height) = (
            (min(px(max(side, least)), most), min(px(least), most)) for side, least, most in wanted
        )
        dpg.create_viewport(
            title="hexsplat", width=width, height=height, min_width=least_width, min_height=least_height, x_pos=0, y_pos=0,
            clear_color=(*BACKDROP, 255),
        )  # fmt: skip
        dpg.setup_dearpygui()
        dpg.show_viewport()

        compositor = Compositor()
        self.engine = Engine(source, compositor.offer)
        self.state = State(self.engine, compositor, preferences)
        self._size = (0, 0)
        self._heap = Heap()
        self._asked: object = None
        self._ticked_at = self._active_at = perf_counter()
        try:
            self._build(source.device)
        except BaseException:
            self.engine.close()
            raise

    def _build(self, device: str) -> None:
        state = self.state
        self._ui = ui = Widgets(self._px, state.notices.append)
        ui.section("dialog")
        self.dialogs = dialogs = Dialogs(state, ui, keys.SHEET)
        exports = Exports(state, dialogs)

        def open_() -> None:
            dialogs.choose(
                "Open a scene, a run, a splat file, photos or a video",
                lambda path: self.engine.open(Source(path, device=device)),
                "Open",
            )

        ui.section("always")
        fixed = {"no_scrollbar": True, "no_scroll_with_mouse": True}
        with dpg.window(tag="root"):
            with dpg.group(pos=(0, 0)):
                self.viewport = Viewport(state, ui)
            with dpg.child_window(tag="bottom", always_use_window_padding=True, **fixed):
                Timeline(state, ui)
            self._status_line = StatusLine(state, ui, lambda: bool(self.viewport.frame))
            with dpg.child_window(tag="panel", always_use_window_padding=True, **fixed), ui.shown(lambda: state.orbit):
                ui.text("subject", self._subject, wrap=False)
                with ui.row(3):
                    ui.button("open", "Open…", "Another scene, run or splat file; this run is saved (Ctrl+O)", open_)
                    ui.button(
                        "screenshot", "Screenshot", "Save the view, as set in the Export tab (F12)", exports.screenshot
                    )
                    ui.button("help", "Shortcuts", "The mouse and the keys (F1)", dialogs.shortcuts)
                with dpg.group(tag="tabbed"), dpg.tab_bar(tag="tabs"):
                    for name in TABS:
                        with dpg.tab(label=name, tag=name):
                            dpg.add_child_window(tag=f"{name} page", border=False)
                self._px.narrow("tabbed", [f"{name} page" for name in TABS])
        dpg.set_primary_window("root", True)
        dpg.configure_item("root", **fixed)

        def view() -> None:
            viewing.build(state, ui, lambda: self.viewport.frame)
            ui.heading("Window")
            with ui.labelled("Scale", "Of text and controls, on top of the screen's own"):
                ui.choice(
                    "zoom",
                    lambda: [f"{zoom:.0%}" for zoom in ZOOMS],
                    lambda: f"{state.preferences.zoom:.0%}",
                    self._set_zoom,
                )

        def path() -> None:
            directing.build(state, ui, dialogs)
            with ui.shown(lambda: state.director.key):
                ui.button(
                    "render",
                    "Render the video…",
                    "As an H.264 file; the Export tab also writes pictures",
                    exports.ask_for_video,
                )

        pages: tuple[Callable[[], object], ...] = (
            partial(training.build, state, ui, dialogs),
            partial(tuning.build, state, ui),
            view,
            partial(AnatomyPanel, state, ui),
            partial(Judging, state, ui, dialogs),
            partial(editing.build, state, ui),
            path,
            partial(exports.build, ui),
        )
        for name, build in zip(TABS, pages, strict=True):
            ui.section(name)
            dpg.push_container_stack(f"{name} page")
            build()
            dpg.pop_container_stack()
        keys.bind(state, ui, dialogs, open_, exports.screenshot)
        with dpg.handler_registry():  # any callback counts as activity
            dpg.add_mouse_move_handler(callback=lambda: None)
            dpg.add_mouse_down_handler(callback=lambda: None)

    def _set_zoom(self, text: str) -> None:
        self.state.preferences.zoom = int(text[:-1]) / 100
        self.state.notices.append(Notice("The new scale applies from the next launch."))

    def _subject(self) -> str:
        status = self.state.status
        assert status.source
        name = Path(status.record.scene if status.record else status.source.path).name
        parts = (name if len(name) < 23 else f"{name[:21]}…", status.record.settings.method if status.record else None)
        return " · ".join(filter(None, (*parts, f"{status.gaussians:,} Gaussians" if status.gaussians else None)))

    def _lay_out(self, width: int, height: int) -> None:
        px = self._px
        across, down = max(width - px(PANEL), 1), max(height - px(TIMELINE + STATUS), 1)
        self.viewport.resize(across, down)
        dpg.configure_item("panel", pos=(across, 0), width=px(PANEL), height=down + px(TIMELINE))
        dpg.configure_item("bottom", pos=(0, down), width=across, height=px(TIMELINE))
        self._status_line.lay_out(across, down, height - px(STATUS))

    def tick(self) -> bool:
        """One frame. False once the window has been closed, or nothing could be opened."""
        now = perf_counter()
        state = self.state
        seconds = now - self._ticked_at
        self._ticked_at = now
        if self._size != (size := (dpg.get_viewport_client_width(), dpg.get_viewport_client_height())):
            self._size = size
            self._active_at = now
            self._lay_out(*size)
        if callbacks := dpg.get_callback_queue():
            self._active_at = now
            dpg.run_callbacks(callbacks)
        state.follow(self.engine.status)
        if not self.dialogs.page:
            self.viewport.steer(seconds)
        state.advance(seconds)
        state.tab = tab = dpg.get_item_alias(dpg.get_value("tabs")) if dpg.get_value("tabs") else ""
        self._ui.refresh("always", *[tab] * bool(state.orbit and tab), *["dialog"] * bool(self.dialogs.page))
        if (wanted := state.wanted()) != self._asked and (request := state.request()):
            self._asked = wanted
            self._active_at = now
            self.engine.request(request)
        self.viewport.show()
        dpg.render_dearpygui_frame()
        self._heap.tidy()

        resting = TRAINING_PERIOD if state.status.training or state.status.doing else IDLE_PERIOD
        active = now - self._active_at < ACTIVE_FOR or not (self.viewport.settled or state.status.training)
        sleep(max(now + (ACTIVE_PERIOD if active else resting) - perf_counter(), 0))
        return dpg.is_dearpygui_running() and not self.engine.failure

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.engine.close()
        self.state.compositor.close()
        dpg.destroy_context()
        if self.engine.failure:
            raise self.engine.failure
        preferences = self.state.preferences
        unit = self._px(1000) / 1000
        preferences.width, preferences.height = (round(side / unit) for side in self._size)
        preferences.ending = self.state.playhead.ending
        preferences.overlays = sorted(self.state.overlays)
        preferences.save()
