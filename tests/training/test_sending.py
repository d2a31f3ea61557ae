"""Exports: upright stills, the compact moving file, and the web page."""

import gzip
import json
import zipfile

import numpy as np
import pytest
from PIL import Image

from hexsplat.core.camera import Camera
from hexsplat.core.errors import UserError
from hexsplat.core.formats.page import ASSETS
from hexsplat.core.formats.splat_files import read_splats
from hexsplat.core.training.exports import export, sizes
from hexsplat.core.training.scores import psnr
from hexsplat.core.training.session import Session
from tests.formats import writers
from tests.samples import random_splats
from tests.viewer.screen import changed
from tests.web import look_at, node


def exported(session, file, **options):
    list(export(session, file, **options))
    return Session.of_saved(file)


def first_view(session, time, size=(160, 120)):
    extent = session.model.extent
    camera = Camera.looking_at(extent.eye, extent.focus, extent.up, extent.fov, *size)
    return session.model.draw(camera, time, session.renderer.background, draft=True).pixels()[..., :3] / 255


def likeness(one, other):
    return psnr(np.square(one - other).mean())


def spacetime(file):
    random = np.random.default_rng(0)
    columns = writers.inria_columns(random_splats(60, 0))
    columns |= {f"f_dc_{k}": random.random(60) for k in range(3)} | {
        "trbf_center": random.random(60),
        "trbf_scale": np.full(60, -1.0),
    }
    columns |= {
        f"{name}_{k}": random.normal(0, 0.5, 60) for name, count in (("motion", 9), ("omega", 4)) for k in range(count)
    }
    return writers.ply(file, columns), columns


@pytest.fixture(params=["moving_run", "rig_run", "spacetime"])
def session(request, tmp_path):
    return Session.of_saved(
        spacetime(tmp_path / "st.ply")[0] if request.param == "spacetime" else request.getfixturevalue(request.param)
    )


def test_spacetime_gaussians_play_by_their_formulas(tmp_path):
    file, columns = spacetime(tmp_path / "a.ply")

    def each(name, *numbers):
        return np.column_stack([columns[f"{name}{k}"] for k in numbers])

    splats, age = Session.of_saved(file).model.contents(0.8), (0.8 - columns["trbf_center"])[:, None]
    means = each("", *"xyz") + sum(age ** (k + 1) * each("motion_", *range(3 * k, 3 * k + 3)) for k in range(3))
    quats = each("rot_", *range(4)) + age * each("omega_", *range(4))
    np.testing.assert_allclose(splats.means, means, atol=1e-5)
    np.testing.assert_allclose(splats.quats, quats / np.linalg.norm(quats, axis=1, keepdims=True), atol=1e-5)
    np.testing.assert_allclose(
        splats.logits.sigmoid(), np.exp(-((age[:, 0] * np.e) ** 2)) / (1 + np.exp(-columns["opacity"])), atol=1e-5
    )
    np.testing.assert_allclose(0.5 + 0.28209479 * splats.harmonics[:, 0], each("f_dc_", 0, 1, 2), atol=1e-5)


def test_a_compact_file_plays_as_its_source_and_can_be_packed_again(session, tmp_path):
    opened = exported(session, tmp_path / "a.hexsplat")
    again = exported(opened, tmp_path / "b.hexsplat")
    assert (opened.model.extent, opened.duration, len(opened.instants)) == (
        session.model.extent,
        session.duration,
        len(session.instants),
    )
    for time in (0, 0.31, 1):
        source, packed, twice = (first_view(each, time, (96, 72)) for each in (session, opened, again))
        assert min(likeness(packed, source), likeness(twice, packed)) > 35
    assert likeness(first_view(opened, 0), first_view(opened, 0.6)) < 28 and opened.renderer.trails is not None


def test_the_page_shows_what_we_draw_offline_and_obeys_the_hand(session, tmp_path):
    name = "<img src=x onerror=alert(1)> & $title"
    list(export(session, page := tmp_path / f"{name}.html"))
    seen = look_at(page, tmp_path, (160, 120), 0, 0.5, 0.9)
    assert seen == {"errors": [], "requests": [], "title": name, "moves": True, "playing": "Pause"}
    shots = [np.asarray(Image.open(tmp_path / f"{each}.png").convert("RGB")) for each in (0, 1, 2, "dragged", "touched")]
    opened = exported(session, tmp_path / "a.hexsplat")
    assert min(likeness(shot / 255, first_view(opened, time)) for shot, time in zip(shots, (0, 0.5, 0.9), strict=False)) > 35
    assert changed(shots[2], shots[3]) > 0.03 < changed(shots[3], shots[4])
    assert str(tmp_path) not in page.read_text()


def test_the_bundled_player_is_built_from_its_source(tmp_path):
    node("build.js", tmp_path)
    assert len({gzip.decompress((folder / "player.js.gz").read_bytes()) for folder in (ASSETS, tmp_path)}) == 1


@pytest.mark.parametrize(
    ("ending", "upright"), [(".ply", None), (".ply", True), (".sog", None), (".spz", None), (".glb", None), (".spz", False)]
)
def test_a_still_reopens_the_right_way_up_on_its_background_at_its_first_view(moving_run, tmp_path, ending, upright):
    session = Session.of_saved(moving_run)
    opened = exported(session, file := tmp_path / f"a{ending}", time=0.5, upright=upright)
    assert likeness(first_view(opened, 0), first_view(session, 0.5)) > 28
    means = read_splats(file).rows[:, :3]
    if upright or (upright is None and ending != ".ply"):  # the plinth's top is the floor, and the robot's head is above it
        assert (
            opened.model.extent.up == (0, -1, 0)
            and abs(np.median(means[np.hypot(means[:, 0], means[:, 2]) > 0.6, 1])) < 0.12
        )
        assert np.percentile(means[:, 1], 2) < -1.1
    else:
        np.testing.assert_allclose(means, session.model.contents(0.5).means, atol=1e-4)
    assert file.stat().st_size == pytest.approx(sizes(session)[ending], rel=0.5)


def test_a_damaged_compact_file_is_told(moving_run, tmp_path):
    list(export(Session.of_saved(moving_run), file := tmp_path / "a.hexsplat"))
    whole = file.read_bytes()
    with zipfile.ZipFile(file) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    meta = json.loads(members["meta.json"])
    nodes = meta["arrays"]["nodes"] | {"shape": [1, 3]}
    for spoiled in (b"", whole[:-40], whole[:5000] + bytes([whole[5000] ^ 1]) + whole[5001:]):
        file.write_bytes(spoiled)
        with pytest.raises(UserError, match=r"a\.hexsplat"):
            read_splats(file)
    changes = (
        ({"version": 2}, "newer"),
        ({"count": 10**9}, "limit"),
        ({"count": 7}, "wrong shape"),
        ({"staging": 1}, "first view"),
    )
    for change, cause in (*changes, ({"arrays": meta["arrays"] | {"nodes": nodes}}, "layout")):
        with zipfile.ZipFile(file, "w") as archive:
            for name, data in (members | {"meta.json": json.dumps(meta | change)}).items():
                archive.writestr(name, data)
        with pytest.raises(UserError, match=cause):
            read_splats(file)
