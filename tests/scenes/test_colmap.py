import subprocess
import sys

import numpy as np
import pytest
import torch
from PIL import Image

from hexsplat.core.errors import UserError
from hexsplat.core.scenes import open_scene
from hexsplat.core.scenes.frames import Frames, heeded
from hexsplat.core.scenes.images import decode
from tests.samples import MAIN
from tests.scenes import writers
from tests.scenes.checks import assert_cameras_find_the_dot


@pytest.mark.parametrize("text", [False, True])
@pytest.mark.parametrize("radial", [0.0, -0.4, 0.5])
def test_cameras_agree_with_their_photos_once_undistorted(tmp_path, text, radial):
    scene = open_scene(writers.colmap(tmp_path, text, radial))
    assert_cameras_find_the_dot(scene.train)
    assert [view.name for view in scene.train] == [f"shot_{k}.png" for k in range(6)]
    np.testing.assert_allclose(scene.points.mean(0), writers.DOT, atol=0.03)
    np.testing.assert_allclose(scene.colours, [[1, 0.2, 0]] * 150)


@pytest.mark.parametrize("downscale", [2, 4])
def test_a_distorted_photo_is_reduced_and_straightened_in_strips(tmp_path, monkeypatch, downscale):
    monkeypatch.setattr("hexsplat.core.scenes.lenses.STRIP", 200)
    assert_cameras_find_the_dot(open_scene(writers.colmap(tmp_path, radial=0.5)).train, downscale=downscale)


