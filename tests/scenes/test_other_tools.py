"""Metashape, RealityScan, OpenSfM, 4DGaussians' rigs, panoramas, and paths that are not quite a scene's."""

import json
import shutil

import numpy as np
import pytest
import torch
from scipy.spatial.distance import pdist
from scipy.spatial.transform import Rotation

from hexsplat.core.errors import UserError
from hexsplat.core.formats.ply_tables import write_cloud
from hexsplat.core.scenes import open_scene
from hexsplat.core.scenes.frames import Frames
from hexsplat.core.scenes.lenses import pinhole_of, sources_at
from hexsplat.core.scenes.views import radial_lens
from hexsplat.core.solving.prepare import prepare
from hexsplat.core.training.describe import describe
from tests.scenes import writers
from tests.scenes.checks import assert_cameras_find_the_dot
from tests.scenes.writers import DOT, HEIGHT, WIDTH, photo, poses

CLOUD = np.random.default_rng(0).normal(DOT, 0.1, (150, 3))


def words(values):
    return " ".join(map(str, np.ravel(values)))


def metashape(folder):
    """Two sensors, a group, a chunk transform, a second component and a photo that was not aligned."""
    turn, scale, shift = Rotation.from_rotvec([0.3, -1, 0.2]).as_matrix(), 2.5, np.array([4, 5, -1])
    size = f'<resolution width="{WIDTH}" height="{HEIGHT}"/>'
    terms = ("<f>80</f><b1>10</b1><cx>-4</cx><cy>3</cy><k1>0.3</k1>", "<f>100</f>")
    sensors = "".join(
        f'<sensor id="{k}" type="frame">{size}<calibration class="initial">{size}<f>1</f></calibration>'
        f'<calibration class="adjusted">{size}{each}<covariance><params>f</params></covariance></calibration></sensor>'
        for k, each in enumerate(terms)
    )
    cameras = '<camera sensor_id="0" label="lost"/>'
    cameras += f'<camera sensor_id="0" component_id="1" label="apart"><transform>{words(np.eye(4))}</transform></camera>'
    for k, pose in enumerate(poses()):
        photo(folder / f"photos/day {k % 2}/img.{k}.png", pose, *(((90, 80, 44, 35), 0.3), ((100, 100, 48, 32), 0))[k % 2])
        own = np.vstack([turn.T @ np.column_stack([pose[:3, :3], (pose[:3, 3] - shift) / scale]), pose[3]])
        label = f"img.{k}" + ".png" * (k > 3)
        cameras += (
            f'<camera sensor_id="{k % 2}" component_id="0" label="{label}"><transform>{words(own)}</transform></camera>'
        )
    photo(folder / "photos/day 0/lost.png", np.eye(4))
    parts = f"<rotation>{words(turn)}</rotation><translation>{words(shift)}</translation><scale>{scale}</scale>"
    transform = f"<transform>{parts}</transform>"
    chunk = f'<sensors>{sensors}</sensors><components><component id="0">{transform}</component></components>'
    (folder / "export.xml").write_text(
        f"<document><chunk>{chunk}<cameras><group>{cameras}</group></cameras></chunk></document>"
    )
    write_cloud(folder / "points.ply", CLOUD, 0 * CLOUD)
    return folder


def realityscan(folder, header="#name,x,y,alt,yaw,pitch,roll,f_35mm,px_norm,py_norm,k1,k2,k3,k4,t1,t2"):
    lines = ["#cameras 6", header]
    for k, pose in enumerate(poses()):
        photo(folder / f"{k}.png", pose, (90, 90, 44, 35), 0.3)
        r = pose[:3, :3] * (1, -1, -1)
        angles = np.degrees([np.arctan2(r[0, 1], r[1, 1]), np.arcsin(r[2, 1]), np.arctan2(-r[2, 0], r[2, 2])])
        lines.append(
            ",".join(map(str, (f"{k}.png", *pose[:3, 3], *angles, 36 * 90 / 96, -4 / 96, 3 / 96, 0.3, 0, 0, 0, 0, 0)))
        )
    (folder / "cameras.csv").write_text("\n".join(lines) + "\n")
    return folder


