import os
import signal
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path
from time import sleep

import dearpygui.dearpygui as dpg
import numpy as np
import pytest
from PIL import Image

from hexsplat.core.scenes import DEMO
from hexsplat.core.training.record import Record
from tests.samples import MAIN, QUICK, random_splats, save_splats
from tests.scenes import writers
from tests.viewer.screen import changed, xvfb


def test_the_mouse_pauses_steps_scrubs_densifies_and_takes_a_screenshot(open_window):
    hand = open_window(DEMO, **QUICK | {"steps": 10**6, "widen_until": 0})
    state = hand.state
    hand.until(lambda: state.status.record.step > 300)
    hand.ticks()
    assert all(dpg.get_value(plot)[1] for plot in ("loss", "psnr", "count"))

    hand.click("pause")
    first, step = hand.settled(), state.status.record.step
    hand.ticks(8)
    assert state.status.record.step == step and dpg.get_item_label("pause") == "Continue"

    hand.drag("time", (0.05, 0.5), (0.6, 0.5))
    assert state.playhead.time == pytest.approx(0.6, abs=0.01)
    assert changed(first, later := hand.settled()) > 0.002

    hand.click("screenshot")
    (file,) = hand.until(lambda: list(state.status.folder.glob("screenshots/*.png")))
    assert np.abs(np.asarray(Image.open(file)) - later).max() <= 1

    hand.click("step")
    stepped, count = hand.settled(), state.status.gaussians
    assert state.status.record.step == step + 1 and not state.status.training

    hand.click("densify")
    assert changed(stepped, hand.settled()) > 0.002
    assert state.status.gaussians > count and f"{state.status.gaussians:,}" in dpg.get_value("subject")

    hand.click("pause")
    hand.until(lambda: state.status.record.step > step + 10)
    hand.close()
    assert Record.read(state.status.folder).step >= state.status.record.step


def test_a_run_is_shown_navigated_played_and_masked_without_being_written(open_window, moving_run):
    stored = (moving_run / "run.safetensors").read_bytes()
    hand = open_window(moving_run)
    state, home, first = hand.state, hand.state.orbit, hand.settled()
    assert changed(first, 255) > 0.05 and not state.status.training

    hand.drag("viewport", (0.5, 0.5), (0.6, 0.55))
    assert changed(first, hand.settled()) > 0.05
    assert state.orbit.distance == pytest.approx(home.distance) and (state.orbit.pivot == home.pivot).all()
    hand.drag("viewport", (0.5, 0.5), (0.6, 0.5), button=3)
    assert state.orbit.camera(*state.size).project(home.pivot[None])[0][0, 0] == pytest.approx(0.6 * state.size[0], abs=2)
    hand.click("viewport", button=4)
    assert state.orbit.distance < 0.95 * home.distance
    hand.click("View")
    hand.click("home")
    assert changed(first, hand.settled()) == 0

    hand.click("mask")
    assert 0.05 < changed(first, hand.settled()) < 0.6
    hand.click("mask")
    assert changed(first, hand.settled()) == 0

    hand.click("later")
    assert state.playhead.time == pytest.approx(1 / 99, abs=1e-5)
    hand.click("play")
    hand.until(lambda: hand.window.viewport.frame.request.time > 0.2)
    hand.close()
    assert (moving_run / "run.safetensors").read_bytes() == stored


def test_a_splat_file_is_shown_without_training_controls(open_window, tmp_path):
    save_splats(tmp_path / "some.ply", random_splats(300))
    hand = open_window(tmp_path / "some.ply")
    assert changed(hand.settled(), 0) > 0.05
    assert not any(map(dpg.is_item_visible, ("pause", "densify", "time")))


def test_a_folder_whose_name_is_not_utf_8_is_shown_and_browsed(open_window, tmp_path):
    scene = writers.colmap(tmp_path / "scene").rename(tmp_path / os.fsdecode(b"caf\xe9"))
    hand = open_window(scene, steps=5)
    hand.notice("Training has finished")
    assert dpg.get_value("subject").startswith("caf?") and dpg.get_value("device") == "CPU ·"
    first = hand.state.status.folder
    hand.click("open")
    assert "caf?/" in dpg.get_item_configuration("entries")["items"]
    hand.type("path typed", "caf?")
    hand.until(lambda: hand.state.status.folder != first)
    assert hand.state.status.record.scene == str(scene)


@pytest.mark.parametrize("ending", ["SIGINT", "SIGTERM", "SIGHUP", "minimised", "display lost"])
def test_however_the_window_is_ended_the_run_is_saved(display, tmp_path, ending):
    run, scene = tmp_path / "run", writers.colmap(tmp_path / "scene", radial=0.3)
    # Dear PyGui does not return from a frame while it is minimised, which takes a window manager. This does not either.
    stuck = "import ctypes, dearpygui.dearpygui as dpg; lock = ctypes.create_string_buffer(64); "
    stuck += "dpg.render_dearpygui_frame = lambda: ctypes.CDLL(None).pthread_mutex_lock(lock)"
    script = f"{stuck if ending == 'minimised' else 'pass'}; from hexsplat.main import main; raise SystemExit(main())"
    command = [sys.executable, "-c", script, scene, "--out", run, "--steps", "999999"]
    with ExitStack() as server:
        environment = os.environ | {"DISPLAY": server.enter_context(xvfb())}
        with subprocess.Popen(command, env=environment, cwd=MAIN.parent, stdout=subprocess.PIPE, text=True) as process:
            while not (run / "run.safetensors").exists():
                assert process.poll() is None
                sleep(0.1)
            sleep(3)
            if ending == "display lost":
                server.close()
            else:
                process.send_signal(getattr(signal, ending, signal.SIGINT))
            assert Path(process.stdout.read().strip()) == run
    assert process.returncode == (ending == "display lost") and (run / "previous.safetensors").exists()
