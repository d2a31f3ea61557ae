"""Finding out whether a window can open. Dear PyGui would abort the process instead of saying no."""

import os
import sys
import warnings
from dataclasses import dataclass


@dataclass(frozen=True)
class Screen:
    scale: float = 1.0  # how much denser than 96 dots an inch it is
    size: tuple[int, int] = (1920, 1080)


def find_screen() -> Screen | None:
    """None if there is no display."""
    if sys.platform == "darwin":  # a second copy of GLFW clashes with Dear PyGui's, which draws at scale 1 there anyway
        return Screen()
    os.environ["PYGLFW_LIBRARY_VARIANT"] = "x11"  # as Dear PyGui is, in a Wayland session too
    try:
        import glfw  # noqa: PLC0415 - fails without the system's X11 libraries
    except ImportError:
        return None
    with warnings.catch_warnings(action="ignore"):
        if not glfw.init():
            return None
        try:
            glfw.window_hint(glfw.VISIBLE, False)
            if sys.platform == "linux" and not glfw.create_window(16, 16, "", None, None):
                return None
            monitor = glfw.get_primary_monitor()
            return (
                Screen(glfw.get_monitor_content_scale(monitor)[0], glfw.get_monitor_workarea(monitor)[2:])
                if monitor
                else Screen()
            )
        finally:
            glfw.terminate()
