"""Camera refinement, anti-aliasing and depth supervision."""

import json
import shutil
from dataclasses import replace

import numpy as np
import pytest
import torch
from PIL import Image
from scipy.spatial.transform import Rotation

from hexsplat.core.camera import Camera
from hexsplat.core.errors import UserError
from hexsplat.core.formats.ply_tables import write_cloud
from hexsplat.core.methods.depth_loss import depth_loss
from hexsplat.core.scenes import open_scene
from hexsplat.core.scenes.frames import Frames
from hexsplat.core.training.plan import Plan
from hexsplat.core.training.results import export
from hexsplat.core.training.scores import psnr
from hexsplat.core.training.session import Session
from hexsplat.core.training.trainer import Trainer
from tests.samples import assert_near
from tests.scenes import writers

SIZE, FOCAL, WHITE = (96, 72), 78, (1, 1, 1)


def true_depths(pose, size=SIZE, radial=0.0):
    """Of the room's walls."""
    columns, rows = np.meshgrid(
        *((np.arange(side) + 0.5 - side / 2) / (FOCAL * side / full) for side, full in zip(size, SIZE, strict=True))
    )
    shrink = np.ones_like(rows)
    for _ in range(10):
        shrink = 1 / (1 + radial * (columns**2 + rows**2) * shrink**2)
    rays = np.stack([columns * shrink, rows * shrink, np.ones_like(rows)], -1) @ pose[:3, :3].T
    return ((6 * np.sign(rays) - pose[:3, 3]) / rays).min(-1)


def wall_points(poses):
    random = np.random.default_rng(0)
    cameras = [(Camera(pose, FOCAL, FOCAL, 48, 36, *SIZE), true_depths(pose)) for pose in poses]
    pixels = random.integers(SIZE, size=(200, 2))
    return np.array([camera.unproject(x + 0.5, y + 0.5, depths[y, x]) for camera, depths in cameras for x, y in pixels])


def room(folder, count, error=0.0, points=True, depth_unit=None, **more):
    """Its poses are said to be turned by `error` degrees."""
    (folder / "images").mkdir(parents=True)
    poses, frames = list(writers.room_poses(count)), []
    for k, pose in enumerate(poses):
        writers.textured_room(pose, (384, 288), 4 * FOCAL).reduce(4).save(folder / f"images/{k}.png")
        said, axis = pose.copy(), np.random.default_rng(k).normal(size=3)
        said[:3, :3] = pose[:3, :3] @ Rotation.from_rotvec(error * axis / np.linalg.norm(axis), degrees=True).as_matrix()
        frames.append({"file_path": f"images/{k}.png", "transform_matrix": (said * [1, -1, -1, 1]).tolist()})
        if depth_unit:
            depths = true_depths(pose, (48, 36), more.get("k1", 0)) / depth_unit
            Image.fromarray(depths.round().astype(np.uint16)).save(folder / f"{k}.png")
            frames[-1]["depth_file_path"] = f"{k}.png"
    write_cloud(folder / "cloud.ply", cloud := wall_points(poses), np.full_like(cloud, 0.3))
    content = {"fl_x": FOCAL, "frames": frames, **more} | ({"ply_file_path": "cloud.ply"} if points else {})
    (folder / "transforms.json").write_text(json.dumps(content))
    return folder


def train(cpu, scene, out, **chosen):
    with Trainer(Plan.of(scene, out, sh_degree=0, triangulate=False, **chosen), cpu) as trainer:
        trainer.train()
    return trainer


def agreement(one, other):
    return psnr((one.clamp(0, 1) - other.clamp(0, 1)).square().mean().item())


def test_turned_cameras_are_turned_back_and_a_reopened_run_knows_it(cpu, tmp_path):
    scene = train(cpu, room(tmp_path / "scene", 10, error=1.0), tmp_path / "run", steps=800, refine_cameras="on").scene
    cameras = Session.of_saved(tmp_path / "run", "cpu").model.stepper.cameras
    errors = [
        Rotation.from_matrix(cameras.refined(view.camera).axes @ pose[:3, :3]).magnitude()
        for view, pose in zip(scene.train, writers.room_poses(10), strict=True)
    ]
    assert np.degrees(np.mean(errors)) < 0.3
    with pytest.raises(UserError, match="cannot refine"):
        Plan.of(scene.folder, method="hexplane", refine_cameras="on")


def test_an_antialiased_model_drawn_smaller_is_the_larger_picture_averaged(trained):
    scores = {}
    for antialias in ("on", "off"):
        run = trained(
            f"antialias {antialias}", {"method": "gaussians", "downscale": 4, "steps": 500, "antialias": antialias}
        )
        session = Session.of_saved(run, "cpu")
        camera = session.cameras.test[3].camera.reduced(4)
        averaged = torch.nn.functional.avg_pool2d(session.model.draw(camera, 0, WHITE).colour, 4)
        scores[antialias] = agreement(session.model.draw(camera.reduced(4), 0, WHITE).colour, averaged)
    assert scores["on"] > max(scores["off"] + 6, 30)


