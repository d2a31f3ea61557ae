"""The real window, worked by mouse and keys through each group of its features."""

import csv
import json
import os
import shutil
import time
from pathlib import Path

import av
import dearpygui.dearpygui as dpg
import numpy as np
import pytest
from PIL import Image

from hexsplat.core.crop import Crop
from hexsplat.core.training.history import EVENTS
from hexsplat.core.training.record import Record
from hexsplat.core.training.session import Session
from hexsplat.main import main
from hexsplat.viewer.window import TABS
from tests.samples import STORED, load_splats, random_splats, save_splats
from tests.viewer.screen import changed


def answer(hand, path):
    hand.type("path typed", path)
    hand.ticks()


def test_navigating_and_opening(open_window, moving_run, tmp_path):
    hand = open_window(moving_run)
    state, home, first = hand.state, hand.state.orbit, hand.settled()
    hand.move("viewport", 0.45, 0.8)
    hand.xdotool("click", "--repeat", 2, "--delay", 60, 1)
    hand.until(lambda: state.orbit is not home)
    assert state.orbit.pivot[2] == pytest.approx(-0.62, abs=0.1) and np.allclose(
        state.orbit.eye, home.eye
    )  # the plinth's top

    before = state.orbit
    hand.xdotool("keydown", "w")
    hand.xdotool("keyup", "w")
    assert (state.orbit.eye - before.eye) @ before.camera(1, 1).axes[2] > 0.02
    hand.click("View")
    hand.click("frame")
    assert np.allclose(state.orbit.pivot, state.bounds().centre)
    hand.click("fov", 0.9)
    assert np.degrees(state.orbit.fov) > 100
    hand.click("home")
    hand.pick("up", "−Z")
    assert changed(first[::-1, ::-1], hand.settled()) < 0.03

    hand.pick("ending", "ping-pong")
    hand.pick("speed", "4×")
    hand.xdotool("key", "space")
    hand.until(lambda: state.playhead._backward)

    save_splats(tmp_path / "other.ply", random_splats(77))
    hand.click("open")
    answer(hand, "absent")
    hand.notice("absent does not exist")
    hand.xdotool("key", "ctrl+o")
    answer(hand, "other.ply")
    hand.until(lambda: state.status.gaussians == 77)
    assert changed(hand.settled(), 0) > 0.02
    hand.close()
    remembered = json.loads(Path(os.environ["XDG_CONFIG_HOME"], "hexsplat/window.json").read_text())
    assert remembered["recent"] == [str(tmp_path / "other.ply"), str(moving_run)] and remembered["ending"] == "ping-pong"


def test_inspecting(open_window, moving_run):
    hand = open_window(moving_run)
    state = hand.state
    hand.click("time", 0.5)
    hand.click("View")
    pictures = [hand.settled()]
    for key in "23456":
        hand.xdotool("key", key)
        pictures.append(hand.settled())
    assert min(changed(one, other) for k, one in enumerate(pictures) for other in pictures[:k]) > 0.05
    hand.xdotool("key", "2", "m")
    assert changed(pictures[1], hand.settled()) > 0.05
    hand.xdotool("key", "m")
    hand.pick("look", "colour")
    plain, solid = pictures[0], pictures[2][..., 0] > 252

    for name in ("grid", "bounds", "trails"):
        hand.click(name)
        overlaid = hand.settled()
        assert changed(plain, overlaid) > 5e-4, name
        if name == "grid":  # the floor is under the plinth, which hides all but the upright axis
            assert changed(plain[solid], overlaid[solid]) < 0.2 * changed(
                plain[600:][~solid[600:]], overlaid[600:][~solid[600:]]
            )
        hand.click(name)

    hand.click("cropping")
    hand.click("z from", 0.5)
    cropped = hand.settled()
    assert changed(cropped[-200:], 255) < 0.01 < changed(plain[-200:], 255) and changed(cropped[:250], plain[:250]) < 1e-3
    hand.click("cropping")

    hand.click("cameras")
    hand.move("viewport")
    hand.xdotool("click", "--repeat", 9, 5)
    pixels, inside = state.orbit.camera(*state.size).project(np.array([view.camera.eye for view in state.views]))
    index = int(np.flatnonzero(inside & (pixels > 30).all(1))[-1])
    hand.click("viewport", *pixels[index] / state.size)
    assert state.photo == index and state.playhead.time == state.views[index].time
    hand.click("next photo")
    hand.until(
        lambda: hand.window.viewport.frame.request.photo is state.views[state.photo] and "dB" in dpg.get_value("photo")
    )
    frame = hand.window.viewport.frame
    assert frame.psnr == pytest.approx(
        -10 * np.log10(np.square(frame.pixels / 255 - frame.photo / 255)[..., :3].mean()), abs=0.1
    )
    wiped = hand.settled()
    hand.click("wipe", 0.98)
    assert frame.psnr > 19 and changed(wiped, hand.settled()) > 0.005
    hand.pick("comparison", "error map")
    assert hand.settled().mean() < 60


