"""The Tune tab: a field for every setting that may change during a run, and starting afresh."""

from dataclasses import Field, fields
from functools import partial
from pathlib import Path
from typing import Any

import dearpygui.dearpygui as dpg

from hexsplat.core.errors import UserError
from hexsplat.core.settings import GROUPS, GROUPS_OF, RunSettings, Settings, parser_for, text_of
from hexsplat.core.training.plan import Source

from ..state import State
from ..style import FAINT
from ..widgets import Widgets

OF_THE_SCENE = ("downscale", "background", "holdout", "seed")  # what a fresh start keeps
NAMES = 176


def _setting(state: State, ui: Widgets, declared: Field[Any]) -> None:
    name = declared.name
    tag = f"setting {declared.name}"

    def value() -> Any:
        return getattr(state.status.record and state.status.record.settings, name, None)

    def change(new: Any) -> None:
        assert state.status.record
        if not state.has_photos:
            raise UserError("This run's scene cannot be read, so its settings cannot change.")
        state.status.record.continued(**{name: new})  # so that a mistake is told at once
        state.engine.change(**{name: new})

    with ui.labelled(name.replace("_", " "), declared.metadata["about"], NAMES):
        if declared.type is bool:
            ui.checkbox(tag, "", declared.metadata["about"], value, change)
        elif choices := declared.metadata.get("choices"):
            ui.choice(tag, lambda: choices, value, change)
        else:
            ui.field(tag, lambda: "" if value() is None else text_of(value()), change, parser_for(declared))


def build(state: State, ui: Widgets) -> None:
    fresh: dict[str, str] = {}

    def current(name: str) -> str:
        return fresh.get(name) or str(getattr(state.status.record and state.status.record.settings, name, ""))

    def restart() -> None:
        record, source = state.status.record, state.status.source
        assert record and source
        chosen = {name: getattr(record.settings, name) for name in OF_THE_SCENE} | {
            name: current(name) for name in ("method", "preset")
        }
        state.engine.open(Source(Path(record.scene), None, chosen, source.device))

    def applies(group: type) -> bool:
        record = state.status.record
        return record is not None and group in (RunSettings, *GROUPS_OF[record.settings.method])

    with ui.shown(lambda: not state.status.record):
        dpg.add_text("A splat file has no settings.", color=FAINT)
    with ui.shown(lambda: state.status.record):
        with ui.row(3):
            for name in ("method", "preset"):
                choices = [each for each in Settings.__dataclass_fields__[name].metadata["choices"] if each != "auto"]
                ui.choice(f"fresh {name}", choices.copy, partial(current, name), partial(fresh.__setitem__, name))
            tip = "Save this run, and train the same scene from the start in a new one"
            ui.button("restart", "Start afresh", tip, restart, lambda: state.has_photos)
        dpg.add_text(
            "Changes below apply at once and are saved with the run. Point at a name to read about it.", color=FAINT, wrap=0
        )
    for group in GROUPS:
        with ui.shown(partial(applies, group)):
            ui.heading(str(group.__doc__))
            for declared in fields(group):
                if not declared.metadata.get("fixed"):
                    _setting(state, ui, declared)
