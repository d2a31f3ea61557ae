import shutil
from dataclasses import replace
from functools import partial

import numpy as np
import pytest
import torch

from hexsplat.core.camera import Camera
from hexsplat.core.crop import Crop
from hexsplat.core.editing import editor
from hexsplat.core.editing.regions import Solid, Stroke
from hexsplat.core.errors import UserError
from hexsplat.core.kernels.formulas.layout import LANES
from hexsplat.core.methods.deformed import Deformed
from hexsplat.core.methods.gaussians import Gaussians
from hexsplat.core.placement import Placement
from hexsplat.core.settings import Settings
from hexsplat.core.training import tidying
from hexsplat.core.training.messages import Request
from hexsplat.core.training.plan import Plan
from hexsplat.core.training.renderer import Renderer
from hexsplat.core.training.results import evaluate, export
from hexsplat.core.training.session import Session
from hexsplat.core.training.trainer import Trainer
from tests.samples import EXTENT, load_splats, odd_camera, random_splats, save_splats

HEAD = Solid(Crop((0, 0, 1.4), (2, 2, 2)))
FRONT = Camera.looking_at((0, -4.6, 0.5), (0, 0, 0), (0, 0, 1), 0.62, 80, 80)


def alpha(session, time=0.5):
    return session.model.draw(FRONT, time, (0, 0, 0)).alpha.clone()


def behead(session):
    session.edit(partial(editor.select, region=HEAD, time=0.5))
    session.edit(editor.delete)


def test_regions_hold_what_they_cover():
    camera = Camera(np.eye(4), 10, 10, 0, 0, 100, 100)
    points = np.array([[2, 2, 1], [4, 4, 2], [-2, -2, -1], [7, 2, 1], [7, 6.8, 1], [20, 2, 1], [np.nan, 0, 1]], np.float32)
    tools = {
        "rectangle": ([(80, 80), (0, 99), (10, 10)], "1101100"),
        "lasso": ([(10, 10), (500, 10), (10, 50)], "1101000"),
        "brush": ([(70, 0), (70, 65)], "0001100"),
    }
    for tool, (path, wanted) in tools.items():
        assert "".join(map(str, Stroke(camera, tool, path, 6).contains(points).astype(int))) == wanted, tool
    box = Crop((0, 0, 0), (4, 1, 1), (0, 0, np.pi / 4))
    near = np.array([[1.3, 1.3, 0], [1.3, -1.3, 0], [1.3, 1.3, 0.45]])
    assert [Solid(box, round).contains(near).tolist() for round in (False, True)] == [
        [True, False, True],
        [True, False, False],
    ]


def test_deleted_gaussians_are_not_drawn_and_edits_are_undone_and_redone(kernels):
    splats, camera = random_splats(20), odd_camera(20, 16)
    model = Gaussians.of(kernels, EXTENT, Settings(), splats)

    def shows(kept):
        rest = Gaussians.of(kernels, EXTENT, Settings(), type(splats).of_rows(splats.rows()[kept]))
        wanted = rest.draw(camera, 0, (1, 1, 1)).planes
        return (
            torch.allclose(model.draw(camera, 0, (1, 1, 1)).planes, wanted, atol=1e-6)
            and len(model.contents(0)) == rest.count
        )

    right, above = splats.means[:, 0] > 0, splats.means[:, 2] > 0
    for centre, mode in (((5, 0, 0), "new"), ((0, 0, 5), "add"), ((5, 0, 0), "subtract")):
        editor.select(model, Solid(Crop(centre, (10, 10, 10))), 0, mode)
    editor.delete(model)
    editor.invert(model)
    editor.select(model, Solid(Crop((-5, 0, 0), (10, 10, 10))), 0, "subtract")
    editor.delete(model)
    assert shows(~right & ~above)
    editor.undo(model)
    assert shows(right | ~above)
    editor.undo(model)
    editor.redo(model)
    editor.level(model, Placement((0, 0, 1), (0, 0, 0)))
    assert shows(right | ~above) and editor.redo(model) == "There is no edit to redo."


def test_a_selection_is_tinted_only_when_asked_and_follows_its_gaussians(cpu):
    class Sliding:
        def deformations(self, time):
            return torch.tensor([2.0 * time] + [0] * 15).repeat(128, 1)

    model = Deformed(Gaussians.of(cpu, EXTENT, Settings(), random_splats(100, size=0.03)), Sliding())
    editor.select(model, Solid(Crop((-0.5, 0, 0), (0.6, 9, 9))), 0)
    renderer = Renderer(cpu, model, (0, 0, 0))

    def tinted(time):
        plain, marked = (renderer.picture(Request(FRONT, time, selection=each), FRONT).planes for each in (False, True))
        return ((plain - marked).abs().amax(0) > 0.1).nonzero()[:, 1].float().mean()

    assert tinted(0) < 32 and tinted(0.5) > 48