def test_steering(open_window, moving_run, tmp_path):
    run = shutil.copytree(moving_run, tmp_path / "run")
    hand = open_window(run)
    state, count = hand.state, hand.state.status.gaussians
    hand.type("stop at", 640)
    hand.click("pause")
    hand.notice("Paused at step 640")
    assert state.status.record.step == 640 and state.status.record.settings.steps == 900
    assert dpg.get_value("loss")[0][0] == 20 and 600 in dpg.get_value("loss events")[0]

    hand.click("Tune")
    hand.type("setting ssim_weight", "7")
    hand.notice("must be from 0 to 1")
    hand.type("setting ssim_weight", "much")
    hand.notice('"much" is not')
    hand.type("setting ssim_weight", "0.5")
    hand.until(lambda: state.status.record.settings.ssim_weight == 0.5)
    hand.window.engine.change(max_gaussians=count - 100)
    hand.click("Train")
    hand.click("prune")
    before = hand.settled()
    assert state.status.gaussians <= count - 100
    hand.click("reset opacity")
    assert hand.settled().mean() > before.mean() + 1
    hand.click("save")
    hand.notice("is saved")
    saved = Record.read(run)
    assert (saved.step, saved.settings.ssim_weight, saved.gaussians) == (640, 0.5, state.status.gaussians)

    hand.click("Export")
    hand.click("csv")
    hand.click("accept")
    rows = list(csv.DictReader((run / "history.csv").open()))
    assert rows[-1]["event"].endswith("prune; reset opacity") and all(
        float(rows[-1][name]) > 0 for name in ("loss", "megabytes")
    )

    hand.click("Tune")
    hand.pick("fresh method", "gaussians")
    hand.click("restart")
    hand.until(lambda: state.status.record.settings.method == "gaussians" and state.status.record.step > 5)
    assert state.status.folder != run and state.status.record.settings.downscale == 5 and Record.read(run).step == 640


def test_a_radiance_field_shows_its_planes_and_has_its_own_buttons(open_window, field_run, tmp_path):
    hand = open_window(shutil.copytree(field_run, tmp_path / "run"))
    assert changed(hand.settled(), 255) > 0.1 and not dpg.is_item_visible("densify")
    hand.click("grow grid")
    hand.notice("already at its last size")
    hand.click("update mask")
    hand.notice("The mask leaves")
    assert EVENTS[int(hand.state.status.history.events[-1][1])] == "update mask"
    hand.click("Model")
    hand.until(lambda: "Rays skip" in dpg.get_value("mask share"))
    slices = []
    for place in (0.5, 0.27):
        hand.click("slice place", place)
        slices.append(hand.cut_out("slice"))
    assert hand.cut_out("planes").std((0, 1)).min() > 20
    assert 0 < (slices[0][..., 2] > 200).mean() < (slices[1][..., 2] > 200).mean()  # the robot, then the plinth


