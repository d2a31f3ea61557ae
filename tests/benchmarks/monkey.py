"""Random clicking, dragging, typing and resizing in the window while a scene trains and exports, under Xvfb.

    python -m tests.benchmarks.monkey MINUTES [SCENE] [training options]

Prints each minute's median and greatest memory and its longest wait between two frames of the widgets,
and then what a paused and untouched window costs. Fails on a hang or on any error that is not a user's mistake. It works
in a temporary folder, and answers dialogs itself, so that nothing else is ever written to.
"""

import os
import random
import re
import sys
import tempfile
from collections import Counter
from pathlib import Path
from statistics import median
from time import perf_counter, process_time

import dearpygui.dearpygui as dpg
import psutil

from hexsplat import main
from tests.viewer.screen import Hand, xvfb

CONTROLS = ("Button", "Checkbox", "Combo", "SliderFloat", "Listbox", "Tab", "InputText")
KEYS = [
    "space",
    "Left",
    "Right",
    "f",
    "Home",
    "m",
    "p",
    "n",
    "k",
    "Delete",
    "ctrl+z",
    "ctrl+s",
    "F12",
    "F1",
    "Escape",
    "bracketleft",
    "bracketright",
    "1",
    "1",
    "2",
    "3",
    "4",
    "5",
    "6",
    "w",
    "a",
]
TEXTS = ("0", "1", "0.5", "-3", "12", "1e9", "nan", "abc", "", "64x48")
RARELY = ("restart", "pause", "step", "densify")  # or little training would go on, or the model would be all that grows


def control(dice):
    items = [item for item in dpg.get_all_items() if dpg.get_item_type(item).split("::mv")[1] in CONTROLS]
    item = dice.choice([item for item in items if dpg.is_item_visible(item)])
    return control(dice) if dpg.get_item_alias(item) in RARELY and dice.random() < 0.7 else item


def act(hand, dice):
    dialogs, roll = hand.window.dialogs, dice.random()
    if dialogs.page:
        name = dpg.get_value("path typed").rpartition("/")[2] if dialogs.page == "save" else "camera_path.json"
        dpg.set_value("path typed", name)
        hand.xdotool("key", "Return" if roll < 0.8 and dialogs.page != "shortcuts" else "Escape")
    elif roll < 0.03:
        hand.resize(dice.randrange(900, 1920), dice.randrange(560, 1080))
    elif roll < 0.2:
        hand.drag("viewport", (dice.random(), dice.random()), (dice.random(), dice.random()), dice.choice((1, 1, 2, 3)))
    elif roll < 0.26:
        hand.move("viewport", dice.random(), dice.random())
        hand.xdotool("click", "--repeat", 2, "--delay", 40, dice.choice((1, 4, 5)))
    elif roll < 0.45:
        hand.xdotool("key", dice.choice(KEYS))
    else:
        hand.click(item := control(dice), dice.uniform(0.1, 0.9))
        if dpg.get_item_type(item).endswith("InputText"):
            hand.xdotool("type", "--", dice.choice(TEXTS) + "\n")
        elif dpg.get_item_type(item).endswith("Combo"):
            hand.xdotool("mousemove_relative", "--", 0, dice.choice((-50, 34, 56)), "click", 1)


def play(window, minutes):
    hand, dice, tick, gaps, seen = Hand(window), random.Random(0), window.tick, [], Counter()
    hand.until(lambda: window.engine.status.record and window.engine.status.record.step > 100)
    notices = []

    def timed():
        notices.extend((*window.engine.notices, *window.state.compositor.notices))
        start, result = perf_counter(), tick()
        gaps.append(perf_counter() - start)
        seen.update([window.state.status.doing or ("training" if window.state.status.training else "paused")])
        return result

    window.tick = timed
    for minute in range(1, minutes + 1):
        start, sizes = perf_counter(), []
        while perf_counter() - start < 60:
            act(hand, dice)
            sizes.append(psutil.Process().memory_info().rss / 1e6)
            if len(sizes) % 40 == 0:
                window.engine.change(steps=10**6)
                window.engine.train(True)
        window.engine.call(id).result(60)
        memory, count = f"{median(sizes):.0f} MB, at most {max(sizes):.0f}", window.state.status.gaussians
        print(f"{minute}: {len(sizes)} acts, {memory}, {count:,} Gaussians, slowest {max(gaps):.2f} s")
        gaps.clear()
    print("frames spent", dict(seen))
    assert not (
        bugs := {notice.text for notice in notices if notice.failed and re.match(r"\w+(Error|Exception)?: ", notice.text)}
    ), bugs

    window.engine.cancel()
    window.engine.train(False)
    window.dialogs.close()
    window.state.playhead.seek(0)
    window.state.reset_view()
    hand.resize(1600, 900)
    hand.click("Train")
    hand.settled()
    hand.ticks(80)
    start, used = perf_counter(), process_time()
    hand.ticks(40)
    print(f"paused and untouched: {(process_time() - used) / (perf_counter() - start):.1%} of a core")


if __name__ == "__main__":
    from hexsplat.viewer.display import Screen
    from hexsplat.viewer.window import Window

    options = main.parser_of("").parse_args(sys.argv[2:])
    options.path = options.path and options.path.resolve()
    with tempfile.TemporaryDirectory() as folder, xvfb() as display:
        os.environ |= {"DISPLAY": display, "XDG_CONFIG_HOME": folder}
        os.chdir(folder)
        with Window(main.source_of(options), Screen()) as window:
            play(window, int(sys.argv[1]))
        sys.stdout.flush()
        os.chdir(Path.home())
