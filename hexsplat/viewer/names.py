"""Showing users' file names as they are."""

import os
import shutil
import subprocess
from functools import cache
from pathlib import Path

from hexsplat.core.errors import printable

HAIR = "\u200a"
FIRST_EAST_ASIAN = "\u2e80"
SYSTEM_FONTS = (
    *(f"{os.environ.get('WINDIR', 'C:/Windows')}/Fonts/{name}" for name in ("msyh.ttc", "YuGothM.ttc", "msgothic.ttc")),
    "/System/Library/Fonts/Supplemental/Arial Unicode.ttf",
    "/System/Library/Fonts/Hiragino Sans GB.ttc",
)


def label_of(name: str) -> str:
    """Dear ImGui ends a label at ##."""
    return printable(name).replace("##", f"#{HAIR}#").replace("##", f"#{HAIR}#")


def name_in(label: str) -> str:
    return label.replace(f"#{HAIR}", "#")


def is_east_asian(text: str) -> bool:
    return max(text, default="") >= FIRST_EAST_ASIAN


@cache
def east_asian_font() -> str | None:
    """One of the system's that has Chinese and Japanese, and Latin too, since fonts cannot be merged."""
    files = list(SYSTEM_FONTS)
    if shutil.which("fc-list"):
        command = ["fc-list", "--format=%{file}\n", ":charset=41 3042 4e2d 6587"]
        listed = subprocess.run(command, capture_output=True, text=True, check=False).stdout.splitlines()
        files += sorted(listed, key=lambda file: ("Sans" not in file, "Regular" not in file))
    return next((file for file in files if file.lower().endswith((".ttc", ".ttf", ".otf")) and Path(file).is_file()), None)