def test_directing_and_exporting(open_window, moving_run, tmp_path):
    hand = open_window(shutil.copytree(moving_run, tmp_path / "run"))
    state, director = hand.state, hand.state.director
    hand.click("Path")
    hand.click("follow")
    assert director.path.frames[-1].time == 1
    hand.click("undo")
    hand.click("add key")
    for _ in range(2):
        hand.drag("viewport", (0.4, 0.5), (0.5, 0.5))
        hand.xdotool("key", "k")
    hand.click("delete key")
    hand.click("time", 0.7)
    hand.click("move key")
    for tag, text in (("key seconds", 0.5), ("key fov", 50), ("video size", "321x200"), ("fps", 8)):
        hand.type(tag, text)
    assert director.path.count == 4 and director.path.frames[-1].time == pytest.approx(0.7, abs=0.01)

    previews = []
    for frame in range(4):
        hand.click("path frame", min((frame + 0.4) / 3, 0.99))
        hand.settled()
        previews.append(hand.window.viewport.frame.pixels[..., :3])
    hand.click("save path")
    answer(hand, "path.json")
    hand.click("orbit")
    hand.click("load path")
    answer(hand, "path.json")
    hand.click("Export")
    hand.click("pictures")
    answer(hand, "pictures")
    hand.notice("Saved pictures")
    assert main(["render", "run", "--path", "path.json", "--out", "again"]) == 0
    for folder in ("pictures", "again"):
        rendered = [Image.open(file) for file in sorted(Path(folder).iterdir())]
        assert [changed(one, other, 1) for one, other in zip(rendered, previews, strict=True)] == [0] * 4
    assert changed(previews[0], previews[3]) > 0.05

    Path("video.mp4").write_text("precious")
    for button in ("dismiss", "accept"):
        assert Path("video.mp4").read_bytes() == b"precious"
        hand.click("video")
        answer(hand, "video.mp4")
        hand.click(button)
    hand.notice("Saved video.mp4")
    with av.open("video.mp4") as video:
        assert len(list(video.decode(video=0))) == 4
    director.set(fps=1000, width=1920, height=1080)
    hand.click("video")
    answer(hand, "long.mp4")
    hand.until(lambda: state.status.cancellable and state.status.share)
    hand.click("cancel")
    hand.notice("cancelled")
    assert not list(Path().glob("long*"))

    state.crop, state.cropping = Crop((0, 0, 2), (9, 9, 4)), True
    hand.click("export")
    answer(hand, "top.ply")
    hand.notice("Saved top.ply")
    assert 100 < len(heights := load_splats(Path("top.ply")).means[:, 2]) < state.status.gaussians and heights.min() >= 0
    hand.type("shot size", "301 x 500")
    hand.click("transparent")
    hand.click("sized screenshot")
    shot = np.asarray(Image.open(*hand.until(lambda: list(Path("run/screenshots").glob("*.png")))))
    assert shot.shape == (500, 301, 4) and 0.5 < (shot[..., 3] == 0).mean() < 0.99 and shot[..., 3].max() > 250


@pytest.mark.parametrize(("size", "scale"), [((1280, 720), 1), ((1920, 1080), 1), ((2560, 1440), 2)])
def test_no_control_is_clipped_or_overlaps_another(open_window, moving_run, size, scale):
    hand = open_window(moving_run, scale)
    hand.resize(*size)
    hand.state.cropping = True
    hand.state.director.orbit(hand.state.orbit, 0)
    hand.state.show_photo(0)
    kinds = ("Button", "Checkbox", "Combo", "InputText", "SliderFloat", "Listbox", "Text")
    for tab in TABS:
        hand.click(tab)
        hand.settled()
        items = [
            item
            for item in dpg.get_all_items()
            if dpg.get_item_type(item).split("::mv")[1] in kinds and dpg.is_item_visible(item)
        ]
        low, high = (np.array(list(map(corner, items))) for corner in (dpg.get_item_rect_min, dpg.get_item_rect_max))
        apart = ((low[:, None] >= high) | (high[:, None] <= low)).any(2)
        assert len(items) > 14 and (apart | np.eye(len(items), dtype=bool)).all(), tab
        assert high[:, 0].max() <= size[0] - 10 * scale, tab
        for item, width in zip(items, (high - low)[:, 0], strict=True):
            kind = dpg.get_item_type(item).split("::mv")[1]
            text = (
                dpg.get_item_label(item)
                if kind == "Button"
                else dpg.get_value(item)
                if kind in ("Combo", "InputText")
                else ""
            )
            assert dpg.get_text_size(text)[0] + scale * (34 if kind == "Combo" else 4) <= width or not text, (tab, text)
        assert all(map(dpg.is_item_visible, TABS)), "the tabs do not fit"
        if tab == "Tune":
            assert dpg.get_item_rect_size("setting steps")[0] > 100 * scale


