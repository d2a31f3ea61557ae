"""A private X server, and a user's hand on a real window."""

import os
import subprocess
from contextlib import contextmanager
from time import monotonic

import dearpygui.dearpygui as dpg
import numpy as np
from PIL import ImageGrab


@contextmanager
def xvfb(size="1920x1080"):
    """Gives the DISPLAY of a new server."""
    command = ["Xvfb", "-displayfd", "1", "-screen", "0", f"{size}x24", "-nolisten", "tcp", "-noreset"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as server:
        try:
            yield f":{int(server.stdout.readline())}"
        finally:
            server.terminate()


def changed(one, other, levels=8):
    """The share of pixels that differ visibly."""
    return (np.abs(np.asarray(one, int) - other).max(-1) > levels).mean()


class Hand:
    """Works the window through the X server, and runs its frames meanwhile. The window is at the screen's corner."""

    def __init__(self, window):
        self.window, self.state = window, window.state

    def ticks(self, count=4):
        for _ in range(count):
            assert self.window.tick()

    def until(self, condition, patience=120):
        deadline = monotonic() + patience
        while not (result := condition()):
            assert monotonic() < deadline, f"gave up waiting; the status line says: {dpg.get_value('status')}"
            self.ticks(1)
        return result

    def xdotool(self, *words):
        subprocess.run(["xdotool", *map(str, words)], check=True)
        self.ticks()

    def move(self, tag, across=0.5, down=0.5):
        assert dpg.is_item_visible(tag), f"{tag} is not on the screen"
        x, y = np.add(dpg.get_item_rect_min(tag), np.multiply(dpg.get_item_rect_size(tag), (across, down)))
        self.xdotool("mousemove", round(x), round(y))

    def click(self, tag, across=0.5, down=0.5, button=1):
        self.move(tag, across, down)
        self.xdotool("click", button)

    def drag(self, tag, start, end, button=1):
        self.move(tag, *start)
        self.xdotool("mousedown", button)
        self.move(tag, *end)
        self.xdotool("mouseup", button)

    def type(self, tag, text):
        self.click(tag)
        self.xdotool("key", "ctrl+a", "BackSpace")
        self.xdotool("type", "--", text)
        self.until(lambda: dpg.get_value(tag) == str(text), 20)
        self.xdotool("key", "Return")

    def pick(self, tag, option):
        """From a drop-down list, which opens under its box or, at the bottom of the window, over it."""
        options, (left, top) = dpg.get_item_configuration(tag)["items"], dpg.get_item_rect_min(tag)
        self.click(tag)
        height = 22 * len(options) + 14
        first = top + 26 if top + 26 + height < dpg.get_viewport_client_height() else top - height
        self.xdotool("mousemove", left + 20, first + 18 + 22 * options.index(option))
        self.xdotool("click", 1)
        assert dpg.get_value(tag) == option

    def notice(self, text):
        self.until(lambda: text in dpg.get_value("status"))

    def grab(self):
        size = dpg.get_viewport_client_width(), dpg.get_viewport_client_height()
        return ImageGrab.grab((0, 0, *size), xdisplay=os.environ["DISPLAY"]).convert("RGB")

    def cut_out(self, tag):
        return np.asarray(
            self.grab().crop(
                (*dpg.get_item_rect_min(tag), *np.add(dpg.get_item_rect_min(tag), dpg.get_item_rect_size(tag)).tolist())
            )
        )

    def resize(self, width, height):
        self.xdotool("search", "--name", "^hexsplat$", "windowsize", width, height)
        self.until(lambda: (dpg.get_viewport_client_width(), dpg.get_viewport_client_height()) == (width, height), 20)

    def settled(self):
        """The viewport's pixels on the screen, once the engine has obeyed everything and drawn the view sharp."""
        self.xdotool("mousemove", 400, dpg.get_viewport_client_height() - 2)  # or a tooltip might be in the way
        request, compositor, viewport, composed = self.state.request(), self.state.compositor, self.window.viewport, []

        def draw(session):
            frame = session.renderer.frame(request, session.renderer.picture(request, request.camera))
            compositor.run(lambda: composed.append(compositor.compose(frame).pixels))

        self.window.engine.call(draw)
        self.until(
            lambda: (
                composed
                and viewport.frame.pixels.shape == composed[0].shape
                and not changed(viewport.frame.pixels, composed[0], 1)
            )
        )
        self.ticks()
        return np.asarray(self.grab().crop((0, 0, *self.state.size)), int)