@pytest.mark.parametrize(
    ("ending", "marked"), [(".ply", True), (".compressed.ply", True), (".spz", True), (".splat", False)]
)
def test_an_export_keeps_the_mark_or_looks_right_without(trained, tmp_path, ending, marked):
    run = Session.of_saved(
        trained("plain colours", {"method": "gaussians", "downscale": 4, "steps": 500, "sh_degree": 0}), "cpu"
    )
    list(export(run, file := tmp_path / f"a{ending}", upright=False))
    read, camera = Session.of_saved(file, "cpu"), run.cameras.test[3].camera.reduced(4)
    assert bool(read.model.antialiasing) == marked
    assert agreement(read.model.draw(camera, 0, WHITE).colour, run.model.draw(camera, 0, WHITE).colour) > 35


def assert_depths_are_true(scene):
    frames = Frames(scene.train, 1, torch.device("cpu"), cloud=(scene.points, scene.colours))
    across, down, depths = frames.depths(1).T
    camera = frames.cameras[1]
    points = np.array(list(map(camera.unproject, across[:300] * camera.width, down[:300] * camera.height, depths)))
    assert np.abs(np.abs(points).max(1) - 6).mean() < 0.06


@pytest.mark.parametrize(("unit", "points", "k1"), [(1e-3, False, 0), (1e-3, False, 0.3), (4e-4, True, 0), (None, True, 0)])
def test_depths_come_from_nerfstudios_maps_in_any_unit_or_from_the_points(tmp_path, unit, points, k1):
    assert_depths_are_true(open_scene(room(tmp_path, 3, points=points, depth_unit=unit, k1=k1)))


@pytest.mark.parametrize("stated", [True, False])
def test_inrias_inverse_depths_go_by_their_parameters_or_by_the_points(tmp_path, stated):
    poses = list(writers.room_poses(3))
    model = room(tmp_path, 3) / "sparse/0"
    (tmp_path / "transforms.json").unlink()
    for folder in (model, tmp_path / "depths"):
        folder.mkdir(parents=True)
    (model / "cameras.txt").write_text(f"1 SIMPLE_PINHOLE 96 72 {FOCAL} 48 36")
    lines = []
    for k, pose in enumerate(poses):
        Image.fromarray(((1 / true_depths(pose) - 0.05) / 0.3 * 2**16).astype(np.uint16)).save(tmp_path / f"depths/{k}.png")
        inverse = np.linalg.inv(pose)
        lines.append(
            " ".join(map(str, (k, *Rotation.from_matrix(inverse[:3, :3]).as_quat(scalar_first=True), *inverse[:3, 3])))
        )
    (model / "images.txt").write_text("".join(f"{line} 1 {k}.png\n\n" for k, line in enumerate(lines)))
    if stated:
        (model / "depth_params.json").write_text(json.dumps({k: {"scale": 0.3, "offset": 0.05} for k in range(3)}))
    else:
        shutil.copy(tmp_path / "cloud.ply", model / "points3D.ply")
    assert_depths_are_true(open_scene(tmp_path))


def test_the_depth_losss_gradient_is_its_own():
    random = torch.Generator().manual_seed(0)
    image, photo = (0.2 + torch.rand(5, 4, 6, generator=random)).requires_grad_(), torch.zeros(4, 6, 4, dtype=torch.uint8)
    given = {
        "depth pixels": torch.tensor([0, 5, 5, 23]),
        "depths": torch.tensor([1, 2, 0.3, 1]),
        "depth weight": torch.ones(1),
    }
    depth_loss(image, photo, given, torch.zeros(5, 4, 6)).backward()
    with torch.no_grad():
        depth_loss(image, photo, given, d_image := torch.ones(5, 4, 6))
    assert_near(d_image[3:], image.grad[3:], 1e-5)


def test_depth_maps_put_the_walls_where_they_are(cpu, tmp_path):
    scene, errors = room(tmp_path / "scene", 3, points=False, depth_unit=1e-3), []
    for weight in (0.0, None):
        chosen = {"steps": 400, "random_points": 2000} | ({} if weight is None else {"depth_weight": weight})
        trainer = train(cpu, scene, tmp_path / str(weight), **chosen)
        camera = replace(trainer.scene.train[1].camera)
        errors.append(
            np.abs(trainer.model.draw(camera, 0, WHITE).depth.numpy() / true_depths(camera.world_from_camera) - 1).mean()
        )
    assert errors[1] < errors[0] / 2


@pytest.mark.parametrize(
    ("count", "more", "refined"), [(30, {}, "on"), (30, {"applied_transform": []}, "off"), (12, {}, "off")]
)
def test_auto_refines_only_a_long_capture_that_no_solver_has_adjusted(tmp_path, count, more, refined):
    assert Plan.of(room(tmp_path, count, **more)).record.settings.refine_cameras == refined
