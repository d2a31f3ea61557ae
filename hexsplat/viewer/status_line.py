"""What is going on: the line along the bottom, and the sign in the viewport until there is a picture."""

from collections.abc import Callable
from time import monotonic

import dearpygui.dearpygui as dpg

from hexsplat.core.errors import printable
from hexsplat.core.training.messages import Notice

from .state import State
from .style import ALARM, FAINT, TEXT
from .widgets import Widgets

NOTICE_SECONDS = 8.0
SIGN = 380


class StatusLine:
    def __init__(self, state: State, ui: Widgets, has_picture: Callable[[], bool]) -> None:
        self._state = state
        self._px = ui.px
        self._notice = Notice("")
        self._noticed_at = 0.0
        with ui.shown(lambda: not has_picture(), tag="waiting"):
            ui.text("doing", lambda: f"{state.status.doing or 'Drawing'}…", wrap=False)
            dpg.add_progress_bar(tag="waiting share", width=ui.px(SIGN), height=ui.px(6))
        with dpg.group(tag="status line", horizontal=True):
            with ui.shown(lambda: state.status.cancellable, horizontal=True):
                ui.button("cancel", "Cancel", "Stop this; no broken file is left", state.engine.cancel, width=70)
                dpg.add_progress_bar(tag="task share", width=ui.px(160))
            ui.text("device", lambda: state.status.device and f"{state.status.device} ·", wrap=False)
            dpg.add_text(tag="status")
        ui.every_frame(self._update)

    def lay_out(self, across: int, down: int, top: int) -> None:
        dpg.set_item_pos("waiting", [max(across - self._px(SIGN), 0) // 2, down // 2 - self._px(20)])
        dpg.set_item_pos("status line", [self._px(12), top + self._px(3)])

    def _update(self) -> None:
        state = self._state
        status = self._state.status
        now = monotonic()
        for notices in (state.engine.notices, state.compositor.notices, state.notices):
            while notices:
                if (notice := notices.popleft()).text:
                    self._notice = notice
                    self._noticed_at = now
        for tag in ("waiting share", "task share"):
            dpg.set_value(tag, now / 2 % 1 if status.share is None else status.share)
        age = now - self._noticed_at
        failed = self._notice.failed
        if status.doing and not (failed and age < NOTICE_SECONDS / 2):
            text = f"{status.doing}…" + ("" if status.share is None else f" {status.share:.0%}")
            colour = TEXT
        elif self._notice.text and (age < NOTICE_SECONDS or not status.training):
            text = self._notice.text
            colour = ALARM if failed else TEXT
        else:
            text = f"Run: {status.folder}" if status.folder else ""
            colour = FAINT
        dpg.configure_item("status", default_value=printable(text), color=colour)
        self._px.choose_font("status", text)