@pytest.mark.skipif(sys.platform != "linux", reason="the peak is read from /proc")
def test_48_megapixels_through_a_distorted_lens_take_little_memory_and_no_pycolmap(tmp_path):
    (writers.colmap(tmp_path, text=True, count=1) / "sparse/0/cameras.txt").write_text(
        "1 SIMPLE_RADIAL 8000 6000 6e3 4e3 3e3 -0.1"
    )
    Image.new("RGB", (8000, 6000), "grey").save(tmp_path / "images/shot_0.png", "jpeg")
    script = f"""
import sys, torch
from hexsplat.core.scenes import open_scene
from hexsplat.core.scenes.images import decode
from tests.benchmarks.subjects import peak_bytes
view, before = open_scene({str(tmp_path)!r}).train[0], peak_bytes()
assert (decode(view, 5)[..., :3] == 128).all() and peak_bytes() - before < 6e8 and "pycolmap" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", script], cwd=MAIN.parent, check=True)


@pytest.mark.parametrize(
    ("place", "images"), [("sparse", "images"), ("dense/0/sparse", "dense/0/images"), ("colmap/sparse/0", "images")]
)
def test_the_model_is_found_where_tools_leave_it(tmp_path, place, images):
    assert_cameras_find_the_dot(open_scene(writers.colmap(tmp_path, place=place, images=images)).train)


def test_the_largest_model_is_used(tmp_path):
    writers.colmap(tmp_path, count=2)
    assert_cameras_find_the_dot(open_scene(writers.colmap(tmp_path, place="sparse/1")).train)


def test_images_resized_after_calibration_keep_their_cameras_unless_the_shape_changed(tmp_path):
    for file in (writers.colmap(tmp_path) / "images").iterdir():
        Image.open(file).reduce(2).save(file)
    assert_cameras_find_the_dot(open_scene(tmp_path).train)
    Image.open(file).resize((40, 40)).save(file)
    with pytest.raises(UserError, match=f"{file.name} is 40×40, not the shape"):
        open_scene(tmp_path)


def test_text_files_saved_on_windows_give_the_same_cameras(tmp_path):
    for file in (writers.colmap(tmp_path, text=True) / "sparse/0").iterdir():
        file.write_text(file.read_text() + "\n\n", "utf-8-sig", newline="\r\n")
    assert_cameras_find_the_dot(open_scene(tmp_path).train)


@pytest.mark.parametrize("name", ["cameras.bin", "images.bin", "points3D.bin"])
def test_a_file_cut_short_is_named(tmp_path, name):
    file = writers.colmap(tmp_path) / "sparse/0" / name
    file.write_bytes(file.read_bytes()[: file.stat().st_size // 2])
    with pytest.raises(UserError, match=name):
        open_scene(tmp_path)


def test_a_model_edited_by_a_script(tmp_path):
    """No rigs, frames or points; blank keypoints; long quaternions; a name with a space in a subfolder."""
    model = writers.colmap(tmp_path, text=True) / "sparse/0"
    lines = [line.split() for line in (model / "images.txt").read_text().splitlines() if line.endswith(".png")]
    lines[0][9] = "sub\\my " + (name := lines[0][9])
    (model / "images.txt").write_text(
        "".join(" ".join([w[0], *(str(3 * float(q)) for q in w[1:5]), *w[5:]]) + "\n\n" for w in lines)
    )
    for unwanted in ("rigs", "frames", "points3D"):
        (model / f"{unwanted}.txt").unlink()
    (tmp_path / "images/sub").mkdir()
    (tmp_path / "images" / name).rename(tmp_path / f"images/sub/my {name}")
    assert_cameras_find_the_dot(open_scene(tmp_path).train)


def test_colmaps_default_lens(tmp_path):
    (writers.colmap(tmp_path, text=True) / "sparse/0/cameras.txt").write_text("1 SIMPLE_RADIAL 96 64 90 48 32 0.5")
    for k, pose in enumerate(writers.poses()):
        writers.photo(tmp_path / f"images/shot_{k}.png", pose, radial=0.5)
    assert_cameras_find_the_dot(open_scene(tmp_path).train)


@pytest.mark.parametrize("applied", [False, True])
def test_exif_rotation_is_used_only_if_the_calibration_used_it(tmp_path, applied):
    exif = Image.Exif()
    exif[0x0112] = 6  # to be shown, it is turned a quarter clockwise
    for file in (writers.colmap(tmp_path) / "images").iterdir():
        Image.open(file).rotate(90 * applied, expand=True).save(file, exif=exif)
    assert_cameras_find_the_dot(open_scene(tmp_path).train)


@pytest.mark.parametrize("mode", ["L", "LA", "P", "RGBA", "I;16"])
def test_every_kind_of_image_gives_the_same_pixels(tmp_path, mode):
    file = writers.colmap(tmp_path) / "images/shot_0.png"
    clean, grey = decode(open_scene(tmp_path).train[0], 1), Image.open(file).convert("L")
    (Image.fromarray(np.asarray(grey).astype(np.uint16) * 257) if mode == "I;16" else grey.convert(mode)).save(file)
    np.testing.assert_array_equal(decode(open_scene(tmp_path).train[0], 1), clean)


@pytest.mark.parametrize(("name", "level", "radial"), [("shot_0.png.png", 255, 0), ("shot_0.png", 1, 0.2)])
def test_a_mask_on_one_image_marks_pixels_as_ignored_and_not_as_transparent(tmp_path, name, level, radial):
    mask = np.full((32, 48), level, np.uint8)
    mask[:, :12] = 0
    (writers.colmap(tmp_path, radial=radial) / "masks").mkdir()
    Image.fromarray(mask).save(tmp_path / "masks" / name)
    frames = Frames(open_scene(tmp_path).train, 2, torch.device("cpu"))
    counted = heeded(frames.shot(0)[1])
    assert (
        not counted[:, :10].any()
        and counted[:, 14:].all()
        and heeded(frames.shot(1)[1]).all()
        and not frames.has_transparency
    )
    Image.new("RGBA", (96, 64), (255, 255, 255, 0)).save(tmp_path / "images/shot_1.png")
    frames = Frames(open_scene(tmp_path).train, 1, torch.device("cpu"))
    assert frames.has_transparency and heeded(frames.shot(1)[1]).all()
