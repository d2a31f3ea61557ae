from pathlib import Path

import numpy as np
import torch
from torch.testing import assert_close

from hexsplat.core.hexplane.emptiness import occupied_cells
from hexsplat.core.methods import restore
from hexsplat.core.methods.gaussians import Gaussians, first_state
from hexsplat.core.scenes.frames import Frames
from hexsplat.core.scenes.scene import View
from hexsplat.core.schedule import Clock
from hexsplat.core.settings import Settings
from tests.samples import EXTENT, odd_camera, random_deformations, random_splats

SMALL = Settings(method="hexsplat", nodes=128, plane_size=4, time_size=4, plane_levels=1)
WHITE = (1.0, 1.0, 1.0)


def test_untrained_motion_moves_nothing(cpu):
    splats = random_splats(100)
    moved = restore(cpu, EXTENT, SMALL, first_state(splats)).contents(0.7)
    splats.quats.div_(splats.quats.norm(dim=1, keepdim=True))
    assert_close(moved.rows(), splats.rows())


def test_baked_poses_draw_as_live_ones(kernels):
    live, camera = Gaussians.of(kernels, EXTENT, SMALL, random_splats(10)), odd_camera(20, 16)
    deformations = random_deformations(live.table.slots).to(kernels.device)
    baked = Gaussians.of(kernels, EXTENT, SMALL, live.contents(0, deformations))
    expected = live.draw(camera, 0, WHITE, deformations=deformations).clone()
    assert_close(baked.draw(camera, 0, WHITE).planes, expected.planes, rtol=0, atol=1e-3)
    assert (live.draw(camera, 0, WHITE).colour - expected.colour).abs().max() > 0.1


def test_views_join_outward_from_the_middle_until_all_have(cpu):
    model, times = restore(cpu, EXTENT, SMALL, first_state(random_splats(20))), np.linspace(0, 1, 50)
    frames = Frames([View("", Path(), odd_camera(), time) for time in times], 1, cpu.device)

    def chosen(progress):
        return times[[model.choose_view(frames, Clock(step, progress, 0)) for step in range(200)]]

    assert np.abs(chosen(0) - 0.5).max() < 0.1
    assert 0.2 < np.abs(chosen(SMALL.widen_until / 2) - 0.5).max() < 0.35
    assert set(chosen(SMALL.widen_until)) == set(times)


def test_the_mask_holds_cells_that_are_occupied_at_any_time():
    def cloud(*point, opacity=0.9):
        return torch.tensor([point]), torch.tensor([opacity])

    clouds = [cloud(-1.49, -1.19, -0.99), cloud(1.49, 1.19, 0.99), cloud(0.0, 0, 0, opacity=0.01), cloud(9.0, 0, 0)]
    cells = occupied_cells(EXTENT, clouds)
    assert cells[0, 0, 0] and cells[-1, -1, -1] and cells.sum() == 2
