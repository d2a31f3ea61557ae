"""New frames a second in the window under Xvfb, with one run open and then with another beside it.

python -m tests.benchmarks.side_by_side RUN OTHER
"""

import os
import sys
import tempfile
from pathlib import Path

from hexsplat.core.training.plan import Source
from tests.benchmarks.window import frame_rate
from tests.viewer.screen import Hand, xvfb


def report(name, hand):
    hand.settled()
    print(f"{name}: orbiting {frame_rate(hand, 'viewport'):.1f}, scrubbing {frame_rate(hand, 'time'):.1f}", flush=True)


if __name__ == "__main__":
    with xvfb() as display, tempfile.TemporaryDirectory() as folder:
        os.environ |= {"DISPLAY": display, "XDG_CONFIG_HOME": folder}
        from hexsplat.viewer.display import find_screen
        from hexsplat.viewer.window import Window

        with Window(Source(Path(sys.argv[1])), find_screen()) as window:
            hand = Hand(window)
            hand.until(lambda: window.viewport.frame)
            report("one run", hand)
            window.engine.open_beside(Source(Path(sys.argv[2])))
            hand.until(lambda: hand.state.status.beside)
            report("two runs", hand)
