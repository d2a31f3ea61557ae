"""Our files as PlayCanvas's and Khronos' tools read them, and theirs as we do."""

import json
import struct
from dataclasses import replace

import numpy as np
import pytest
import torch
from scipy.spatial.transform import Rotation

from hexsplat.core.camera import Camera
from hexsplat.core.formats.rows import Stored, transformed
from hexsplat.core.formats.splat_files import read_splats, write_splats
from hexsplat.core.formats.spz import SYSTEMS, write_spz
from hexsplat.core.formats.staging import Staging
from hexsplat.core.splats.splats import Splats
from hexsplat.core.training.scores import psnr
from tests.samples import EXTENT, draw_splats, load_splats, odd_camera, random_splats, save_splats
from tests.web import node, splat_transform

SPLATS = random_splats(256, size=0.06)
SPLATS.harmonics[:, 1:] *= 0.2
STORED = Stored(SPLATS.rows().numpy(), staging=Staging(EXTENT, (1.0, 1.0, 1.0)))


def likeness(cpu, splats, camera=None, wanted=SPLATS):
    ours = draw_splats(cpu, splats, camera or odd_camera(90, 70)).colour.clamp(max=1)
    return psnr((ours - draw_splats(cpu, wanted, odd_camera(90, 70)).colour.clamp(max=1)).square().mean().item())


@pytest.mark.parametrize(("ending", "least"), [(".sog", 40), (".spz", 38), (".glb", 80), (".compressed.ply", 38)])
def test_splat_transform_reads_ours_as_we_do(cpu, tmp_path, ending, least):
    write_splats(file := tmp_path / f"a{ending}", STORED, print, flip=True)
    splat_transform(file, tmp_path / "b.ply")
    assert (
        likeness(cpu, load_splats(file)) > least
        and likeness(cpu, load_splats(tmp_path / "b.ply"), None, load_splats(file)) > 60
    )
    assert read_splats(file).staging == STORED.staging


@pytest.mark.parametrize(
    ("name", "flags"), [("b.sog", ()), ("b.sog", ("--sog-version", 2)), ("b.glb", ()), ("b.spz", ()), ("lod-meta.json", ())]
)
def test_we_read_splat_transforms_as_it_does(cpu, tmp_path, name, flags):
    source = save_splats(tmp_path / "a.ply", SPLATS)
    coarse = (save_splats(tmp_path / "coarse.ply", random_splats(64, seed=1)), "-l", 1)
    splat_transform(*flags, source, *(("-l", 0, *coarse) if "lod" in name else ()), tmp_path / name)
    read = read_splats(tmp_path / name, flip=name.endswith("spz"))
    assert len(read.rows) == 256 and likeness(cpu, Splats.of_rows(torch.from_numpy(read.rows))) > 33


def test_the_validator_finds_nothing_in_a_glb_but_the_extension_that_it_does_not_know(tmp_path):
    write_splats(tmp_path / "a.glb", STORED, print)
    findings = json.loads(node("validate.js", tmp_path / "a.glb"))["messages"]
    assert all("KHR_gaussian_splatting" in each["message"] + each["pointer"] for each in findings if each["severity"] < 2)


def test_a_turned_scene_looks_the_same_from_a_camera_that_is_turned_with_it(cpu):
    turn, camera = Rotation.from_rotvec([0.4, -1.1, 2.0]).as_matrix(), odd_camera(90, 70)
    pose = camera.world_from_camera.copy()
    pose[:3] = turn @ pose[:3]
    pose[:3, 3] = 3 * pose[:3, 3] + (1, 2, 3)
    moved = Splats.of_rows(torch.from_numpy(transformed(STORED.rows, turn, 3, np.array([1, 2, 3]))))
    assert likeness(cpu, moved, replace(camera, world_from_camera=pose)) > 80


@pytest.mark.parametrize("system", SYSTEMS[1:])
def test_spz_names_its_axes_and_they_are_obeyed(cpu, tmp_path, system):
    write_spz(tmp_path / "a.spz", STORED, print, system)
    assert struct.pack("<III", 0xADBE0003, 4, SYSTEMS.index(system, 1)) in (tmp_path / "a.spz").read_bytes()[:44]
    assert likeness(cpu, load_splats(tmp_path / "a.spz")) > 38


def test_spz_is_right_up_back_unless_it_is_flipped(tmp_path):
    one = Stored(np.array([[1, 2, 3, -3, -3, -3, 1, 0, 0, 0, 0, 0, 0, 0]], np.float32))
    for flip, raw in ((False, [1, -2, -3]), (True, [1, 2, 3])):
        write_splats(tmp_path / "a.spz", one, print, flip=flip)
        splat_transform("-w", tmp_path / "a.spz", tmp_path / "raw.ply")
        assert load_splats(tmp_path / "raw.ply").means.tolist() == [raw]


def test_a_fourth_band_of_harmonics_is_left_out(cpu, tmp_path):
    from tests.formats import writers

    columns = writers.inria_columns(SPLATS)
    rest = np.pad(SPLATS.harmonics[:, 1:].mT.numpy(), ((0, 0), (0, 0), (0, 9)), constant_values=0.5).reshape(256, 72)
    writers.ply(tmp_path / "a.ply", columns | {f"f_rest_{k}": each for k, each in enumerate(rest.T)})
    for name in ("a.spz", "a.sog"):
        splat_transform(tmp_path / "a.ply", tmp_path / name)
    for name in ("a.ply", "a.spz", "a.sog"):
        assert likeness(cpu, Splats.of_rows(torch.from_numpy(read_splats(tmp_path / name, "spz" in name).rows))) > 33


def test_sog_1(cpu, tmp_path):
    write_splats(tmp_path / "a.ply", STORED, print)
    splat_transform("--sog-version", 2, tmp_path / "a.ply", tmp_path / "meta.json")
    meta = json.loads((tmp_path / "meta.json").read_text())
    old = {"means": meta["means"] | {"shape": [256, 3]}, "quats": meta["quats"]}
    old["scales"] = {"mins": [-5, -5, -5], "maxs": [-1, -2, -3], "files": meta["scales"]["files"]}
    old["sh0"] = {"mins": [-1, -1, -1, -4], "maxs": [1, 2, 3, 6], "files": meta["sh0"]["files"]}
    old["shN"] = {"mins": -0.3, "maxs": 0.2, "files": meta["shN"]["files"]}
    (tmp_path / "meta.json").write_text(json.dumps(old))
    splat_transform(tmp_path / "meta.json", tmp_path / "theirs.ply")
    torch.testing.assert_close(
        *(load_splats(tmp_path / name).rows() for name in ("meta.json", "theirs.ply")), atol=1e-4, rtol=0
    )


def test_a_glb_camera_is_the_first_view(tmp_path):
    write_splats(tmp_path / "a.glb", STORED, print)
    data = (tmp_path / "a.glb").read_bytes()
    matrix = np.reshape(json.loads(data[20 : 20 + struct.unpack_from("<I", data, 12)[0]])["nodes"][1]["matrix"], (4, 4)).T
    camera = Camera.looking_at(EXTENT.eye, EXTENT.focus, EXTENT.up, 1, 1, 1)
    np.testing.assert_allclose([matrix[:3, 3], -matrix[:3, 2]], np.array([camera.eye, camera.axes[2]]) * (-1, -1, 1))
