"""A capture with an ordinary fault gives the scene of the clean one, and a line that says so."""

import json

import numpy as np
import pycolmap
import pytest
from PIL import Image
from scipy.spatial.transform import Rotation

from hexsplat.core.camera import Camera
from hexsplat.core.formats.ply_tables import write_cloud
from hexsplat.core.scenes import open_scene
from hexsplat.core.solving.footage import photos_in
from tests.scenes import writers
from tests.scenes.checks import assert_cameras_find_the_dot


def edit_lines(file, change):
    file.write_text("".join(" ".join(change(line.split())) + "\n" for line in file.read_text().splitlines()))


def with_points(folder, points):
    (folder / "sparse/0/points3D.txt").write_text(
        "".join(f"{k} {x} {y} {z} 9 9 9 1\n" for k, (x, y, z) in enumerate(points))
    )
    return folder


@pytest.mark.parametrize(
    "spelling",
    [
        "images/{}.png.mask.png", "images/{}.mask.png", "images/{}_mask.png", "images/{}_MASK.JPG", "masks/{}.png",
        "masks/{}_mask.tif", "mask/{}.png.png", "Segmentation/{}.jpg", "images/_mask/{}.png", "masks_2/{}.png",
    ],
)  # fmt: skip
def test_a_mask_is_found_under_each_tools_spelling_and_is_never_a_photo(tmp_path, spelling):
    (mask := writers.colmap(tmp_path) / spelling.format("shot_2")).parent.mkdir(exist_ok=True)
    Image.new("L", (96, 64), 255).save(mask)
    scene = open_scene(tmp_path)
    assert [view.mask for view in scene.train] == [None, None, mask, None, None, None] and not scene.notes
    assert len(photos_in(tmp_path / "images")) == len(photos_in(tmp_path)) == 6


def test_one_mask_serves_a_folder_but_a_synthetic_scenes_silhouettes_are_no_masks(tmp_path):
    Image.new("L", (96, 64)).save(writers.nerfstudio(tmp_path / "real") / "images/mask.png")
    assert all(view.mask for view in open_scene(tmp_path / "real").train)
    Image.new("L", (96, 64)).save(writers.blender(tmp_path / "drawn") / "train/r_0_mask.png")
    assert not any(view.mask for view in open_scene(tmp_path / "drawn").train)


def rig_model(folder, text):
    """Three rigs of two cameras, and a copy of its images file with each second camera turned."""
    poses = list(writers.poses())
    for name, error in (("stale", 8), ("sparse/0", 0)):
        model = pycolmap.Reconstruction()
        turn = pycolmap.Rigid3d(np.column_stack([Rotation.from_euler("y", error, degrees=True).as_matrix(), [0, 0, 0]]))
        for number in range(3):
            first, second = (pycolmap.Rigid3d(np.linalg.inv(poses[2 * number + k])[:3]) for k in range(2))
            ids = (2 * number, 2 * number + 1)
            cameras = [
                pycolmap.Camera(model="PINHOLE", width=96, height=64, params=(90, 90, 48, 32), camera_id=k) for k in ids
            ]
            rig, frame = pycolmap.Rig(rig_id=number), pycolmap.Frame(frame_id=number, rig_id=number, rig_from_world=first)
            rig.add_ref_sensor(cameras[0].sensor_id)
            rig.add_sensor(cameras[1].sensor_id, turn * second * first.inverse())
            images = [pycolmap.Image(name=f"{k}.png", camera_id=k, image_id=k, frame_id=number) for k in ids]
            for camera, image in zip(cameras, images, strict=True):
                model.add_camera(camera)
                frame.add_data_id(image.data_id)
                writers.photo(folder / "images" / image.name, poses[image.image_id])
            model.add_rig(rig)
            model.add_frame(frame)
            for image in images:
                model.add_image(image)
        (folder / name).mkdir(parents=True)
        (model.write_text if text else model.write_binary)(folder / name)
    return next(folder.glob("stale/images.*"))


