import json
import os
import re
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import av
import numpy as np
import pytest
import torch
from PIL import Image

from hexsplat.core.formats.atomic import scratch_folder
from hexsplat.core.formats.camera_paths import write_path
from hexsplat.core.path import CameraPath, Shot
from hexsplat.core.scenes import DEMO, open_scene
from hexsplat.core.training.record import Record
from hexsplat.core.training.session import Session
from hexsplat.main import main
from tests.samples import MAIN, odd_camera
from tests.scenes import writers


def test_info_describes_a_scene_a_run_and_a_file(run, moving_run):
    writers.colmap(Path("scene")).joinpath("images/shot_1.png").unlink()
    expected = {"format": "colmap", "train_views": 3, "test_views": 2, "times": 1, "width": 96, "height": 64, "points": 150}
    assert json.loads(run("info", "scene", "--json", "--holdout", 3)).items() >= (expected | {"skipped": 1}).items()
    stored = json.loads(run("info", moving_run, "--json"))
    assert (stored["method"], stored["step"]) == ("hexsplat", 600)
    run("export", moving_run, "--out", "a.ply")
    assert (
        run("info", "a.ply") == f"gaussians: {stored['gaussians']}\nsh_degree: 3\ndropped: 0\nframes: 1\nantialiased: True\n"
    )


def test_train_makes_a_new_run_each_time_and_leaves_the_scene_alone(run):
    before = sorted(writers.blender(Path("scene")).rglob("*"))
    folders = {
        Path(run("train", "scene", "--steps", 3, "--random-points", 50, "--no-triangulate").strip()) for _ in range(2)
    }
    assert folders == set(Path("runs").iterdir()) and len(folders) == 2
    assert all(Record.read(folder).step == 3 and not Record.read(folder).settings.triangulate for folder in folders)
    assert sorted(Path("scene").rglob("*")) == before


@pytest.mark.parametrize("split", ["test", "val"])
def test_eval_reports_the_psnr_of_the_pictures_that_render_writes(run, moving_run, split):
    run("render", moving_run, "--split", split, "--out", "pictures")
    scores = []
    for k, view in enumerate(getattr(open_scene(DEMO), split)):
        rgba = np.asarray(Image.open(view.path)) / 255
        photo = (1 + (rgba[..., :3] - 1) * rgba[..., 3:]).reshape(80, 5, 80, 5, 3).mean((1, 3))
        scores.append(-10 * np.log10(np.square(np.asarray(Image.open(f"pictures/{k:05}.png")) / 255 - photo).mean()))
    result = json.loads(run("eval", moving_run, "--split", split, "--json"))
    assert result["psnr"] == pytest.approx(np.mean(scores), abs=0.03) and 0.8 < result["ssim"] < 1
    assert (result["views"], result["step"]) == (12, 600) and result["train_seconds"] > 0


def test_an_export_read_back_renders_like_the_live_model_at_that_time(run, moving_run):
    def picture(path, time):
        return Session.of_saved(path, "cpu").model.draw(odd_camera(90, 70), time, (1, 1, 1)).colour

    run("export", moving_run, "--out", "one.ply", "--time", 0.75)
    run("export", moving_run, "--out", "frames", "--frames", 5)
    assert sorted(os.listdir("frames")) == [f"frame_0000{k}.ply" for k in range(5)]  # noqa: PTH208
    assert Path("one.ply").read_bytes() == Path("frames/frame_00003.ply").read_bytes()
    assert (picture("one.ply", 0) - picture(moving_run, 0.75)).abs().max() < 1 / 255
    assert (picture("one.ply", 0) - picture(moving_run, 0.25)).abs().max() > 0.2


def test_nothing_is_overwritten_unless_asked_and_no_old_frame_is_left(run, moving_run):
    run("export", moving_run, "--out", "frames", "--frames", 3)
    Path("frames/notes.txt").write_text("mine")
    assert "--overwrite" in run("export", moving_run, "--out", "frames", "--frames", 2, fails=True)
    assert "--overwrite" in run("export", moving_run, "--out", "frames/frame_00001.ply", fails=True)
    run("export", moving_run, "--out", "frames", "--frames", 2, "--overwrite")
    assert sorted(path.name for path in Path("frames").iterdir()) == ["frame_00000.ply", "frame_00001.ply", "notes.txt"]


