"""hexsplat: view and train 3D scenes that move.

Imports are inside the functions, so that a command loads only what it needs and the window opens before PyTorch has.
"""

import atexit
import gc
import json
import signal
import sys
from argparse import ArgumentParser, Namespace, RawDescriptionHelpFormatter
from collections.abc import Callable, Generator, Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import fields
from functools import partial
from importlib.util import find_spec
from io import TextIOWrapper
from threading import Event, current_thread, main_thread
from time import sleep
from typing import TYPE_CHECKING, Any, NoReturn

from hexsplat.flags import add_flags

if TYPE_CHECKING:
    from hexsplat.core.training.plan import Source
    from hexsplat.core.training.session import Session

INTERRUPTED = 130  # the shell's status for Ctrl-C
RETRY_EVERY = 2  # seconds
YOUNG_OBJECTS = 100_000  # between two searches for cycles; at Python's 2,000 they slow the loading of PyTorch


class Parser(ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: {message}.\n")


def say(text: str) -> None:
    if text:
        with suppress(OSError):  # the terminal has gone, which is no reason to stop or not to save
            print(text, file=sys.stderr)


def show(result: dict[str, Any], as_json: bool) -> None:
    lines = (f"{key}: {round(value, 4) if isinstance(value, float) else value}" for key, value in result.items())
    print(json.dumps(result) if as_json else "\n".join(lines))


def flags_of(settings: dict[str, Any]) -> dict[str, str]:
    from hexsplat.core.settings import text_of

    return {"--" + name.replace("_", "-"): text_of(value) for name, value in settings.items()}


def show_table(rows: list[dict[str, Any]]) -> None:
    names = list(dict.fromkeys(name for row in rows for name in row))
    cells = [
        [f"{each:.4f}" if isinstance(each, float) else str(each) for each in (row.get(name, "-") for name in names)]
        for row in rows
    ]
    widths = [max(map(len, column)) for column in zip(names, *cells, strict=True)]
    for line in (names, *cells):
        print("  ".join(map(str.ljust, line, widths)).rstrip())


@contextmanager
def progress(shown: bool = True) -> Iterator[Callable[[str, float], None]]:
    """Gives `report(doing, share)`, which moves a bar on standard error."""
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn

    console = Console(stderr=True)
    columns = (BarColumn(20), TaskProgressColumn(), TimeRemainingColumn(), TextColumn("{task.description}", markup=False))
    with Progress(
        *columns, console=console, transient=True, refresh_per_second=4, disable=not (shown and console.is_terminal)
    ) as bar:
        task = bar.add_task("", total=1)
        yield lambda doing, share: bar.update(task, completed=share, description=doing)


def finish(label: str, work: Generator[float, None, None]) -> None:
    with progress() as report, closing(work):
        for share in work:
            report(label, share)


def on_stop_signals(handle: Callable[[int, Any], None]) -> None:
    """Ctrl-C, SIGTERM and the closing of the terminal; the last not under nohup."""
    for name in ("SIGINT", "SIGTERM", "SIGHUP", "SIGBREAK") if current_thread() is main_thread() else ():
        if (number := getattr(signal, name, None)) and (name != "SIGHUP" or signal.getsignal(number) != signal.SIG_IGN):
            signal.signal(number, handle)


def stop_request() -> Event:
    """Set by the first signal to stop from now on, so that the run can be saved. A second one ends the process."""
    stop = Event()

    def handle(number: int, frame: object) -> None:
        stop.set()
        if number in (signal.SIGINT, signal.SIGTERM):  # a closing terminal may hang up twice
            signal.signal(number, signal.SIG_DFL)

    on_stop_signals(handle)
    return stop


def status_of(command: Callable[[], int | None]) -> int:
    """Run it, and tell a mistake in one sentence. A run that could not be saved is kept until it can be."""
    from hexsplat.core.errors import UnsavedError, UserError, sentence_of

    told = False
    while True:
        try:
            return command() or 0
        except UnsavedError as error:
            if not told:
                say(f"hexsplat: {error} Free some space, and it will be; Ctrl-C, twice, gives it up.")
            command = error.retry
            told = True
            sleep(RETRY_EVERY)
        except (UserError, OSError) as error:
            say(f"hexsplat: {sentence_of(error)}")
            return 1
        except KeyboardInterrupt:
            return INTERRUPTED


def source_of(options: Namespace) -> "Source":
    from hexsplat.core.scenes import DEMO
    from hexsplat.core.settings import Settings
    from hexsplat.core.training.plan import Source

    chosen = {declared.name: getattr(options, declared.name) for declared in fields(Settings) if declared.name in options}
    return Source(options.path or DEMO, options.out, chosen, options.device, options.scene, options.flip, options.moving)


def session_of(options: Namespace) -> "Session":
    source = source_of(options).saved()
    from hexsplat.core.training.session import Session

    return Session(source, tell=say)


def view(options: Namespace) -> int | None:
    """Open the window. A scene starts training; a run or a splat file is shown; no PATH trains the built-in demo."""
    from hexsplat.core.errors import UserError
    from hexsplat.viewer.display import find_screen

    source = source_of(options)
    if (kind := source.kind()) == "scene":
        source = source.checked()  # before a window appears
    missing = not find_spec("dearpygui")
    if missing or not (screen := find_screen()):
        cause = "The window needs dearpygui, which is not installed" if missing else "There is no display with OpenGL"
        if kind == "splats":
            raise UserError(f"{cause}, so {source.path} cannot be shown.")
        say(f"{cause}, so training without a window.")
        return train(options)
    from hexsplat.viewer.lifeline import lifeline
    from hexsplat.viewer.window import Window

    def conclude(trouble: str = "") -> int:
        window.engine.close()
        say(trouble)
        if window.engine.failure:
            raise window.engine.failure
        if window.engine.status.folder:
            print(window.engine.status.folder)
        return int(bool(trouble))

    stop = stop_request()
    with Window(source, screen) as window, lifeline(lambda trouble: status_of(partial(conclude, trouble))):
        while not stop.is_set() and window.tick():
            pass
    return conclude()


def train(options: Namespace) -> int | None:
    """Train a scene, or continue a run, with no window. Prints the run's folder."""
    source = source_of(options)
    if (kind := source.kind()) in ("scene", "run") or (kind == "footage" and options.command is train):
        source = source.checked()  # before PyTorch has loaded, and before rank 0 writes anything
    from hexsplat.core.distributed import ProcessGroup
    from hexsplat.core.kernels.devices import choose_device, name_of
    from hexsplat.core.training.session import Session

    process_group = ProcessGroup.join(choose_device(source.device))
    with progress(process_group.is_main) as report:
        trainer = Session(source, report, say, process_group).training()
    stop = stop_request()
    where = f"the {name_of(trainer.kernels.device)}" + f" in {process_group.size} processes" * (process_group.size > 1)
    if process_group.is_main and trainer.finished:
        say("This run has finished; a larger --steps or --seconds trains it further.")
    elif process_group.is_main:
        say(f"Training {trainer.record.settings.method} on {where} into {trainer.folder.path}.")
    with trainer, progress(process_group.is_main) as report:

        def stopped() -> bool:
            report(trainer.summary(), trainer.record.clock.progress)
            return stop.is_set()

        trainer.train(stopped)
    process_group.leave()
    if process_group.is_main:
        say(f"{'Finished' if trainer.finished else 'Stopped and saved'}: {trainer.summary()}.")
        print(trainer.folder.path)
    return None if trainer.finished else INTERRUPTED


def evaluate(options: Namespace) -> None:
    """Score runs on their test or validation views."""
    from dataclasses import replace

    sources = [replace(source_of(options), path=path).saved() for path in (options.path, *options.others)]
    from hexsplat.core.training.evaluation import differing, evaluate
    from hexsplat.core.training.lpips import Lpips
    from hexsplat.core.training.session import Session

    lpips = Lpips(options.vgg) if options.lpips or options.vgg else None
    results, settings = [], []
    for source in sources:
        session = Session(source, tell=say)
        with progress() as report:
            results.append(evaluate(session, options.split, partial(report, "Scoring"), options.per_view, lpips))
        assert session.record
        settings.append(session.record.settings)
    if options.others:
        named = zip(sources, results, differing(settings), strict=True)
        results = [{"run": str(source.path), **result, "settings": own} for source, result, own in named]
    if options.json:
        print(json.dumps(results if options.others else results[0]))
        return
    views = [
        ({"run": each["run"]} if options.others else {}) | view for each in results for view in each.pop("per_view", ())
    ]
    if options.others:
        show_table(
            [
                {name: value for name, value in each.items() if name != "settings"} | flags_of(each["settings"])
                for each in results
            ]
        )
    else:
        show(results[0], False)
    if views:
        print()
        show_table(views)


def render(options: Namespace) -> None:
    """Draw a run's views, or a camera path, as 00000.png, 00001.png… or as a video."""
    from hexsplat.core.errors import UserError
    from hexsplat.core.formats.camera_paths import read_path

    if options.time is not None and not options.orbit:
        raise UserError("--time is for --orbit; views and paths have their own times.")
    path = options.camera_path and read_path(options.camera_path)
    session = session_of(options)
    from hexsplat.core.training.results import render_orbit, render_path, render_split

    look = "distance" if options.show == "depth" else options.show
    if path:
        work = render_path(
            session, path.moved([-x for x in session.model.extent.origin]), options.out, options.overwrite, look
        )
    elif options.orbit:
        work = render_orbit(session, options.out, options.time, options.overwrite, look)
    else:
        work = render_split(session, options.split, options.out, options.overwrite, look)
    finish("Rendering", work)
    print(options.out)


def export(options: Namespace) -> None:
    """Write a web page (.html), a small moving file (.hexsplat), or still splats, or a folder of those.

    Still splats are .sog, .spz, .glb, .ply, .compressed.ply or .splat. A radiance field gives points.
    """
    session = session_of(options)
    from hexsplat.core.crop import Crop
    from hexsplat.core.training.exports import export, export_frames
    from hexsplat.core.training.tidying import remove_floaters

    crop = options.crop and Crop.between(options.crop[:3], options.crop[3:], session.model.extent.origin)
    if options.remove_floaters:
        finish("Finding floaters", remove_floaters(session, keep=False))
    how = (
        crop,
        options.overwrite,
        options.upright,
        options.flip and bool(session.record),
    )  # a file was flipped as it was read
    if options.frames is None:
        finish("Exporting", export(session, options.out, options.time, *how))
    else:
        finish("Exporting", export_frames(session, options.out, options.frames, *how))
    print(options.out)


def info(options: Namespace) -> None:
    """Describe a scene, a run or a splat file."""
    from hexsplat.core.training.describe import describe

    show(describe(options.path, options.holdout, say), options.json)


def prepare(options: Namespace) -> None:
    """Find the cameras of photos, a video or a folder of fixed cameras' videos, and make a scene of them."""
    from hexsplat.core.solving.prepare import prepare

    chosen = {name: getattr(options, name) for name in ("frames", "moving", "start", "end", "size")}
    with progress() as report:
        say(prepare(options.path, options.out, partial(report, "Finding the cameras"), **chosen))
    print(options.out)


def store(options: Namespace) -> None:
    """Describe or clear the store of decoded photos, which captures too long for memory use."""
    from hexsplat.core.scenes.store import Store

    kept = Store()
    if options.clear:
        kept.clear()
    sizes = kept.contents().values()
    show({"folder": str(kept.folder), "photos": len(sizes), "gigabytes": sum(sizes) / 1e9}, options.json)


COMMANDS = {
    "train": train,
    "eval": evaluate,
    "render": render,
    "export": export,
    "info": info,
    "prepare": prepare,
    "store": store,
}


def parser_of(name: str, help_all: bool = False) -> Parser:
    """For a command, or for the window if `name` is empty."""
    command = COMMANDS.get(name, view)
    others = "".join(f"\n  {key:9}{str(value.__doc__).splitlines()[0]}" for key, value in COMMANDS.items())
    parser = Parser(
        f"hexsplat {name}".strip(),
        usage="%(prog)s PATH [options]" if name else "%(prog)s [COMMAND] [PATH] [options]",
        description=command.__doc__ if name else f"{view.__doc__}\n\ncommands, each with its own --help:{others}",
        formatter_class=RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )
    parser.set_defaults(command=command, out=None, scene=None, flip=False, moving=None)
    add_flags(parser, name, help_all)
    return parser


def main(arguments: list[str] | None = None) -> int:
    if arguments is None:  # the process is ours
        arguments = sys.argv[1:]
        gc.set_threshold(YOUNG_OBJECTS)
        atexit.register(gc.freeze)  # or leaving would search all of PyTorch for cycles
    name = arguments[0] if arguments and arguments[0] in COMMANDS else ""
    options = parser_of(name, "--help-all" in arguments).parse_args(arguments[bool(name) :])
    if isinstance(sys.stdout, TextIOWrapper):
        sys.stdout.reconfigure(errors="surrogateescape")  # a path is printed as the bytes that it is
    on_stop_signals(signal.default_int_handler)  # so that what is half written is cleared away
    return status_of(partial(options.command, options))