@pytest.mark.parametrize("text", [False, True])
def test_rigs_overrule_stale_poses(tmp_path, text):
    stale = rig_model(tmp_path, text)
    assert not open_scene(tmp_path).notes
    stale.replace(tmp_path / "sparse/0" / stale.name)
    assert_cameras_find_the_dot((scene := open_scene(tmp_path)).train)
    assert "disagree on 3 of 6 poses" in scene.notes[0]


@pytest.mark.parametrize(("spoiled", "keypoints"), [("frames.txt", False), ("frames.txt", True), ("images.txt", True)])
def test_without_rigs_a_scripts_edit_stands_unless_the_keypoints_are_against_it(tmp_path, spoiled, keypoints):
    model = with_points(writers.colmap(tmp_path, text=True), [writers.DOT]) / "sparse/0"
    shots = [line for line in (model / "images.txt").read_text().splitlines() if line.endswith(".png")]
    seen = {view.name: view.camera.project(writers.DOT[None])[0][0] for view in open_scene(tmp_path).train}
    rows = (f"{line}\n" + "{} {} 0".format(*seen[line.split()[-1]]) * keypoints + "\n" for line in shots)
    (model / "images.txt").write_text("".join(rows))
    edit_lines(model / spoiled, lambda words: [*words[:6], "1.5", *words[7:]] if len(words) > 9 else words)
    assert_cameras_find_the_dot((scene := open_scene(tmp_path)).train)
    assert "disagree" in scene.notes[0]


@pytest.mark.parametrize(("distance", "dropped"), [(12, False), (200, True), (1e6, True)])
def test_a_camera_far_from_all_others_is_left_out_and_named(tmp_path, distance, dropped):
    def edit(content):
        content["frames"][3]["transform_matrix"][0][3] = distance

    scene = open_scene(writers.nerfstudio(tmp_path, edit), holdout=2)
    assert len(scene.train) == 3 - dropped and [view.path.stem for view in scene.test] == ["0", "2", "4"]
    assert ["images/3.png" in note for note in scene.notes] == [True] * dropped


@pytest.mark.parametrize(
    ("scale", "shift", "kept"), [(1, 0, True), (3, 0, True), (1, 500, False), (1e3, 0, False), (1e-3, 0, False)]
)
def test_points_in_another_frame_or_unit_are_dropped(tmp_path, scale, shift, kept):
    points = scale * np.random.default_rng(0).normal(0, 0.5, (500, 3)) + (0, 0, shift)
    scene = open_scene(with_points(writers.colmap(tmp_path, text=True), points))
    assert (len(scene.points), len(scene.notes)) == ((500, 0) if kept else (0, 1))


def walk(folder, left, top, lens, points):
    """Photos of the room, cut at the left and top, said to be of this lens."""
    (folder / "images").mkdir(parents=True)
    frames, walls = [], []
    for k, pose in enumerate(writers.room_poses(6)):
        writers.textured_room(pose).crop((left, top, 320, 240)).save(folder / f"images/{k}.png")
        frames.append({"file_path": f"images/{k}.png", "transform_matrix": (pose * [1, -1, -1, 1]).tolist()})
        camera = Camera(pose, 260, 260, 160, 120, 320, 240)
        for x, y in np.random.default_rng(k).random((100, 2)) * (320, 240):
            ray = camera.unproject(x, y, 1) - camera.eye
            walls.append(camera.eye + ray * ((6 * np.sign(ray) - camera.eye) / ray).min())
    write_cloud(folder / "cloud.ply", np.array(walls), np.zeros((len(walls), 3)))
    content = dict(zip(("fl_x", "fl_y", "cx", "cy"), lens, strict=True)) | {"frames": frames}
    (folder / "transforms.json").write_text(json.dumps(content | ({"ply_file_path": "cloud.ply"} if points else {})))
    return open_scene(folder)


