"""The one modal window, which in turn picks a path, asks before overwriting, and lists the shortcuts."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path

import dearpygui.dearpygui as dpg

from hexsplat.core.errors import UserError, printable
from hexsplat.core.formats.atomic import in_the_way
from hexsplat.core.formats.splat_files import EXTENSIONS
from hexsplat.core.formats.videos import VIDEO_EXTENSIONS

from .names import label_of, name_in
from .state import State
from .style import FAINT
from .widgets import COMMAND, Widgets

WIDTH, TALLEST = 640, 500
SHOWN_FILES = (*EXTENSIONS, *VIDEO_EXTENSIONS, ".json", ".csv")
MOST_ENTRIES = 2000
UP = "../"


def entries_of(folder: Path) -> list[str]:
    with suppress(OSError):
        found = [path for path in folder.glob("[!.]*") if printable(path.name).replace("\u3000", " ").isprintable()]
        found = sorted(found, key=lambda path: path.name.casefold())[:MOST_ENTRIES]
        return [
            UP,
            *(f"{p.name}/" for p in found if p.is_dir()),
            *(p.name for p in found if p.suffix.lower() in SHOWN_FILES),
        ]
    return [UP]


class Dialogs:
    def __init__(self, state: State, ui: Widgets, shortcuts: Sequence[tuple[str, str]]) -> None:
        self._state = state
        self._ui = ui
        self.page = ""
        self._accept: Callable[[], object] = tuple
        self._folder = Path()
        self._name = ""
        self._verb = ""
        with dpg.window(tag="dialog", modal=True, show=False, no_close=True, no_move=True, no_collapse=True, autosize=True):
            dpg.add_spacer(width=ui.px(WIDTH), height=0)
            with ui.shown(lambda: self.page in ("open", "save")):
                dpg.add_input_text(tag="path typed", width=ui.px(WIDTH), auto_select_all=True)
                dpg.add_listbox(
                    tag="entries",
                    width=ui.px(WIDTH),
                    num_items=8,
                    callback=lambda _, entry: ui.attempt(self._enter, name_in(entry)),
                )
                with ui.shown(lambda: self._verb == "Open" and state.preferences.recent):
                    dpg.add_text("RECENT", color=FAINT)
                    dpg.add_listbox(
                        tag="recent",
                        width=ui.px(WIDTH),
                        num_items=4,
                        callback=lambda _, path: ui.attempt(self._browse, self._meant(name_in(path))),
                    )
            with ui.shown(lambda: self.page == "confirm"):
                dpg.add_text(tag="question", wrap=ui.px(WIDTH))
            with ui.shown(lambda: self.page == "shortcuts"):
                for keys, meaning in shortcuts:
                    with dpg.group(horizontal=True, xoffset=ui.px(210)):
                        dpg.add_text(keys.replace("Ctrl", COMMAND))
                        dpg.add_text(meaning, color=FAINT)
            with dpg.group(horizontal=True):
                with ui.shown(lambda: self._verb):
                    ui.button("accept", lambda: self._verb, "Enter", self.accept, width=110)
                ui.button("dismiss", lambda: "Cancel" if self._verb else "Close", "Esc", self.close, width=110)
        ui.every_frame(self._place)

    def _place(self) -> None:
        for tag in ("path typed", "question"):
            self._ui.px.choose_font(tag, dpg.get_value(tag))
        width = dpg.get_viewport_client_width()
        height = dpg.get_viewport_client_height()
        px = self._ui.px
        dpg.set_item_pos("dialog", [max(width - px(WIDTH + 24), 0) // 2, max(height - px(TALLEST), 0) // 3])

    def _show(self, page: str, title: str, verb: str, accept: Callable[[], object]) -> None:
        self.page = page
        self._verb = verb
        self._accept = accept
        dpg.configure_item("dialog", label=title, show=True)

    def close(self) -> None:
        self.page = ""
        dpg.configure_item("dialog", show=False)

    def accept(self) -> None:
        accept = self._accept
        self.close()
        accept()

    def shortcuts(self) -> None:
        self._show("shortcuts", "Mouse and keys", "", tuple)

    def _typed(self) -> Path:
        text = dpg.get_value("path typed").strip().strip("\"'")  # as a file manager copies it
        if not text:
            raise UserError("No path was given.")
        with suppress(RuntimeError):
            return self._meant(Path(text).expanduser())
        return self._meant(text)

    @staticmethod
    def _meant(shown: Path | str) -> Path:
        """A name that is not UTF-8 is shown with question marks."""
        path = Path()
        for part in Path(shown).parts:
            if "?" in part and not (path / part).exists():
                part = next((each.name for each in path.glob("*") if printable(each.name) == part), part)
            path /= part
        return path

    def _browse(self, path: Path) -> None:
        self._folder = path if path.is_dir() and not self._name else path.parent
        dpg.set_value("path typed", printable(str(path)))
        self._list("entries", entries_of(self._folder), default_value=UP)

    def _list(self, tag: str, names: list[str], **options: str) -> None:
        dpg.configure_item(tag, items=list(map(label_of, names)), **options)
        self._ui.px.choose_font(tag, "".join(names))

    def _enter(self, entry: str) -> None:
        path = self._folder.parent if entry == UP else self._meant(self._folder / entry)
        self._browse(path / self._name if entry.endswith("/") else path)

    def choose(self, title: str, then: Callable[[Path], object], verb: str = "Load") -> None:
        self._name = ""
        self._browse((Path() if verb == "Open" else self._state.folder).resolve())
        self._list("recent", self._state.preferences.recent)
        self._show("open", title, verb, lambda: then(self._typed()))

    def save_as(self, title: str, name: str, then: Callable[[Path], object], numbered: str = "*") -> None:
        """`numbered` is the files that would be replaced if the path is a folder."""

        def check() -> None:
            if found := in_the_way(path := self._typed(), numbered):
                more = f" and {len(found) - 1:,} more files" if len(found) > 1 else ""
                dpg.set_value("question", printable(f"Replace {found[0]}{more}?"))
                self._show("confirm", "That already exists", "Replace", partial(then, path))
            else:
                then(path)

        self._name = name
        self._browse(self._state.folder.resolve() / name)
        self._show("save", title, "Save", check)