def test_edits_are_saved_survive_training_and_are_still_undone_after_it(moving_run, cpu, tmp_path):
    session = Session.of_saved(run := shutil.copytree(moving_run, tmp_path / "run"))
    whole = alpha(session)
    behead(session)
    tidying.level(session)
    session.close()
    with Trainer(Plan.of(run, steps=3000), cpu) as trainer:
        trainer.train(lambda: trainer.record.step == 700)
        trainer.act("densify")
    session = Session.of_saved(run)
    assert whole[:22].max() > 0.9 and alpha(session)[:22].max() < 0.2 and session.placement.up[2] > 0.995
    list(export(session, tmp_path / "a.ply", 0.5))
    assert (load_splats(tmp_path / "a.ply").means[:, 2] > 0.5).float().mean() < 0.002
    for _ in range(2):
        session.edit(editor.undo, keep=False)
    assert (alpha(session) - whole).abs().mean() < 0.03


def test_a_splat_file_and_every_frame_of_a_sequence_are_edited_but_never_written(tmp_path):
    (tmp_path / "frames").mkdir()
    for k in range(2):
        save_splats(tmp_path / f"frames/{k}.ply", random_splats(300, seed=k))
    behead(session := Session.of_saved(tmp_path / "frames"))
    assert all(0.3 < session.model.contents(time).means[:, 2].median() + 0.45 < 0.45 for time in (0, 1))
    behead(session := Session.of_saved(tmp_path / "frames/0.ply"))
    session.close()
    with pytest.raises(UserError, match="original of these edits"):
        list(export(session, tmp_path / "frames/0.ply", overwrite=True))
    assert len(load_splats(tmp_path / "frames/0.ply")) == 300


def test_planted_floaters_go_and_the_score_comes_back(rig_run):
    session = Session.of_saved(rig_run)
    clean = evaluate(session)["psnr"]
    table = session.model.gaussians.table
    random = torch.Generator().manual_seed(0)
    unused = table.values[:, 10].flatten()[: table.count].masked_fill(session.model.moving(), 9).argsort()[:30]
    planted = table.values[unused // LANES, :, unused % LANES]
    planted[:, :3] = torch.tensor([3.0, 3, 2]) + 3 * torch.rand(30, 3, generator=random) - 1.5
    planted[:, 3:6], planted[:, 10], planted[:, 11:14] = -2.3, 2, 1.5 * torch.randn(30, 3, generator=random).sign()
    table.values[unused // LANES, :, unused % LANES] = planted
    assert evaluate(session)["psnr"] < clean - 1
    list(tidying.remove_floaters(session, keep=False))
    assert session.model.gaussians.shown()[unused].sum() <= 3 and evaluate(session)["psnr"] > clean - 0.5


def test_only_what_moves_is_kept(rig_run):
    session = Session.of_saved(rig_run)
    session.edit(editor.keep_moving, keep=False)
    picture = session.model.draw(session.cameras.test[0].camera, 0.5, (0, 0, 0))
    red, green, _ = picture.colour[:, picture.alpha > 0.8]
    assert len(red) > 100 and (red > green + 0.3).float().mean() > 0.8


def test_the_floor_is_found_and_three_points_give_one():
    random, up = np.random.default_rng(0), np.array([0.2, 0, 1]) / np.hypot(0.2, 1)
    floor = random.uniform(-2, 2, (1500, 3))
    floor -= np.outer(floor @ up + 0.6 + random.normal(0, 0.003, 1500), up)
    found = Placement.found(EXTENT, np.vstack([floor, random.normal(0, 0.25, (3000, 3))]))
    np.testing.assert_allclose([found.up, found.origin], [up, -0.6 * up], atol=0.005)
    clicked = replace(found, scale=2).through(np.array([[0, 0, 1], [0, 1, 1], [1, 0, 1.0]]), np.array([0, 0, 5]))
    assert clicked.up == (0, 0, 1) and clicked.applied(EXTENT).eye[1] == pytest.approx(0)
    with pytest.raises(UserError, match="on a line"):
        found.through(np.outer([0, 1, 2], [1.0, 1, 1]), np.zeros(3))
