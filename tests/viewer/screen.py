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


class Hand:
    """Works the window through the X server, and runs its frames meanwhile. The window is at the screen's corner."""

    def __init__(self, window):
        self.window, self.state = window, window.state

    def ticks(self, count=4):
        for _ in range(count):
            assert self.window.tick()

    def until(self, condition, patience=240):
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

    def settled(self):
        """The viewport's pixels on the screen, once the engine has obeyed everything and drawn the view sharp."""
        self.xdotool("mousemove", 1, dpg.get_viewport_client_height() - 2)  # or a tooltip might be in the way
        done = self.window.engine.picture(self.state.request())
        self.until(done.done)
        composed = []
        self.state.compositor.run(lambda: composed.append(self.state.compositor.compose(done.result())))
        viewport = self.window.viewport
        self.until(lambda: composed and viewport.frame and np.array_equal(viewport.frame.pixels, composed[0].pixels))
        self.ticks()
        return np.asarray(ImageGrab.grab((0, 0, *self.state.size), xdisplay=os.environ["DISPLAY"]).convert("RGB")).astype(
            int
        )