def test_editing(open_window, moving_run, tmp_path):
    hand = open_window(run := shutil.copytree(moving_run, tmp_path / "run"))
    state = hand.state
    hand.click("Edit")
    whole = hand.settled()
    hand.pick("tool", "rectangle")
    hand.drag("viewport", (0.05, 0.02), (0.95, 0.45))
    hand.notice("Selected")
    tinted = hand.settled()
    assert changed(whole[:350], tinted[:350]) > 0.02 and changed(whole[500:], tinted[500:]) < 1e-3
    hand.xdotool("key", "Delete")
    hand.notice("Deleted")
    assert changed(hand.settled()[:300], 255) < 1e-3
    hand.xdotool("key", "ctrl+z")
    hand.notice("Undid")
    hand.xdotool("key", "Escape")
    assert changed(hand.settled(), whole) < 1e-3
    hand.click("redo edit")
    hand.until(lambda: state.status.edits == 1)

    hand.pick("tool", "sphere")
    hand.click("select solid")
    hand.notice("Selected")
    hand.pick("tool", "orbit")
    hand.click("three points")
    for count, place in enumerate(((0.35, 0.78), (0.62, 0.8), (0.47, 0.88)), 1):
        hand.click("viewport", *place)
        hand.until(lambda count=count: len(state.selecting.floor or "...") == count)
        time.sleep(0.4)  # or it would be a double click
    assert hand.until(lambda: state.status.placement).up[2] > 0.95
    hand.click("floaters")
    hand.notice("that float")
    hand.click("Export")
    hand.until(lambda: "MB" in dpg.get_item_label("export .html"))
    hand.click("export .hexsplat")
    hand.click("accept")
    hand.notice("Saved")
    hand.close()
    assert Session.of_saved(run).status().edits == 3
    assert Session.of_saved(run / "model.hexsplat").model.contents(0).means[:, 2].quantile(0.99) < 0.5


def test_judging(open_window, moving_run, tmp_path):
    hand = open_window(moving_run)
    state = hand.state
    hand.click("Judge")
    hand.click("score")
    hand.until(lambda: dpg.is_item_visible("by time plot"))
    scores = dpg.get_value("by view")[1]
    hand.click("worst")
    hand.until(lambda: hand.window.viewport.frame.psnr)
    assert state.comparison == "error map" and hand.window.viewport.frame.psnr == pytest.approx(min(scores), abs=0.05)
    hand.click("by time plot", 0.99, 0.4)
    assert state.views[state.photo].time > 0.8
    hand.xdotool("key", "Escape")

    alone = hand.settled()
    other = shutil.copytree(STORED / "hexsplat-2", tmp_path / "实验 ## 二")
    hand.click("open beside")
    assert "实验 #\u200a# 二/" in dpg.get_item_configuration("entries")["items"]
    dpg.get_item_callback("entries")("entries", "实验 #\u200a# 二/")
    assert dpg.get_value("path typed") == str(other)
    hand.ticks()
    hand.click("accept")
    hand.until(lambda: state.status.beside)
    both, middle = hand.settled(), state.size[0] // 2
    assert (
        changed(both[:, :middle], alone[:, :middle]) > 0.05 and changed(both[:, middle + 9 :], alone[:, middle + 9 :]) < 5e-3
    )
    hand.click("Train")
    assert dpg.get_value("loss beside")[0][-1] == 200 and dpg.get_value("loss")[0][-1] == 600