def test_a_path_of_odd_size_renders_to_pictures_and_to_a_video_of_the_same_frames(run, moving_run):
    keys = tuple(Shot(odd_camera().world_from_camera, 1.0, time, 0.5) for time in (0, 1))
    write_path(Path("path.json"), CameraPath(keys, fps=10, width=161, height=121))
    for out in ("pictures", "video.mp4"):
        run("render", moving_run, "--path", "path.json", "--out", out)
    with av.open("video.mp4") as video:
        assert (video.streams.video[0].cctx.name, video.streams.video[0].average_rate) == ("h264", 10)
        frames = [frame.to_ndarray(format="rgb24") for frame in video.decode(video=0)]
    pictures = [np.asarray(Image.open(file), int) for file in sorted(Path("pictures").iterdir())]
    assert len(frames) == len(pictures) == 5 and frames[0].shape == (122, 162, 3) and pictures[0].shape == (121, 161, 3)
    errors = np.array([[np.abs(frame[:121, :161] - picture).mean() for picture in pictures] for frame in frames])
    assert errors.argmin(1).tolist() == [0, 1, 2, 3, 4] and errors.diagonal().max() < 2.5


def test_a_radiance_field_exports_coloured_points_where_the_scene_is(run, field_run):
    run("export", field_run, "--out", "points.ply", "--time", 0.5)
    body = Path("points.ply").read_bytes().partition(b"uchar blue\nend_header\n")[2]
    cloud = np.frombuffer(body, [("place", "<f4", 3), ("colour", "u1", 3)])
    height, (red, _, blue) = cloud["place"][:, 2], cloud["colour"].T.astype(int)
    assert np.abs(cloud["place"][:, :2]).max() < 1.4 and height.min() > -1.1
    assert (
        np.median((blue - red)[height < -0.55]) > 20 and np.median((red - blue)[np.abs(height) < 0.2]) > 20
    )  # plinth, robot


def spoil(name, how):
    for file in Path("scene").glob(name):
        file.write_bytes(how(file.read_bytes()))


@pytest.mark.parametrize(
    ("prepare", "words", "cause"),
    [
        (lambda: shutil.rmtree("scene"), [], "scene does not exist"),
        (lambda: Path("scene/transforms_train.json").unlink(), [], "no known layout"),
        (lambda: spoil("*train.json", lambda data: data[:99]), [], "transforms_train.json is not valid JSON"),
        (lambda: spoil("train/*", lambda data: b""), [], "no readable training image"),
        (lambda: spoil("train/*", lambda data: data[:60]), [], "No image could be decoded"),
        (tuple, ["--steps", 0], "--steps must be at least 1"),
        (tuple, ["--seconds", "nan"], "--seconds must be"),
        (tuple, ["--downscale", 100], "--downscale 100 leaves nothing"),
        (tuple, ["--method", "nerf"], "--method"),
        (tuple, ["--out", "scene/run"], "inside the scene's folder"),
        (tuple, ["--device", "cuda"], "--device cuda cannot be used"),
    ],
)
def test_a_mistake_is_one_sentence_and_leaves_no_run(run, monkeypatch, prepare, words, cause):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    writers.blender(Path("scene"))
    prepare()
    assert cause in run("train", "scene", *words, fails=True)
    assert not Path("runs").exists() and not list(Path().rglob("run*"))


def test_mistakes_with_runs_are_named(run, moving_run):
    assert "is not a run" in run("eval", DEMO, fails=True)
    assert "--time must be from 0 to 1" in run("export", moving_run, "--out", "a.ply", "--time", 2, fails=True)
    assert "a.obj" in run("export", moving_run, "--out", "a.obj", fails=True)
    file = shutil.copytree(moving_run, Path("copy"), ignore=shutil.ignore_patterns("previous*")) / "run.safetensors"
    data = file.read_bytes()
    file.write_bytes(data.replace(b'"version":"3"', b'"version":"9"'))
    assert "format 9, from a newer hexsplat" in run("eval", "copy", fails=True)
    file.write_bytes(data[:-100])
    assert "is damaged" in run("info", "copy", fails=True)