def test_metashape(tmp_path):
    scene = open_scene(metashape(tmp_path))
    assert_cameras_find_the_dot(scene.train)
    assert (scene.format, len(scene.points), scene.unplaced) == ("metashape", 150, 1)


@pytest.mark.parametrize(
    "resave", [str, lambda text: "\ufeff" + text.replace(",", ";").replace(".", ",").replace(",png", ".png")]
)
def test_realityscan_also_as_a_spreadsheet_saves_it(tmp_path, resave):
    file = realityscan(tmp_path) / "cameras.csv"
    file.write_text(resave(file.read_text()), "utf-8", newline="\r\n")
    assert_cameras_find_the_dot(open_scene(tmp_path).train)


def test_opensfm_as_opendronemap_keeps_it(tmp_path):
    lenses = {
        "a": {"projection_type": "brown", "focal_x": 90 / 96, "focal_y": 80 / 96, "c_x": -4 / 96, "c_y": 3 / 96, "k1": 0.3},
        "b": {"focal": 1.0, "k1": -0.2, "k2": 0},
    }
    lenses["a"] |= {"width": 2 * WIDTH, "height": 2 * HEIGHT}
    shots = {}
    for k, pose in enumerate(poses()):
        photo(tmp_path / f"images/{k}.png", pose, *(((90, 80, 44, 35), 0.3), ((96, 96, 48, 32), -0.2))[k % 2])
        inverse = np.linalg.inv(pose)
        turn = Rotation.from_matrix(inverse[:3, :3]).as_rotvec()
        shots[f"{k}.png"] = {"camera": "ab"[k % 2], "rotation": list(turn), "translation": list(inverse[:3, 3])}
    points = {str(k): {"coordinates": list(point), "color": [255, 0, 0]} for k, point in enumerate(CLOUD)}
    (tmp_path / "opensfm").mkdir()
    models = [{"cameras": lenses, "shots": {"0.png": shots["1.png"]}}, {"cameras": lenses, "shots": shots, "points": points}]
    (tmp_path / "opensfm/reconstruction.json").write_text(json.dumps(models))
    assert_cameras_find_the_dot((scene := open_scene(tmp_path / "opensfm/reconstruction.json")).train)
    assert scene.colours[0].tolist() == [1, 0, 0]


def test_a_fourth_radial_term_is_followed_into_the_corners():
    k1, k2, k3, k4 = -0.1, 0.08, -0.05, 0.03
    lens = radial_lens(4000, 3000, (2800, 2800, 2000, 1500), k1, k2, 0, 0, k3, k4)
    fx, fy, cx, cy, width, height = pinhole_of(lens)
    places = np.random.default_rng(0).random((200, 2))
    slopes = (places * (width, height) - (cx, cy)) / (fx, fy)
    bend = np.polyval([k4, k3, k2, k1, 1], np.square(slopes).sum(1, keepdims=True))
    np.testing.assert_allclose(sources_at(lens, places), 2800 * slopes * bend + (2000, 1500), atol=0.3)


def test_multipleview(tmp_path):
    writers.colmap(tmp_path, text=True, place="sparse_")
    listed = tmp_path / "sparse_/images.txt"
    listed.write_text(listed.read_text().replace("shot_", "image1"))
    for k in range(6):
        (tmp_path / f"cam1{k}").mkdir()
        for frame in (1, 2, 10):
            shutil.copy(tmp_path / f"images/shot_{k}.png", tmp_path / f"cam1{k}/frame_{frame:05}.png")
    scene = open_scene(tmp_path)
    assert_cameras_find_the_dot(scene.train, 18)
    assert [view.time for view in scene.train[:3]] == pytest.approx([0, 1 / 9, 1])


