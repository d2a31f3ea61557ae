import json
import shutil
from dataclasses import replace

import numpy as np
import pytest
import torch

from hexsplat.core.camera import Camera
from hexsplat.core.errors import UserError
from hexsplat.core.formats.rows import Stored
from hexsplat.core.formats.splat_files import read_splats, write_splats
from hexsplat.core.splats.splats import Splats
from hexsplat.core.training.plan import Source
from hexsplat.core.training.session import Session
from tests.formats import writers
from tests.samples import draw_splats, load_splats, odd_camera, random_splats, save_splats

ENDINGS = [".ply", ".compressed.ply", ".splat", ".spz"]


def draw(cpu, splats, camera):
    return draw_splats(cpu, splats, camera).colour.clamp(max=1)


@pytest.mark.parametrize("degree", range(4))
@pytest.mark.parametrize("form", ["binary_little_endian", "binary_big_endian", "ascii"])
def test_ply_as_it_circulates(tmp_path, degree, form):
    splats = random_splats(9, degree)
    columns = writers.inria_columns(splats) | {"state": np.ones(9, np.uint8)}
    columns = dict(sorted(columns.items(), reverse=True)) | {"x": columns["x"].astype(float)}
    assert torch.equal(load_splats(writers.ply(tmp_path / "A.PLY", columns, form, "\r\n")).rows(), splats.rows())


def test_the_bytes_are_in_inrias_order(tmp_path):
    header, _, body = save_splats(tmp_path / "a.ply", splats := random_splats(5000)).read_bytes().partition(b"end_header\n")
    assert header.split(b"\n")[2] == b"element vertex 5000" and b"property float f_rest_44\nproperty float opacity" in header
    colours = [splats.harmonics[:, 0], splats.harmonics[:, 1:].mT.flatten(1)]
    expected = [splats.means, torch.zeros(5000, 3), *colours, splats.logits[:, None], splats.log_scales, splats.quats]
    np.testing.assert_array_equal(np.frombuffer(body, "<f4").reshape(-1, 62), torch.cat(expected, 1))
    assert torch.equal(load_splats(tmp_path / "a.ply").rows(), splats.rows())


def test_infinite_opacity_and_scale_are_kept_and_broken_rows_are_dropped_and_counted(tmp_path):
    columns = writers.inria_columns(random_splats(6))
    columns["opacity"][:2], columns["scale_1"][2], columns["f_rest_7"][3] = (np.inf, -np.inf), -np.inf, np.nan
    for k in range(4):
        columns[f"rot_{k}"][4] = 0
    file = read_splats(writers.ply(tmp_path / "a.ply", columns))
    assert (
        file.dropped == 2
        and np.isfinite(file.rows).all()
        and file.rows[0, 10] > 20
        and max(file.rows[1, 10], file.rows[2, 4]) < -20
    )
    np.testing.assert_array_equal(file.rows[:, 0], columns["x"][[0, 1, 2, 5]])


@pytest.mark.parametrize(
    ("after", "cause"), [("", "plain point cloud"), ("element face 1\nproperty list uchar int vertex_indices", "a mesh")]
)
def test_a_point_cloud_or_a_mesh_is_named(tmp_path, after, cause):
    file = writers.ply(tmp_path / "a.ply", dict.fromkeys("xyz", np.zeros(3, np.float32)), after=after)
    file.write_bytes(file.read_bytes() + bytes(13))
    with pytest.raises(UserError, match=cause):
        read_splats(file)


@pytest.mark.parametrize(("ending", "least"), [(".compressed.ply", 42), (".splat", 40), (".spz", 36)])
def test_an_export_renders_within_its_formats_quantisation(cpu, tmp_path, ending, least):
    splats = random_splats(700, degree=0 if ending == ".splat" else 3, size=0.03)
    splats.harmonics.clamp_(-0.98, 0.98)
    write_splats(tmp_path / f"a{ending}", Stored(splats.rows().numpy()), lambda text: pytest.fail(text))
    one, other = (draw(cpu, each, odd_camera(160, 120)) for each in (splats, load_splats(tmp_path / f"a{ending}")))
    assert -10 * (one - other).square().mean().log10() > least