@pytest.mark.parametrize(("width", "height", "points"), [(168, 126, False), (170, 170, True), (640, 480, True)])
def test_intrinsics_of_another_size_are_scaled_to_the_photos(tmp_path, width, height, points):
    scene = walk(tmp_path, 0, 0, (260 * width / 320, 260 * height / 240, width / 2, height / 2), points)
    camera = scene.train[0].camera
    assert (camera.fx, camera.fy, camera.cx, camera.cy) == pytest.approx((260, 260, 160, 120))
    assert "transforms.json" in scene.notes[0] and f"{width}×{height}" in scene.notes[0]


@pytest.mark.parametrize(("left", "top", "points"), [(104, 78, True), (101, 75, False), (100, 0, True)])
def test_a_cropped_photo_trains_as_given(tmp_path, left, top, points):
    scene = walk(tmp_path, left, top, (260, 260, 160 - left, 120 - top), points)
    assert (scene.train[0].camera.fx, scene.train[0].camera.cx) == (260, 160 - left) and not scene.notes


@pytest.mark.parametrize("write", [writers.colmap, writers.nerfstudio])
def test_photos_without_a_camera_are_counted(tmp_path, write):
    for name in ("lost.jpg", "strayed.png"):
        Image.new("RGB", (96, 64)).save(tmp_path / name)
    write(tmp_path)
    for name in ("lost.jpg", "strayed.png"):
        (tmp_path / name).rename(tmp_path / "images" / name)
    scene = open_scene(tmp_path)
    assert scene.unplaced == 2 and scene.notes[0].startswith("2 of 8 photos have no camera")


@pytest.mark.parametrize("emptied", [False, True])
def test_a_cloud_stands_in_for_a_models_points(tmp_path, emptied):
    model = with_points(writers.colmap(tmp_path, text=True), []) / "sparse/0"
    if not emptied:
        (model / "points3D.txt").unlink()
    write_cloud(model / "points3D.ply", writers.DOT[None], np.ones((1, 3)))
    assert open_scene(tmp_path).points.tolist() == [writers.DOT.tolist()]


@pytest.mark.parametrize(("place", "images"), [("flat", "flat"), ("flat", "flat/images"), ("flat/sparse/0", "flat")])
def test_a_model_beside_or_above_its_photos(tmp_path, place, images):
    writers.colmap(tmp_path, place="model", images=images)
    (tmp_path / place).mkdir(parents=True, exist_ok=True)
    for file in (tmp_path / "model").iterdir():
        file.rename(tmp_path / place / file.name)
    assert_cameras_find_the_dot(open_scene(tmp_path / "flat").train)


@pytest.mark.parametrize("spelling", ["-nan(ind)", "nan(snan)", "1.#QNAN", "-1.#IND00", "1.#INF00e+000"])
def test_microsofts_spellings_of_what_is_not_a_number(tmp_path, spelling):
    with_points(writers.colmap(tmp_path, text=True), [writers.DOT, [0, spelling, 0]])
    assert len(open_scene(tmp_path).points) == 1
    header = "ply\nformat ascii 1.0\nelement vertex 2\n" + "".join(f"property float {axis}\n" for axis in "xyz")
    (with_points(tmp_path, []) / "sparse/0/points3D.ply").write_text(f"{header}end_header\n0 0 {spelling}\r\n0 0 0\r\n")
    assert len(open_scene(tmp_path).points) == 1


def test_a_missing_photo_changes_no_other_views_split_or_time(tmp_path):
    def views():
        scene = open_scene(tmp_path, holdout=3)
        return {(view.name, view.time, view in scene.test) for view in scene.views}

    writers.blender(tmp_path, {"train": range(10, 16)}, ["train"])
    before = views()
    (tmp_path / "train/r_0.png").unlink()
    assert before - views() == {("./train/r_0", 0, True)} and len(views()) == 5


def test_a_fisheyes_cut_is_told(tmp_path):
    def edit(content):
        content["camera_model"] = "OPENCV_FISHEYE"
        for frame in content["frames"]:
            frame["fl_x"] = frame["fl_y"] = 32

    (note,) = open_scene(writers.nerfstudio(tmp_path, edit)).notes
    assert "fisheye lens is cut to a pinhole" in note and int(note.split("keeps ")[1].split("%")[0]) < 85
