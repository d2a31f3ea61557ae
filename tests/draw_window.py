"""Films the window for the README: the demo trains, and is then scrubbed and orbited.

python -m tests.draw_window docs/window.webp
"""

import os
import sys
import tempfile
from pathlib import Path

import numpy as np
from PIL import Image

from hexsplat.core.scenes import DEMO
from hexsplat.core.training.plan import Source
from tests.viewer.screen import Hand, xvfb

SCREEN, SHOWN = (1280, 768), 0.75
STEPS = 2500


def film(hand):
    status = lambda: hand.window.engine.status  # noqa: E731
    hand.until(lambda: hand.window.viewport.frame)
    hand.state.playhead.time = 0.5
    for step in np.geomspace(20, STEPS, 16).round():
        hand.until(lambda step=step: status().record.step >= step, 600)
        yield hand.grab()
    for share in np.linspace(0, 1, 24):
        hand.state.playhead.time = (0.5 + share) % 1
        hand.drag("viewport", (0.5, 0.5), (0.512, 0.5))
        hand.settled()
        yield hand.grab()


if __name__ == "__main__":
    with xvfb("{}x{}".format(*SCREEN)) as display, tempfile.TemporaryDirectory() as folder:
        out = Path(sys.argv[1]).absolute()
        os.environ |= {"DISPLAY": display, "XDG_CONFIG_HOME": folder}
        os.chdir(folder)
        from hexsplat.viewer.display import Screen
        from hexsplat.viewer.window import Window

        with Window(Source(DEMO, Path("runs/demo"), {"steps": STEPS}), Screen(1, SCREEN)) as window:
            shots = [each.resize([round(SHOWN * side) for side in each.size], Image.LANCZOS) for each in film(Hand(window))]
        shots[0].save(out, save_all=True, append_images=shots[1:], duration=160, loop=0, quality=70)
