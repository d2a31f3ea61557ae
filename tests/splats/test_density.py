from pathlib import Path

import numpy as np
import pytest
import torch
from torch.testing import assert_close

from hexsplat.core.kernels.formulas.layout import ABSOLUTE_GRADIENT, CONTRIBUTION, SEEN, STATISTICS
from hexsplat.core.methods.gaussians import Gaussians
from hexsplat.core.scenes.frames import Frames
from hexsplat.core.scenes.scene import View
from hexsplat.core.schedule import Clock
from hexsplat.core.settings import Settings
from hexsplat.core.splats.density import SPLIT_SHRINK, spatial_order, split, threshold
from hexsplat.core.splats.splats import Splats
from hexsplat.core.splats.table import state_of
from tests.reference.raster import rotation
from tests.samples import EXTENT, odd_camera, random_splats

CLOCK = Clock(100, 0.3, 0)


def model_of(cpu, splats, wanted=(), **settings):
    """Gaussians whose first moments are 1, with those `wanted` far above the threshold."""
    statistics = torch.zeros(len(splats), STATISTICS)
    statistics[:, SEEN], statistics[list(wanted), ABSOLUTE_GRADIENT] = 1, 1
    moments = state_of(Splats.of_rows(torch.ones_like(splats.rows())), "exp_avg")
    state = state_of(splats) | moments | {"gaussians.statistics": statistics}
    return Gaussians(cpu, EXTENT, Settings(**settings), state)


def labelled(count):
    """Each one's first colour is its number."""
    splats = random_splats(count)
    splats.logits[:], splats.harmonics[:, 0, 0] = 0, torch.arange(count)
    return splats


def test_small_ones_are_cloned_large_ones_split_and_faint_ones_pruned(cpu):
    splats = labelled(30)
    splats.log_scales[0], splats.log_scales[1], splats.logits[2] = -9, -1, -9
    model = model_of(cpu, splats, wanted=[0, 1, 2])
    model.densify(CLOCK, model.settings)
    after, moments = model.contents(0), model.state()["gaussians.means.exp_avg"][:, 0]
    labels = after.harmonics[:, 0, 0].long()
    assert labels.bincount().tolist() == [2, 2, 0] + [1] * 27
    assert (after.rows()[labels == 0] == splats.rows()[0]).all() and moments[labels == 0].sum() == 1
    assert_close(after.log_scales[labels == 1].exp() * SPLIT_SHRINK, splats.log_scales[[1, 1]].exp())
    assert not moments[labels == 1].any() and (moments[labels > 2] == 1).all()
    assert (after.rows()[labels > 2] == splats.rows()[labels[labels > 2]]).all()


def test_growth_stops_at_the_cap(cpu):
    model = model_of(cpu, labelled(50), wanted=range(50), max_gaussians=53)
    model.densify(CLOCK)
    model.densify(CLOCK)
    assert model.count == 53


def test_pruning_never_empties_the_scene(cpu):
    model = model_of(cpu, labelled(3), prune_opacity=0.9)
    model.densify(CLOCK, model.settings)
    assert model.count == 3


def test_a_reset_only_lowers_opacity(cpu):
    splats = random_splats(40)
    model = model_of(cpu, splats, reset_to=0.3)
    model.reset_opacity(CLOCK)
    assert_close(model.contents(0).logits.sigmoid(), splats.logits.sigmoid().clamp(max=0.3))


def test_children_of_a_split_are_distributed_as_their_parent():
    parent = random_splats(1, size=1.0)
    means = Splats.of_rows(split(parent.rows().expand(40_000, -1), np.random.default_rng(0))).means
    axes = rotation(parent.quats)[0] * parent.log_scales.exp()
    assert_close(means.T.cov(), axes @ axes.T, rtol=0.05, atol=0.05)


def test_spatial_order_puts_neighbours_together():
    points = random_splats(5000).means
    order = spatial_order(points)
    assert sorted(order.tolist()) == list(range(5000))
    assert points[order].diff(dim=0).norm(dim=1).mean() < 0.25 * points.diff(dim=0).norm(dim=1).mean()


@pytest.mark.parametrize("length", [100, 30])
def test_what_contributes_to_no_view_goes_but_only_once_all_views_have_had_their_turn(cpu, length):
    frames = Frames([View("", Path(), odd_camera(), 0)] * (length // 2), 1, cpu.device)
    model = model_of(cpu, labelled(20))

    def round_at(step, cover):
        statistics = model.table.statistics
        statistics[:, SEEN], statistics[:, CONTRIBUTION] = length, statistics[:, CONTRIBUTION].maximum(cover)
        assert model.maintain(frames, Clock(step, step / 1000, 0))
        return model.count

    assert round_at(length, 0.01 * (torch.arange(16) < 3)) == 20
    assert round_at(2 * length, torch.zeros(16)) == 6


def test_short_runs_and_small_photos_ask_more_of_a_new_gaussian():
    usual, settings = threshold(Settings(), 800**2, 15_000), Settings()
    assert usual == settings.densify_above == threshold(settings, 2000**2, 15_000)
    assert (
        threshold(settings, 800**2, 45_000)
        < usual
        < min(threshold(settings, 400**2, 15_000), threshold(settings, 800**2, 5000))
    )
    assert threshold(Settings.choose(preset="paper"), 100**2, 100) == 2e-4