@pytest.mark.parametrize("ending", ENDINGS)
def test_no_splats_are_a_file_too(tmp_path, ending):
    assert Session.of_saved(save_splats(tmp_path / f"a{ending}", random_splats(0)), "cpu").model.count == 0


def test_nothing_is_clipped_silently(tmp_path):
    splats, told = random_splats(50, size=5.0), []
    splats.means.mul_(20_000)
    splats.harmonics.clamp_(-0.9, 0.9)[:7, 5] = 3
    write_splats(tmp_path / "a.spz", Stored(splats.rows().numpy()), told.append)
    assert told == ["a.spz cannot hold the higher harmonics of 7 splats, which were clipped."]
    assert (load_splats(tmp_path / "a.spz").means - splats.means).abs().max() < 0.01
    with pytest.raises(UserError, match="too far from the origin"):
        save_splats(tmp_path / "b.spz", replace(splats, means=splats.means + 6e6, log_scales=splats.log_scales - 4))


@pytest.mark.parametrize("version", [1, 2, 3, 4])
def test_each_version_of_spz(tmp_path, version):
    row = read_splats(writers.spz(tmp_path / "a.spz", version)).rows[0]
    expected = [1.5, 2, -0.25, -4, -3, -2, 0.866, 0, 0, -0.5, 1.386, 1, 0, -1, -0.5, -0.5, -0.5, 0, 0, 0, -0.25, 0, 0.25]
    np.testing.assert_allclose(row, expected, atol=0.02)


def test_a_flipped_file_looks_the_same_to_a_flipped_camera(cpu, tmp_path):
    splats, camera = random_splats(40), odd_camera()
    flipped = Splats.of_rows(torch.from_numpy(read_splats(save_splats(tmp_path / "a.ply", splats), flip=True).rows))
    turned = replace(camera, world_from_camera=np.diag([1, -1, -1, 1]) @ camera.world_from_camera)
    torch.testing.assert_close(draw(cpu, flipped, turned), draw(cpu, splats, camera), rtol=0, atol=1e-4)


def test_sog_zipped_and_loose(tmp_path):
    shutil.unpack_archive(writers.sog(tmp_path / "a.sog"), tmp_path / "loose", "zip")
    expected = [np.e - 1, 1 - np.e, 0, -1, -0.5, 0, 0.866, 0, 0, 0.5, 1.386, 1, 0, -1, *np.arange(9) / 100]
    for name in ("a.sog", "loose"):
        np.testing.assert_allclose(
            Session.of_saved(tmp_path / name, "cpu").model.contents(0).rows()[1], expected, atol=0.005
        )


@pytest.mark.parametrize("ending", ENDINGS)
def test_a_file_cut_short_is_refused(tmp_path, ending):
    file = save_splats(tmp_path / f"a{ending}", random_splats(50))
    file.write_bytes(file.read_bytes()[:-41])
    with pytest.raises(UserError, match="cut short"):
        read_splats(file)


def test_a_claim_of_a_billion_splats_is_refused(tmp_path):
    one, other = save_splats(tmp_path / "a.ply", random_splats(5)), writers.spz(tmp_path / "a.spz", 4)
    one.write_bytes(one.read_bytes().replace(b"vertex 5", b"vertex 1000000000"))
    other.write_bytes(other.read_bytes()[:8] + (10**9).to_bytes(4, "little") + other.read_bytes()[12:])
    for file in (one, other):
        with pytest.raises(UserError, match="1,000,000,000"):
            read_splats(file)


def test_a_folder_of_frames_is_on_the_timeline_in_order_of_number(tmp_path):
    for number in (1, 2, 10):
        save_splats(tmp_path / f"time_{number}.ply", random_splats(number))
    session = Session.of_saved(tmp_path, "cpu")
    assert [len(session.model.contents(time)) for time in session.status().instants] == [1, 2, 10]


