"""The window: its layout, its keys and its loop."""

import sys
from collections.abc import Callable
from time import perf_counter, sleep
from typing import Self

import dearpygui.dearpygui as dpg

from core.training.engine import Engine
from core.training.messages import Notice
from core.training.plan import Source

from .compositor import Compositor
from .panel import Panel
from .state import State
from .style import ALARM, BACKDROP, FAINT, TEXT, Style
from .timeline import Timeline
from .viewport import Viewport

SIZE, SMALLEST = (1600, 900), (800, 520)
PANEL, TIMELINE, STATUS = 324, 46, 30
ACTIVE_PERIOD, IDLE_PERIOD = 1 / 60, 1 / 6  # seconds a frame; without a GPU, drawing the widgets is taken from training
ACTIVE_FOR = 0.6  # seconds after the last input
NOTICE_SECONDS = 8.0


class Window:
    """Use it in a `with` block and call `tick` until that returns False. The run is saved when the block ends."""

    def __init__(self, source: Source, scale: float = 1.0) -> None:
        sys.setswitchinterval(0.001)  # so that Python on the engine's thread cannot hold up a frame for long
        dpg.create_context()
        dpg.configure_app(manual_callback_management=True)
        self._style = style = Style(scale)
        width, height, least_width, least_height = map(style, SIZE + SMALLEST)
        title = f"{source.path.resolve().name} - hexsplat"
        dpg.create_viewport(
            title=title, width=width, height=height, min_width=least_width, min_height=least_height, x_pos=0, y_pos=0,
            clear_color=(*BACKDROP, 255),
        )  # fmt: skip
        dpg.setup_dearpygui()
        dpg.show_viewport()

        compositor = Compositor()
        self.engine = Engine(source, compositor.offer)
        self.state = State(self.engine, compositor)
        self._build()
        self._size = (0, 0)
        self._asked: object = None
        self._ticked_at = self._active_at = self._noticed_at = perf_counter()
        self._notice = Notice("")

    def _build(self) -> None:
        state, style = self.state, self._style
        fixed = {"no_scrollbar": True, "no_scroll_with_mouse": True}
        with dpg.window(tag="root"):
            self.viewport = Viewport(state)
            with dpg.group(tag="waiting"):
                dpg.add_text(tag="doing")
                dpg.add_progress_bar(tag="doing share", width=style(380), height=style(6))
            with dpg.child_window(tag="panel", always_use_window_padding=True):
                self._panel = Panel(state, style)
            with dpg.child_window(tag="bottom", always_use_window_padding=True, **fixed):
                self._timeline = Timeline(state, style)
            dpg.add_text(tag="status")
        dpg.set_primary_window("root", True)
        dpg.configure_item("root", **fixed)

        keys: dict[int, Callable[[], object]] = {
            dpg.mvKey_Spacebar: self._timeline.toggle,
            dpg.mvKey_Left: lambda: state.playhead.step(forward=False),
            dpg.mvKey_Right: lambda: state.playhead.step(forward=True),
            dpg.mvKey_P: self._panel.toggle_training,
            dpg.mvKey_N: self.engine.step,
            dpg.mvKey_M: lambda: setattr(state, "show_mask", not state.show_mask),
            dpg.mvKey_F: state.frame_scene,
            dpg.mvKey_F12: self._panel.screenshot,
        }
        with dpg.handler_registry():
            for key, action in keys.items():
                dpg.add_key_press_handler(
                    key, user_data=action, callback=lambda _, key, act: dpg.is_item_active("time") or act()
                )
            dpg.add_mouse_move_handler(callback=lambda: None)  # any callback counts as activity
            dpg.add_mouse_down_handler(callback=lambda: None)

    def _lay_out(self, width: int, height: int) -> None:
        style = self._style
        across, down = max(width - style(PANEL), 1), max(height - style(TIMELINE + STATUS), 1)
        self.viewport.resize(across, down)
        dpg.set_item_pos("waiting", [max(across // 2 - style(190), 0), down // 2 - style(20)])
        dpg.configure_item("panel", pos=(across, 0), width=style(PANEL), height=down + style(TIMELINE))
        dpg.configure_item("bottom", pos=(0, down), width=across, height=style(TIMELINE))
        dpg.set_item_pos("status", [style(12), height - style(STATUS - 2)])
        self._panel.resize(down + style(TIMELINE))

    def tick(self) -> bool:
        """One frame. False once the window has been closed, or nothing could be opened."""
        now, state = perf_counter(), self.state
        state.status = self.engine.status
        if not state.orbit:
            state.frame_scene()
        state.playhead.instants = state.status.instants
        state.playhead.advance(now - self._ticked_at)
        self._ticked_at = now
        if callbacks := dpg.get_callback_queue():
            self._active_at = now
            dpg.run_callbacks(callbacks)
        if self._size != (size := (dpg.get_viewport_client_width(), dpg.get_viewport_client_height())):
            self._size, self._active_at = size, now
            self._lay_out(*size)

        self.viewport.update()
        wanted = (state.orbit, state.size, state.playhead.time, state.show_mask)
        if wanted != self._asked and (request := state.request()):
            self._asked, self._active_at = wanted, now
            self.engine.request(request)
        self._panel.update()
        self._timeline.update(bool(state.orbit))
        self._update_status(now)
        dpg.render_dearpygui_frame()
        sleep(max(now + (ACTIVE_PERIOD if now - self._active_at < ACTIVE_FOR else IDLE_PERIOD) - perf_counter(), 0))
        return dpg.is_dearpygui_running() and not self.engine.failure

    def _update_status(self, now: float) -> None:
        status = self.state.status
        for notices in (self.engine.notices, self.state.compositor.notices):
            while notices:
                self._notice, self._noticed_at = notices.popleft(), now
        dpg.configure_item("waiting", show=not self.viewport.frame)
        dpg.set_value("doing", f"{status.doing or 'Drawing'}…")
        dpg.set_value("doing share", now / 2 % 1 if status.share is None else status.share)
        if status.doing:
            text, colour = f"{status.doing}…" + ("" if status.share is None else f" {status.share:.0%}"), TEXT
        elif self._notice.text and (
            now - self._noticed_at < NOTICE_SECONDS or (self._notice.failed and not status.training)
        ):
            text, colour = self._notice.text, ALARM if self._notice.failed else TEXT
        else:
            text, colour = f"Run: {status.folder}" if status.folder else "", FAINT
        dpg.configure_item("status", default_value=text, color=colour)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.engine.close()
        self.state.compositor.close()
        dpg.destroy_context()
        if self.engine.failure:
            raise self.engine.failure
