from dataclasses import replace

import numpy as np
import pytest
import torch
from torch.testing import assert_close

from hexsplat.core.camera import Camera
from hexsplat.core.crop import Crop
from hexsplat.core.errors import UserError
from hexsplat.core.hexplane.batches import PATCH, Batches
from hexsplat.core.hexplane.space import KINDS, Space
from hexsplat.core.hexplane.voxel import Voxel
from hexsplat.core.methods.radiance import grid_at, roughness_gradient
from hexsplat.core.scenes import DEMO, open_scene
from hexsplat.core.scenes.frames import Frames
from hexsplat.core.schedule import Clock
from hexsplat.core.settings import Settings
from hexsplat.core.training.plan import Plan
from hexsplat.core.training.results import evaluate
from hexsplat.core.training.session import Session
from hexsplat.core.training.trainer import Trainer
from tests.samples import EXTENT, QUICK_FIELD, odd_camera
from tests.scenes import writers

RING = [Camera(pose, 90, 90, 48, 32, 96, 64) for pose in writers.poses()]
ROW = [Camera.looking_at((x, -4, 0), (0, 0, 0), (0, 0, 1), 0.7, 96, 64) for x in (-0.4, 0, 0.4)]
CPU = torch.device("cpu")


def test_it_learns_the_demo_and_skips_most_samples(field_run):
    session = Session.of_saved(field_run, "cpu")
    score, history = evaluate(session)["psnr"], session.status().history
    assert score > 21 and history.scores[-1][1] == pytest.approx(score, abs=0.7)
    assert history.training[-1][3] > 0.6 and session.model.field.grid == [40, 40, 40, 4]


@pytest.mark.parametrize(
    "chosen",
    [
        {"space": "spherical", "activation": "relu", "shading": "harmonics"},
        {"growth": "aligned", "grow_at": (0.3,), "depth_smoothness": 0.1, "patches": 2},
        {"background": "black", "random_background": False, "across_pairs": "multiply"},
    ],
)
def test_its_variants_learn(cpu, tmp_path, chosen):
    with Trainer(Plan.of(DEMO, tmp_path, **QUICK_FIELD | chosen | {"steps": 120}), cpu) as trainer:
        trainer.train()
    assert trainer.history.scores[-1][1] > max(trainer.history.scores[0][1] + 4, 17)


def test_coordinates_follow_the_cameras():
    assert Space.choose("auto", RING, EXTENT, True).kind == KINDS["box"]
    assert Space.choose("auto", RING, EXTENT, False).kind == KINDS["spherical"]
    assert Space.choose("auto", ROW, EXTENT, False).kind == KINDS["ndc"]
    with pytest.raises(UserError, match="face one way"):
        Space.choose("ndc", RING, EXTENT, False)


def test_the_papers_grids():
    cube, paper = replace(EXTENT, low=(-1, -1, -1), high=(1, 1, 1)), Settings.choose(method="hexplane", preset="paper")
    space = Space.choose("box", RING, cube, True)
    assert [grid_at(space, paper, 24, level)[2:] for level in range(4)] == [[64, 16], [94, 18], [137, 21], [200, 24]]
    assert grid_at(space, replace(paper, growth="aligned"), 24, 2)[0] == 2 * (2 * 64 - 1) - 1
    assert Space.choose("box", RING, EXTENT, True).grid(60) == [74, 59, 49]


def test_the_voxel_keeps_what_is_dense_and_its_neighbours_and_never_everything_goes():
    full = Voxel(np.ones((2, 2, 2), bool), CPU)
    spot = full.updated([9, 9, 9], lambda points: ((points - 0.5).abs().amax(1) < 0.01).float(), 1e-3)
    assert spot.occupied[3:6, 3:6, 3:6].all() and spot.occupied.sum() == 27
    assert spot.updated([9, 9, 9], lambda points: 0 * points[:, 0], 1e-3).occupied[3:6, 3:6, 3:6].all()


def test_a_crop_hides_what_is_outside_it(field_run, moving_run):
    camera, upper = Camera.looking_at((0, -4, 0), (0, 0, 0), (0, 0, 1), 0.7, 60, 60), Crop((0, 0, 2), (9, 9, 4))
    for run in (field_run, moving_run):
        model = Session.of_saved(run, "cpu").model
        whole, cropped = (model.draw(camera, 0.5, (1, 1, 1), crop).alpha.clone() for crop in (None, upper))
        assert whole[38:].sum() > 100 and cropped[38:].sum() < 1
        assert_close(cropped[:22], whole[:22], rtol=0, atol=0.02)


def test_rays_carry_their_own_pixels_and_later_stages_prefer_what_changes(tmp_path):
    views = open_scene(writers.panoptic(tmp_path, instants=5)).train
    frames = Frames(views, 1, CPU)
    frames.load()
    for index, view in enumerate(views):
        frames.shot(index)[1][:8, :8, 2] = 255 * (view.time == 0.5) + 100 * (view.time == 1)  # 1% of each picture flickers

    def flickering(importance, progress):
        rays, pixels, _ = Batches(frames, importance).draw(8192, Clock(0, progress, 0))
        own = (rays[:, :3] - torch.tensor(views[0].camera.eye)).norm(dim=1) < 1e-4
        columns, rows = views[0].camera.project((rays[own, :3] + rays[own, 3:6]).numpy())[0].astype(int).T
        assert (frames.shot(0)[1][rows, columns, 0] == pixels[own, 0]).all()
        return ((columns < 8) & (rows < 8)).mean()

    assert flickering(False, 0.6) < 0.016 and min(flickering(True, progress) for progress in (0.1, 0.6)) > 0.025
    assert flickering(True, 0.9) > 1.2 * flickering(False, 0.9)


def test_patches_are_squares_of_neighbouring_rays_and_smoothing_flattens_them():
    frames = Frames(open_scene(DEMO).train[:9], 8, CPU)
    patches = Batches(frames, False).patches(3, EXTENT, Clock(0, 0, 0)).view(3, PATCH, PATCH, -1)
    for axis in (1, 2):
        assert_close(
            patches[..., 3:6].diff(dim=axis).norm(dim=-1),
            torch.full_like(patches[..., 0].diff(dim=axis), 1 / frames.cameras[0].fx),
        )
    depths = torch.ones(PATCH**2)
    depths[27] = 2
    gradient = roughness_gradient(depths, 1.0)
    assert gradient[27] > 0 > gradient[26] and gradient.count_nonzero() == 5


def test_the_live_estimate_uses_true_pixel_centres(field_run):
    model, camera = Session.of_saved(field_run, "cpu").model, odd_camera(90, 60)
    whole = model.draw(camera, 0.3, (1, 1, 1)).colour.clone()
    assert_close(model.draw(camera.lattice(4), 0.3, (1, 1, 1)).colour, whole[:, ::4, ::4], rtol=0, atol=5e-3)