def test_an_inria_output_folder_opens_at_its_last_iteration_with_its_cameras(tmp_path):
    for iteration in (7000, 30000):
        save_splats(tmp_path / f"point_cloud/iteration_{iteration}/point_cloud.ply", random_splats(iteration // 1000))
    camera = Camera.looking_at((1, -3, 2), (0, 0, 0), (0, 0, 1), 0.7, 40, 30)
    listed = {
        "img_name": "a",
        "width": 40,
        "height": 30,
        "fx": 50,
        "fy": 51,
        "position": [1, -3, 2],
        "rotation": camera.axes.T.tolist(),
    }
    (tmp_path / "cameras.json").write_text(json.dumps([listed]))
    status = Session.of_saved(tmp_path, "cpu").status()
    assert status.gaussians == 30 and status.extent.eye == (1, -3, 2)
    np.testing.assert_allclose(status.scene.train[0].camera.project(np.zeros((1, 3)))[0], [[20, 15]])


def test_a_3d_filter_is_baked_in(tmp_path):
    splats = random_splats(9)
    baked = load_splats(
        writers.ply(tmp_path / "a.ply", writers.inria_columns(splats) | {"filter_3D": np.full(9, 0.1, "f4")})
    )
    scales = (splats.log_scales.exp().square() + 0.01).sqrt()
    torch.testing.assert_close(baked.log_scales.exp(), scales)
    torch.testing.assert_close(baked.logits.sigmoid(), splats.logits.sigmoid() * (splats.log_scales.exp() / scales).prod(1))


@pytest.mark.parametrize(
    ("comment", "linear"),
    [
        ("opacity linear", True), ("Opacity_Space=Linear", True), ("linear_opacity 1", True), ("opacities are linear", True),
        ("linear_opacity 0", False), ("color_space linear", False), ("opacity logit, colour linear", False),
    ],
)  # fmt: skip
def test_opacity_that_is_marked_linear(tmp_path, comment, linear):
    splats = random_splats(9)
    columns = writers.inria_columns(replace(splats, logits=splats.logits.sigmoid()) if linear else splats)
    read = load_splats(writers.ply(tmp_path / "a.ply", columns, after=f"comment {comment}"))
    torch.testing.assert_close(read.logits.sigmoid(), splats.logits.sigmoid())


def test_a_4d_gaussians_folder_says_that_its_motion_is_not_read_or_plays_its_exported_frames(tmp_path):
    save_splats(tmp_path / "point_cloud/iteration_9/point_cloud.ply", random_splats(5))
    (tmp_path / "point_cloud/iteration_9/deformation.pth").touch()
    told = []
    Session(Source(tmp_path, device="cpu"), tell=told.append)
    assert "deformation.pth" in told.pop()
    for number in range(3):
        save_splats(tmp_path / f"gaussian_pertimestamp/time_{number:05}.ply", random_splats(5))
    assert len(Session(Source(tmp_path, device="cpu"), tell=told.append).status().instants) == 3 and not told


@pytest.mark.parametrize(
    ("comment", "marked"), [("SplatRenderMode: mip", True), ("antialiased 1", True), ("antialiased 0", False)]
)
def test_the_mark_of_antialiasing_is_obeyed(cpu, tmp_path, comment, marked):
    splat = Splats(
        torch.zeros(1, 3), torch.full((1, 3), 0.003).log(), torch.ones(1, 4), torch.zeros(1), torch.zeros(1, 1, 3)
    )
    model = Session.of_saved(
        writers.ply(tmp_path / "a.ply", writers.inria_columns(splat), after=f"comment {comment}"), "cpu"
    ).model
    camera = Camera(np.array([[1, 0, 0, 0], [0, 1, 0, 0], [0, 0, 1, -10], [0, 0, 0, 1.0]]), 1000, 1000, 1.5, 1.5, 3, 3)
    assert model.draw(camera, 0, (0, 0, 0)).alpha[1, 1].item() == pytest.approx(
        0.5 * (0.09 / 0.39 if marked else 1), rel=1e-3
    )
