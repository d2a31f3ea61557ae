"""The few kinds of control that the panels are made of. Each is given how to read its value and what to do with a new
one, and `refresh` keeps those that are on the screen up to date."""

import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import dearpygui.dearpygui as dpg

from hexsplat.core.errors import UserError, printable, sentence_of
from hexsplat.core.training.messages import Notice

from .style import FAINT, Style

Condition = Callable[[], object]
COMMAND = "Cmd" if sys.platform == "darwin" else "Ctrl"
LABEL = 118  # width of the column of labels


def command_is_down() -> bool:
    """Ctrl or, on macOS, Cmd as well."""
    return bool(dpg.is_key_down(dpg.mvKey_ModCtrl) or (sys.platform == "darwin" and dpg.is_key_down(dpg.mvKey_ModSuper)))


class Widgets:
    def __init__(self, style: Style, notify: Callable[[Notice], None]) -> None:
        self.px = style
        self._notify = notify
        self._sections: dict[str, list[Callable[[], object]]] = {}
        self._updates: list[Callable[[], object]] = []
        self._typed: list[str] = []

    def section(self, name: str) -> None:
        """Controls added from now on are refreshed under this name."""
        self._updates = self._sections.setdefault(name, [])

    def every_frame(self, update: Callable[[], object]) -> None:
        self._updates.append(update)

    def refresh(self, *sections: str) -> None:
        for name in sections:
            for update in self._sections[name]:
                update()

    def typing(self) -> bool:
        return any(map(dpg.is_item_active, self._typed))

    def attempt(self, action: Callable[..., object], *arguments: Any) -> None:
        """A user's mistake becomes a notice."""
        try:
            action(*arguments)
        except (UserError, OSError) as error:
            self._notify(Notice(sentence_of(error), failed=True))

    def tip(self, tag: str | int, text: str) -> None:
        with dpg.tooltip(tag, delay=0.5):
            dpg.add_text(text.replace("Ctrl", COMMAND), wrap=self.px(320))

    @contextmanager
    def shown(self, condition: Condition, **options: Any) -> Iterator[None]:
        """Its controls are hidden, and not refreshed, while the condition is false."""
        outer, inner = self._updates, []  # type: ignore[var-annotated]
        self._updates = inner
        with dpg.group(show=False, **options) as group:
            yield
        self._updates = outer

        def update() -> None:
            dpg.configure_item(group, show=(show := bool(condition())))
            for each in inner if show else ():
                each()

        outer.append(update)

    def heading(self, text: str) -> None:
        dpg.add_separator()
        dpg.add_text(text.upper(), color=FAINT)

    def text(self, tag: str, value: Callable[[], str], faint: bool = False, wrap: bool = True) -> None:
        dpg.add_text(tag=tag, wrap=0 if wrap else -1, **{"color": FAINT} if faint else {})

        def update() -> None:
            dpg.set_value(tag, text := printable(value()))
            self.px.choose_font(tag, text)

        self.every_frame(update)

    @contextmanager
    def row(self, columns: int) -> Iterator[None]:
        """Equal cells across the panel, one for each control."""
        with dpg.table(header_row=False, policy=dpg.mvTable_SizingStretchSame):
            for _ in range(columns):
                dpg.add_table_column()
            with dpg.table_row():
                yield

    @contextmanager
    def labelled(self, label: str, tip: str, width: int = LABEL) -> Iterator[None]:
        with dpg.group(horizontal=True, xoffset=self.px(width)):
            with dpg.group():
                self.tip(dpg.add_text(label), tip)
            yield

    def button(
        self, tag: str, label: str | Callable[[], str], tip: str, action: Callable[[], object],
        enabled: Condition = lambda: True, width: int = -1,
    ) -> None:  # fmt: skip
        with dpg.group():
            dpg.add_button(tag=tag, width=self.px(width) if width > 0 else width, callback=lambda: self.attempt(action))
            self.tip(tag, tip)
        self.every_frame(
            lambda: dpg.configure_item(tag, label=label() if callable(label) else label, enabled=bool(enabled()))
        )

    def checkbox(self, tag: str, label: str, tip: str, value: Condition, change: Callable[[bool], object]) -> None:
        with dpg.group():
            dpg.add_checkbox(tag=tag, label=label, callback=lambda _, ticked: self.attempt(change, ticked))
            self.tip(tag, tip)
        self.every_frame(lambda: dpg.set_value(tag, bool(value())))

    def choice(
        self, tag: str, options: Callable[[], Sequence[str]], value: Callable[[], str], change: Callable[[str], object],
        width: int = -1,
    ) -> None:  # fmt: skip
        dpg.add_combo(
            tag=tag, width=self.px(width) if width > 0 else width, callback=lambda _, word: self.attempt(change, word)
        )
        self.every_frame(lambda: dpg.configure_item(tag, items=list(options()), default_value=value()))

    def slider(
        self, tag: str, form: str, limits: Callable[[], tuple[float, float]], value: Callable[[], float],
        change: Callable[[float], object], width: int = -1,
    ) -> None:  # fmt: skip
        dpg.add_slider_float(
            tag=tag, format=form, no_input=True, width=width, callback=lambda _, new: self.attempt(change, new)
        )
        self.every_frame(
            lambda: dpg.configure_item(tag, min_value=limits()[0], max_value=limits()[1], default_value=value())
        )

    def field(
        self,
        tag: str,
        value: Callable[[], str],
        change: Callable[[Any], object],
        parse: Callable[[str], Any] = str,
        hint: str = "",
    ) -> None:
        """Text that takes effect on Enter, or when the field is left."""
        dpg.add_input_text(tag=tag, width=-1, hint=hint, auto_select_all=True)
        self._typed.append(tag)

        def commit(text: str) -> None:
            try:
                parsed = parse(text.strip())
            except (ValueError, OverflowError):
                raise UserError(
                    f'"{text}" is not the kind of value that this field takes, such as {value() or hint}.'
                ) from None
            change(parsed)

        def update() -> None:
            if dpg.is_item_deactivated_after_edit(tag):
                self.attempt(commit, dpg.get_value(tag))
            if not dpg.is_item_active(tag):
                dpg.set_value(tag, value())

        self.every_frame(update)
