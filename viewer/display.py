"""Finding out whether a window can open. Dear PyGui would abort the process instead of saying no."""

import os
import sys
import warnings


def screen_scale() -> float | None:
    """How much larger than 96 dots an inch to draw, or None if there is no display."""
    if sys.platform == "darwin":  # a second copy of GLFW clashes with Dear PyGui's, which draws at scale 1 there anyway
        return 1.0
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
            return float(glfw.get_monitor_content_scale(monitor)[0]) if monitor else 1.0
        finally:
            glfw.terminate()
