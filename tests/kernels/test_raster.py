from dataclasses import replace

import numba
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.testing import assert_close

from hexsplat.core.kernels import Kernels, Parameters
from hexsplat.core.kernels.formulas.layout import ABSOLUTE_GRADIENT, CONTRIBUTION, GRADIENT, SEEN, STATISTICS
from hexsplat.core.kernels.jobs import AdamState, GradientTable, Outputs
from hexsplat.core.splats.picture import Picture
from hexsplat.core.splats.rasterizer import raster_of, view_of
from hexsplat.core.splats.splats import Splats, rows_of
from tests.reference import raster as twin
from tests.samples import (
    assert_near,
    draw_splats,
    is_interpreted,
    needs_gpu,
    needs_triton,
    odd_camera,
    random_deformations,
    random_splats,
)

BACKGROUND, NEAR = (1.0, 0.6, 0.2), 0.2
PARTS = {"mean": slice(0, 3), "scale": slice(3, 6), "quat": slice(6, 10), "logit": slice(10, 11), "sh": slice(11, None)}


def draw(kernels, splats, camera):
    return draw_splats(kernels, splats, camera, BACKGROUND, NEAR).planes.cpu()


def step(
    kernels, splats, camera, d_image, deformations=None, degree=3, rate=0.0, dense=False, momentum=0.0, planes=5, fused=True
):
    """The picture, Adam's state after one step, the statistics and the deformations' gradient."""
    state = Parameters(splats.table().to(kernels.device))
    state.exp_avg += momentum
    statistics = state.values.new_zeros(len(state.values), STATISTICS, 16)
    d_deformations = state.values.new_zeros(len(state.values) * 16, 16)
    if deformations is not None:
        deformations = torch.cat([deformations.to(kernels.device), d_deformations[len(deformations) :]])
    view = kernels.floats(view_of(camera, BACKGROUND, NEAR))
    image, raster = raster_of(kernels, state.values, view, (planes, camera.height, camera.width), deformations, degree)
    outputs = Outputs((degree + 1) ** 2, statistics, d_deformations)
    adam = AdamState(state.exp_avg, state.exp_avg_sq, kernels.floats([rate] * splats.width), dense)
    if fused:
        raster.backward(d_image.to(kernels.device), outputs, adam)
    else:
        gradients = GradientTable(torch.zeros_like(state.values), kernels.floats([0]))
        raster.backward(d_image.to(kernels.device), outputs, gradients)
        kernels.table_adam(state.values, gradients.d_table, adam)
    return image.cpu().clone(), state, rows_of(statistics, len(splats)).cpu(), d_deformations[: len(splats)].cpu()


def noise(camera, planes=3):
    return torch.randn(planes, camera.height, camera.width, generator=torch.Generator().manual_seed(5))


def assert_matches_twin(kernels, splats, camera, deformations=None, degree=3, planes=5, d_planes=3):
    image, state, _, d_deformations = step(
        kernels, splats, camera, noise(camera, d_planes), deformations, degree, planes=planes
    )
    rows = splats.rows().double().requires_grad_()
    twin_deformations = None if deformations is None else deformations.double().requires_grad_()
    expected = twin.render(rows, camera, BACKGROUND, NEAR, twin_deformations, degree)
    (expected[:d_planes] * noise(camera, d_planes)).sum().backward()
    assert_close(image.double(), expected[:planes], rtol=1e-4, atol=2e-4)
    gradient = rows_of(state.exp_avg, len(splats)) / 0.1  # Adam's first moment after one step
    for part in PARTS.values():
        assert_near(gradient[:, part], rows.grad[:, part], 5e-4)
    if deformations is not None:
        assert_near(d_deformations, twin_deformations.grad, 5e-4)


@pytest.mark.parametrize(("degree", "moving"), [(0, False), (1, True), (2, False), (3, True)])
def test_picture_and_gradients_match_the_twin(kernels, degree, moving):
    assert_matches_twin(
        kernels, random_splats(24, seed=degree), odd_camera(), random_deformations(24) if moving else None, degree
    )


@pytest.mark.parametrize("dense", [False, True])
def test_the_fused_step_is_the_backward_pass_and_then_adam(kernels, dense):
    splats, camera = random_splats(10), odd_camera(20, 16)
    splats.means[0] = torch.tensor(2 * camera.eye)
    given = {"deformations": random_deformations(10), "rate": 0.01, "dense": dense, "momentum": 0.1}
    fused, plain = (step(kernels, splats, camera, noise(camera), **given, fused=each) for each in (True, False))
    assert_close(vars(fused[1]), vars(plain[1]))
    assert_close(fused[2:], plain[2:])
    assert not torch.equal(fused[1].values.cpu(), splats.table())


def test_the_statistics_match_the_twin(kernels):
    splats, camera = random_splats(10), odd_camera(20, 16)
    statistics = step(kernels, splats, camera, noise(camera))[2]
    expected = twin.statistics(splats.rows().double().requires_grad_(), camera, BACKGROUND, NEAR, noise(camera))
    for row, column in zip((GRADIENT, ABSOLUTE_GRADIENT, CONTRIBUTION), expected.T, strict=True):
        assert_near(statistics[:, row], column, 5e-4)
    assert (statistics[:, SEEN] >= (expected[:, 2] > 0).float()).all()


