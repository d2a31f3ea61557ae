"""The Train tab: steering the run, and its curves."""

from dataclasses import replace
from functools import partial
from pathlib import Path

import dearpygui.dearpygui as dpg

from hexsplat.core.training.messages import Status

from ..dialogs import Dialogs
from ..state import State
from ..style import FAINT, OTHER
from ..widgets import Widgets
from .plots import CURVES, Plot

ACTIONS = {
    "densify": ("Densify now", "Clone and split the Gaussians that need it most"),
    "prune": ("Prune", "Remove faint Gaussians, and any beyond the cap"),
    "reset opacity": ("Reset opacity", "Make every Gaussian faint, so that only the useful ones recover"),
    "update mask": ("Update mask now", "Find empty space, so that rays skip it"),
    "grow grid": ("Grow grid now", "Take the planes to their next size"),
}
ABOVE_PLOTS, PLOT_TITLE = 248, 38


def toggle_training(state: State) -> None:
    """After the end, this trains half as long again."""
    if record := state.status.record:
        if record.clock.progress >= 1:
            state.engine.change(steps=record.step + max(record.step // 2, 100))
        state.engine.train(not state.status.training)


def progress_text(status: Status) -> str:
    assert status.record
    record = status.record
    speed = status.history.speed()
    left = []
    if record.settings.seconds:
        left.append(record.settings.seconds - record.train_seconds)
    if record.settings.steps and speed:
        left.append((record.settings.steps - record.step) / speed)
    minutes, seconds = divmod(round(max(min(left, default=0), 0)), 60)
    remaining = f" · {minutes}:{seconds:02} left" if left and record.clock.progress < 1 else ""
    return f"step {record.step:,} · {record.clock.progress:.0%}{remaining}"


def build(state: State, ui: Widgets, dialogs: Dialogs) -> None:
    engine = state.engine

    def label() -> str:
        record = state.status.record
        return "Pause" if state.status.training else "Train further" if record and record.clock.progress >= 1 else "Continue"

    def show_progress() -> None:
        if record := state.status.record:
            dpg.set_value("progress", record.clock.progress)

    def can_train() -> bool:
        return state.has_photos

    def locate(scene: Path) -> None:
        assert state.status.source
        engine.open(replace(state.status.source, scene=scene))

    def overrule() -> None:
        assert state.status.source
        engine.open(replace(state.status.source, moving=not state.playhead.moves, out=None))

    with ui.shown(lambda: not state.status.record):
        dpg.add_text("A splat file has no photos to train on. Open a scene to train one.", color=FAINT, wrap=0)
    with ui.shown(lambda: state.status.record):
        ui.text("progress text", lambda: progress_text(state.status))
        dpg.add_progress_bar(tag="progress", width=-1, height=ui.px(5))
        ui.every_frame(show_progress)
        with ui.shown(lambda: not can_train()):
            ui.text(
                "scene gone",
                lambda: f"Its scene cannot be read at {getattr(state.status.record, 'scene', '')}, so it cannot train.",
                True,
            )
            ui.button(
                "locate",
                "Locate the scene…",
                "Point to where it is now",
                partial(dialogs.choose, "Where is the scene?", locate),
            )
        with ui.shown(lambda: state.status.video):
            ui.button(
                "overrule",
                lambda: f"Start again as a {'still' if state.playhead.moves else 'moving'} scene",
                "Whether anything moves was decided from the video. This run is kept.",
                overrule,
            )
        with ui.row(3):
            ui.button("pause", label, "Pause or continue the training (P)", partial(toggle_training, state), can_train)
            ui.button("step", "Step", "Pause after one more training step (N)", engine.step, can_train)
            ui.button("save", "Save now", "The run is also saved on a timer and on closing (Ctrl+S)", engine.save)
        for of_gaussians, names in ((True, list(ACTIONS)[:3]), (False, list(ACTIONS)[3:])):
            with ui.shown(partial(lambda wanted: wanted == bool(state.status.gaussians), of_gaussians)), ui.row(len(names)):
                for name in names:
                    ui.button(name, *ACTIONS[name], partial(engine.act, name), can_train)
        with ui.labelled("Pause at step", "Training pauses once, when it reaches this step"):
            ui.field(
                "stop at",
                lambda: str(state.status.stop_at or ""),
                engine.stop_at,
                lambda text: int(text) if text else None,
                "5000",
            )
        with dpg.theme(tag="event lines"), dpg.theme_component(dpg.mvAll):
            dpg.add_theme_color(dpg.mvPlotCol_Line, (255, 170, 60, 90), category=dpg.mvThemeCat_Plots)

        with dpg.theme(tag="other curve"), dpg.theme_component(dpg.mvAll):
            dpg.add_theme_color(dpg.mvPlotCol_Line, OTHER, category=dpg.mvThemeCat_Plots)

        def height() -> int:
            """All five if there is space; else three, with the others a scroll away."""
            space = dpg.get_viewport_client_height() - ui.px(ABOVE_PLOTS + 30)
            return int(max(space // (5 if space > ui.px(5 * 145) else 3) - ui.px(PLOT_TITLE), ui.px(80)))

        for tag in CURVES:
            Plot(state, ui, tag, height)