@pytest.mark.skipif(sys.platform != "linux", reason="other systems always have a display")
def test_without_display_or_window_libraries_it_trains_and_ctrl_c_saves(tmp_path):
    for name in ("dearpygui", "moderngl", "glfw"):
        (tmp_path / f"{name}.py").write_text("raise ImportError")
    command = [sys.executable, MAIN, "--out", tmp_path / "run", "--downscale", "8", "--steps", "999999"]
    with subprocess.Popen(
        command, env=os.environ | {"PYTHONPATH": str(tmp_path)}, stderr=subprocess.PIPE, text=True
    ) as process:
        assert "no display" in process.stderr.readline() and "Training hexsplat" in process.stderr.readline()
        process.send_signal(signal.SIGINT)
        last = process.stderr.read()
    assert process.returncode == 130 and f"Stopped and saved: step {Record.read(tmp_path / 'run').step:,}," in last


@pytest.mark.parametrize("ending", [".spz", ".splat", ".compressed.ply"])
def test_frames_are_in_the_format_that_their_folders_name_ends_in(run, moving_run, ending):
    run("export", moving_run, "--out", f"seq{ending}", "--frames", 2)
    run("export", moving_run, "--out", f"last{ending}", "--time", 1)
    assert Path(f"seq{ending}/frame_00001{ending}").read_bytes() == Path(f"last{ending}").read_bytes()
    assert json.loads(run("info", f"seq{ending}", "--json"))["frames"] == 2


def test_what_a_killed_process_left_is_cleared_away(run, moving_run):
    leftovers = ["copy/run.safetensors.partial", "frames/frame_00007.ply.partial", ".preparing-abc/scene/images/0.jpg"]
    shutil.copytree(moving_run, "copy")
    for name in leftovers:
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text("half")
    run("train", "copy")
    run("export", "copy", "--out", "frames", "--frames", 1)
    with scratch_folder(Path(), ".preparing-") as live, scratch_folder(Path(), ".preparing-"):
        assert live.exists() and not any(Path(name).exists() for name in leftovers)


@pytest.mark.skipif(sys.platform != "linux", reason="other systems have no such names")
def test_names_that_are_not_utf_8(tmp_path):
    scene = writers.colmap(tmp_path / "scene").rename(tmp_path / os.fsdecode(b"caf\xe9"))
    command = [sys.executable, MAIN, "train", scene, "--steps", "2", "--holdout", "3"]
    folder = tmp_path / os.fsdecode(
        subprocess.check_output(command, cwd=tmp_path, env=os.environ | {"PYTHONIOENCODING": "utf-8"}).strip()
    )
    assert Record.read(folder).scene == str(scene) and main(["eval", str(folder)]) == 0


@pytest.mark.skipif(sys.platform == "win32", reason="it has no terminals that hang up")
def test_closing_the_terminal_saves(tmp_path):
    terminal, line = os.openpty()
    command = [sys.executable, MAIN, "train", DEMO, "--out", tmp_path, "--downscale", "8", "--steps", "999999"]
    with subprocess.Popen(command, preexec_fn=lambda: os.login_tty(line), close_fds=False) as process:
        os.close(line)
        shown = b""
        while not re.search(rb"step [1-9]", shown):
            shown += os.read(terminal, 4096)
        os.close(terminal)
    assert Record.read(tmp_path).step > 0 and process.returncode > 0


def test_a_run_that_cannot_be_saved_anywhere_is_kept_until_it_can(run, monkeypatch):
    def full(descriptor):
        raise OSError(28, "No space left on device")

    def train(self, until):
        self.step()
        disk.setattr("os.fsync", full)

    with monkeypatch.context() as disk:
        monkeypatch.setattr("hexsplat.core.training.trainer.Trainer.train", train)
        monkeypatch.setattr("hexsplat.main.sleep", lambda seconds: disk.undo())
        run("train", writers.colmap(Path("scene")), "--out", "run")
    assert Record.read(Path("run")).step == 1


def test_help_shows_the_main_options_and_help_all_the_rest(run):
    brief, whole = (set(re.findall(r"\n  (--[a-z-]+)", run("train", flag))) for flag in ("--help", "--help-all"))
    assert {"--steps", "--antialias", "--help-all"} <= brief < whole and len(brief) < 16 and "--huber-delta" in whole