def test_an_opaque_pile_stops_early_and_still_matches_the_twin(kernels):
    splats = random_splats(70, degree=1, size=1.0)
    splats.logits.add_(5)
    camera = odd_camera(18, 14)
    assert_matches_twin(kernels, splats, camera, degree=1)
    statistics = step(kernels, splats, camera, noise(camera), degree=1)[2]
    assert ((statistics[:, SEEN] == 1) & (statistics[:, CONTRIBUTION] == 0)).sum() > 20


def test_gaussians_beside_and_behind_the_camera_match_the_twin(kernels):
    splats = random_splats(30, size=0.5, seed=3)
    splats.means.mul_(4)
    assert_matches_twin(kernels, splats, odd_camera(30, 20))


def test_many_small_gaussians_match_the_twin(kernels):
    if is_interpreted(kernels):
        pytest.skip("too slow")
    assert_matches_twin(kernels, random_splats(1100, size=0.015, seed=2), odd_camera(71, 66), planes=3)


@needs_triton
@pytest.mark.parametrize(("pairs_a_bucket", "planes"), [(1, 5), (10**6, 3)])
def test_a_long_list_matches_the_twin_whether_or_not_its_buckets_fit(monkeypatch, pairs_a_bucket, planes):
    monkeypatch.setattr("hexsplat.core.kernels.cuda.raster.PAIRS_A_BUCKET", pairs_a_bucket)
    splats = random_splats(150, degree=0, size=0.5)
    splats.logits.clamp_(-3, -2.5)
    kernels = Kernels("auto", backend="cuda")
    assert_matches_twin(kernels, splats, odd_camera(7, 6), degree=0, planes=planes, d_planes=planes)
    assert kernels.buffers.get("last buckets", 8, dtype=torch.int32).max() == (128 if pairs_a_bucket == 1 else 64)


@needs_gpu
@pytest.mark.parametrize(("count", "size"), [(200_000, 0.003), (3000, 0.2)])
def test_a_large_scene_on_the_gpu_matches_the_cpu(cpu, count, size):
    splats, camera = random_splats(count, size=size), odd_camera(403, 301)
    splats.logits.sub_(2)
    ours, theirs = (step(each, splats, camera, noise(camera), planes=3) for each in (Kernels("cuda"), cpu))
    for own, other in ((ours[0], theirs[0]), (ours[1].exp_avg.cpu(), theirs[1].exp_avg), (ours[2], theirs[2])):
        assert (own - other).norm() < 2e-3 * other.norm()


@given(st.integers(1, 90), st.integers(1, 70), st.integers(0, 1000))
def test_culling_loses_no_part_of_a_needle(cpu, width, height, seed):
    splats = random_splats(12, degree=0, size=0.01, seed=seed)
    splats.log_scales[:, 0] += 4
    camera = odd_camera(width, height)
    error = (draw(cpu, splats, camera) - twin.render(splats.rows().double(), camera, BACKGROUND, NEAR))[3].abs()
    assert (error > 1e-3).sum() <= 1  # rounding may put a pixel on the other side of MIN_ALPHA
    assert error.max() < 1.1 / 255


def test_a_crop_equals_that_part_of_the_whole_picture(cpu):
    splats, camera = random_splats(200, size=0.01), odd_camera(120, 100)
    crop = replace(camera, cx=camera.cx - 7, cy=camera.cy - 13, width=100, height=81)
    assert_close(draw(cpu, splats, crop), draw(cpu, splats, camera)[:, 13:94, 7:107], rtol=0, atol=1e-3)


def test_no_gaussians_give_the_background(kernels):
    picture = Picture.of(draw(kernels, random_splats(0), odd_camera(20, 9)))
    assert (picture.pixels() == (255, 153, 51, 255)).all()
    assert not picture.alpha.any() and not picture.depth.any()


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("broken", [float("nan"), float("inf")])
def test_a_broken_gaussian_is_not_drawn_and_harms_no_other(kernels, broken):
    splats, camera = random_splats(8), odd_camera(20, 16)
    rows = splats.rows()
    rows[0, 0] = rows[1, 7] = broken
    image, state, _, _ = step(kernels, Splats.of_rows(rows), camera, noise(camera), rate=0.01, dense=True)
    assert_close(image, draw(kernels, Splats.of_rows(rows[2:]), camera))
    assert rows_of(state.values, 8)[2:].isfinite().all()


@pytest.mark.parametrize("dense", [False, True])
def test_momentum_moves_an_unseen_gaussian_only_when_adam_is_dense(kernels, dense):
    splats, camera = random_splats(4), odd_camera(16, 16)
    splats.means[0] = torch.tensor(2 * camera.eye)
    state = step(kernels, splats, camera, noise(camera), rate=1e-3, dense=dense, momentum=1.0)[1]
    moved = (rows_of(state.values, 4).cpu() != splats.rows()).any(1)
    assert moved[0] == dense and moved[1:].any()


def test_the_thread_count_changes_no_bit(cpu):
    splats, camera, threads = random_splats(20_000, size=0.01), odd_camera(150, 130), numba.get_num_threads()
    try:
        numba.set_num_threads(numba.config.NUMBA_NUM_THREADS)
        image, state, _, _ = step(cpu, splats, camera, noise(camera), rate=0.01)
        numba.set_num_threads(1)
        alone, alone_state, _, _ = step(cpu, splats, camera, noise(camera), rate=0.01)
    finally:
        numba.set_num_threads(threads)
    assert torch.equal(image, alone) and torch.equal(state.values, alone_state.values)