def test_panoramas_are_cut_into_faces_that_show_what_pinholes_would_and_are_held_out_whole(tmp_path):
    frames = []
    for k, pose in enumerate(writers.room_poses(3)):
        writers.panorama_of_room(pose, 900).save(tmp_path / f"{k}.png")
        frames.append({"file_path": f"{k}.png", "transform_matrix": (pose * [1, -1, -1, 1]).tolist()})
    lens = {"camera_model": "EQUIRECTANGULAR", "w": 900, "h": 450, "fl_x": 450, "fl_y": 450}
    (tmp_path / "transforms.json").write_text(json.dumps(lens | {"frames": frames}))
    scene = open_scene(tmp_path, holdout=3)
    assert len(scene.train) == 12 and {view.path.name for view in scene.test} == {"0.png"}
    assert np.abs(sum(view.camera.axes[2] for view in scene.test)).max() < 1e-9
    for camera, face in map(Frames(scene.test, 1, torch.device("cpu")).shot, range(6)):
        true = writers.textured_room(camera.world_from_camera, (camera.width, camera.height), camera.fx)
        assert np.abs(face[..., :3].numpy() - np.asarray(true, int)).mean() < 4


def test_cameras_are_found_for_panoramas(tmp_path):
    (tmp_path / "photos").mkdir()
    walk = list(writers.room_poses(5))
    for k, pose in enumerate(walk):
        writers.panorama_of_room(pose, 1000).save(
            tmp_path / f"photos/{k}.jpg", quality=95, xmp=b"ProjectionType>equirectangular"
        )
    assert prepare(tmp_path / "photos", tmp_path / "scene") == "Placed 5 of 5 images."
    ours = pdist([view.camera.eye for view in open_scene(tmp_path / "scene").train[::6]])
    true = pdist([pose[:3, 3] for pose in walk])
    np.testing.assert_allclose(ours / ours.max(), true / true.max(), atol=0.02)


@pytest.mark.parametrize(("size", "fits"), [((98, 70), True), ((70, 98), False), ((98, 84), False)])
def test_a_calibration_in_a_networks_whole_patches_is_scaled_along_each_axis(tmp_path, size, fits):
    def rescale(content):
        content |= {"w": size[0], "h": size[1]}
        for frame in content["frames"]:
            frame |= {
                name: frame[name] * size["y" in name] / (WIDTH, HEIGHT)["y" in name] for name in ("fl_x", "fl_y", "cx", "cy")
            }

    writers.nerfstudio(tmp_path, rescale)
    if fits:
        assert_cameras_find_the_dot(open_scene(tmp_path).train)
    else:
        with pytest.raises(UserError, match="not the shape"):
            open_scene(tmp_path)


def test_a_folder_with_only_windows_litter_is_empty(tmp_path):
    (writers.llff(tmp_path, "images_2") / "images").mkdir()
    (tmp_path / "images/Thumbs.db").touch()
    assert_cameras_find_the_dot(open_scene(tmp_path).train)


@pytest.mark.parametrize("inner", ["images", "sparse", "sparse/0", "sparse/0/cameras.bin"])
def test_a_path_inside_a_scene_means_the_scene(tmp_path, inner):
    assert describe(writers.colmap(tmp_path / "scene") / inner)["train_views"] == 6


def test_an_archive_and_an_exr_are_named_as_such(tmp_path):
    scene = writers.blender(tmp_path / "scene")
    with pytest.raises(UserError, match="unpack it"):
        describe(shutil.make_archive(tmp_path / "scene", "zip", scene))
    for file in scene.glob("train/*.png"):
        file.rename(file.with_suffix(".exr")).with_suffix(".exr").write_bytes(b"v/1\x01")
    for attempt in (lambda: open_scene(scene), lambda: prepare(scene / "train", tmp_path / "out")):
        with pytest.raises(UserError, match="OpenEXR"):
            attempt()


def test_without_pycolmap_only_lenses_and_matching_are_lost(tmp_path, monkeypatch):
    for module in ("scenes.lenses", "solving.sfm"):
        monkeypatch.setattr(f"hexsplat.core.{module}.find_spec", lambda name: None)
    assert len(open_scene(writers.colmap(tmp_path / "plain")).train) == 6
    with pytest.raises(UserError, match="pycolmap, which is not installed"):
        open_scene(writers.colmap(tmp_path / "bent", radial=0.123))
    with pytest.raises(UserError, match="pycolmap, which is not installed"):
        prepare(tmp_path / "plain/images", tmp_path / "out")
