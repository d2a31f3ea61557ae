"""The flags of each command. Settings are imported only for the commands that take them."""

from argparse import SUPPRESS, ArgumentParser, BooleanOptionalAction
from dataclasses import fields
from math import inf
from pathlib import Path
from typing import Any


def add_training_options(parser: ArgumentParser, everything: bool) -> None:
    """All are accepted, but unless it is to be `everything`, help shows only the main ones."""
    from hexsplat.core.settings import GROUPS, MAIN_SETTINGS, flag_of, parser_for, text_of

    parser.add_argument("--help-all", action="help", help="show every setting of the training, and exit")
    parser.add_argument("--out", type=Path, metavar="RUN", help="the run's folder (default: a new one under ./runs)")
    for group in GROUPS:
        section = parser.add_argument_group(group.__doc__) if everything else parser
        for declared in fields(group):
            how: dict[str, Any] = {"action": BooleanOptionalAction}
            if "text" in declared.metadata:
                how = {"action": "append", "metavar": "PATTERN"}
            elif declared.type is not bool:
                how = {"type": parser_for(declared), "choices": declared.metadata.get("choices")}
                how["metavar"] = None if how["choices"] else "N,N…" if isinstance(declared.default, tuple) else "N"
            about = declared.metadata["about"] + (
                "" if declared.default in (None, ()) else f" (default: {text_of(declared.default)})"
            )
            shown = everything or declared.name in MAIN_SETTINGS
            section.add_argument(flag_of(declared), default=SUPPRESS, help=about if shown else SUPPRESS, **how)


def add_flags(parser: ArgumentParser, name: str, help_all: bool) -> None:
    """Of a command, or of the window if `name` is empty."""
    if name == "store":
        parser.usage = "%(prog)s [options]"
        parser.add_argument("--clear", action="store_true", help="delete the photos; they are decoded again when needed")
    else:
        parser.add_argument("path", type=Path, metavar="PATH", nargs=None if name else "?")
    if name not in ("info", "prepare", "store"):
        from hexsplat.core.settings import DEVICES

        parser.add_argument("--device", choices=DEVICES, default="auto", help="auto is a GPU if there is one")
    if name in ("", "train"):
        add_training_options(parser, help_all)
    if name in ("eval", "render"):
        views = parser.add_mutually_exclusive_group()
        if name == "render":
            views.add_argument("--path", dest="camera_path", type=Path, metavar="FILE", help="a nerfstudio camera_path.json")
            shows = ("colour", "depth", "alpha")
            parser.add_argument("--show", choices=shows, default="colour", help="depth is in scene units, as TIFF files")
            views.add_argument("--orbit", action="store_true", help="a path within the views that were filmed")
            parser.add_argument("--time", type=float, metavar="T", help="freeze the orbit's scene at this time, from 0 to 1")
        views.add_argument("--split", choices=("test", "val", "train"), default="test", help="which views (default: test)")
    if name == "eval":
        parser.usage = "%(prog)s RUN [RUN…] [options]"
        parser.add_argument("others", type=Path, metavar="RUN", nargs="*", help="more runs, for one table")
        parser.add_argument("--per-view", action="store_true", help="also each view's scores")
        parser.add_argument("--lpips", action="store_true", help="also LPIPS with VGG, as the 3DGS paper reports it")
        parser.add_argument("--vgg", type=Path, metavar="DIR", help="a folder with VGG's weights, in place of a download")
    if name in ("eval", "info", "store"):
        parser.add_argument("--json", action="store_true", help="print JSON")
    if name in ("render", "export"):
        parser.add_argument("--out", type=Path, required=True, help="where to write")
        parser.add_argument("--overwrite", action="store_true", help="replace what is there")
    if name == "export":
        parser.add_argument(
            "--upright", action=BooleanOptionalAction, help="level and centre it (default: only .sog, .spz and .glb)"
        )
        parser.add_argument(
            "--crop",
            type=float,
            nargs=6,
            metavar=("X0", "Y0", "Z0", "X1", "Y1", "Z1"),
            help="keep what is in this box of the scene",
        )
        parser.add_argument("--remove-floaters", action="store_true", help="leave them out; the run is not changed")
        when = parser.add_mutually_exclusive_group()
        when.add_argument("--time", type=float, default=0.0, metavar="T", help="from 0 to 1 (default: 0)")
        when.add_argument(
            "--frames",
            type=int,
            metavar="N",
            help="write frame_00000.ply… from time 0 to 1 into a folder; name it X.spz for SPZ",
        )
    if name in ("", "train", "eval"):
        parser.add_argument("--scene", type=Path, metavar="DIR", help="where a run's scene is now, if it has moved")
    if name in ("", "render", "export"):
        parser.add_argument(
            "--flip", action="store_true", help="turn an SPZ file, read or written, for tools that ignore its axes"
        )
    if name == "prepare":
        parser.add_argument("--out", type=Path, required=True, metavar="SCENE", help="a new folder")
        parser.add_argument("--start", type=float, default=0.0, metavar="S", help="seconds into the video at which to begin")
        parser.add_argument("--end", type=float, default=inf, metavar="S", help="and to stop")
        parser.add_argument(
            "--frames", type=int, metavar="N", help="most frames taken (default: 20 seconds' worth if it moves, else 150)"
        )
        parser.add_argument(
            "--size",
            type=int,
            metavar="N",
            help="most pixels along a frame's longer side (default: 1280 if it moves, else 1920)",
        )
    if name in ("", "prepare"):
        either = parser.add_mutually_exclusive_group()
        for flag, value in (("--moving", True), ("--still", False)):
            either.add_argument(
                flag, dest="moving", action="store_const", const=value, help=f"take a video's scene to be {flag[2:]}"
            )
    if name == "info":
        parser.add_argument("--holdout", type=int, metavar="N", help="as in training")
