"""The window under Xvfb while a scene trains: first picture, frame rates, and the cost to training.

    python -m tests.benchmarks.window SCENE [training options]

Frames are counted as they reach the screen. Both training speeds are over the same steps of the same run.
"""

import os
import subprocess
import sys
import tempfile
from math import sin
from pathlib import Path
from time import perf_counter, time

from hexsplat import main
from tests.viewer.screen import Hand, xvfb

SECONDS = 5
STEPS = (5_500, 7_000)


def frame_rate(hand, tag):
    """While another process drags the pointer to and fro across a widget, 125 times a second as a mouse does."""
    import dearpygui.dearpygui as dpg

    (left, top), (width, height) = dpg.get_item_rect_min(tag), dpg.get_item_rect_size(tag)
    moves = (
        f"mousemove {left + width * (0.5 + 0.4 * sin(k / 60)):.0f} {top + height // 2} sleep 0.008"
        for k in range(SECONDS * 125)
    )
    hand.move(tag)
    hand.xdotool("mousedown", 1)
    start, first = perf_counter(), hand.window.viewport.frames_shown
    with subprocess.Popen(["xdotool", *" ".join(moves).split()]) as mouse:
        hand.until(lambda: mouse.poll() is not None)
    rate = (hand.window.viewport.frames_shown - first) / (perf_counter() - start)
    hand.xdotool("mouseup", 1)
    return rate


def in_window(source, launched):
    from hexsplat.viewer.display import find_screen
    from hexsplat.viewer.window import Window

    with Window(source, find_screen()) as window:
        hand = Hand(window)
        hand.ticks(1)
        print(f"window shown     {time() - launched:6.2f} s after launch")
        hand.until(lambda: window.viewport.frame)
        print(f"first picture    {time() - launched:6.2f} s after launch")
        marks = []
        for step in STEPS:
            hand.until(lambda step=step: window.engine.status.record.step >= step, 3600)
            marks.append((window.engine.status.record.step, perf_counter()))
        print(f"left alone       {(marks[1][0] - marks[0][0]) / (marks[1][1] - marks[0][1]):6.1f} steps/s")
        for mask in ("", ", mask"):
            print(f"{'orbiting' + mask:16} {frame_rate(hand, 'viewport'):6.1f} frames/s")
            print(f"{'scrubbing' + mask:16} {frame_rate(hand, 'time'):6.1f} frames/s")
            hand.xdotool("key", "m")
        assert hand.state.status.training, "the run ended too soon; give more --steps"


def without_window(source):
    from hexsplat.core.kernels import Kernels
    from hexsplat.core.training.trainer import Trainer

    with Trainer(source.plan(), Kernels(source.device)) as trainer:
        trainer.train(lambda: trainer.record.step >= STEPS[0])
        start = perf_counter()
        trainer.train(lambda: trainer.record.step >= STEPS[1])
        print(f"without a window {(STEPS[1] - STEPS[0]) / (perf_counter() - start):6.1f} steps/s")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        source = main.source_of(main.parser_of("").parse_args([*sys.argv[1:], "--out", str(Path(folder, "run"))]))
        if "LAUNCHED" in os.environ:
            in_window(source, float(os.environ["LAUNCHED"]))
        else:
            without_window(source)  # also fills the kernels' cache
            with xvfb() as display:
                environment = os.environ | {"DISPLAY": display, "XDG_CONFIG_HOME": folder, "LAUNCHED": str(time())}
                subprocess.run([sys.executable, "-m", __spec__.name, *sys.argv[1:]], env=environment, check=True)
