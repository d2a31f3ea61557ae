from dataclasses import replace

import numba
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.testing import assert_close

from hexsplat.core.kernels import Kernels, Parameters
from hexsplat.core.kernels.formulas.layout import COVER, SEEN, STATISTICS
from hexsplat.core.kernels.jobs import Lesson
from hexsplat.core.splats.rasterizer import Picture, raster_of, rasterize, view_of
from hexsplat.core.splats.splats import Splats, rows_of
from tests.reference import raster as twin
from tests.samples import assert_near, is_interpreted, needs_gpu, needs_triton, odd_camera, random_poses, random_splats

BACKGROUND, NEAR = (1.0, 0.6, 0.2), 0.2
PARTS = {"mean": slice(0, 3), "scale": slice(3, 6), "quat": slice(6, 10), "logit": slice(10, 11), "sh": slice(11, None)}


def draw(kernels, splats, camera):
    return rasterize(kernels, splats.table().to(kernels.device), camera, BACKGROUND, NEAR)[0].cpu().clone()


def learn(kernels, splats, camera, d_image, poses=None, degree=3, rate=0.0, everyone=False, momentum=0.0, planes=5):
    """The picture, Adam's state after one step, the statistics and the poses' gradient."""
    state = Parameters(splats.table().to(kernels.device))
    state.first += momentum
    statistics = state.values.new_zeros(len(state.values), STATISTICS, 16)
    d_poses = state.values.new_zeros(len(state.values) * 16, 16)
    if poses is not None:
        poses = torch.cat([poses.to(kernels.device), d_poses[len(poses) :]])
    view = kernels.floats(view_of(camera, BACKGROUND, NEAR))
    image, raster = raster_of(kernels, state.values, view, (planes, camera.height, camera.width), poses, degree)
    lesson = Lesson(state.first, state.second, (degree + 1) ** 2, kernels.floats([rate] * 6), everyone, statistics, d_poses)
    raster.learn(d_image.to(kernels.device), lesson)
    return image.cpu().clone(), state, rows_of(statistics, len(splats)).cpu(), d_poses[: len(splats)].cpu()


def noise(camera):
    return torch.randn(3, camera.height, camera.width, generator=torch.Generator().manual_seed(5))


def assert_matches_twin(kernels, splats, camera, poses=None, degree=3, planes=5):
    image, state, _, d_poses = learn(kernels, splats, camera, noise(camera), poses, degree, planes=planes)
    rows = splats.rows().double().requires_grad_()
    twin_poses = None if poses is None else poses.double().requires_grad_()
    expected = twin.render(rows, camera, BACKGROUND, NEAR, twin_poses, degree)
    (expected[:3] * noise(camera)).sum().backward()
    assert_close(image.double(), expected[:planes], rtol=1e-4, atol=2e-4)
    gradient = rows_of(state.first, len(splats)) / 0.1  # Adam's first moment after one step
    for part in PARTS.values():
        assert_near(gradient[:, part], rows.grad[:, part], 5e-4)
    if poses is not None:
        assert_near(d_poses, twin_poses.grad, 5e-4)


@pytest.mark.parametrize(("degree", "moving"), [(0, False), (1, True), (2, False), (3, True)])
def test_picture_and_gradients_match_the_twin(kernels, degree, moving):
    assert_matches_twin(kernels, random_splats(24, seed=degree), odd_camera(), random_poses(24) if moving else None, degree)


def test_an_opaque_pile_stops_early_and_still_matches_the_twin(kernels):
    splats = random_splats(70, degree=1, size=1.0)
    splats.logits.add_(5)
    camera = odd_camera(18, 14)
    assert_matches_twin(kernels, splats, camera, degree=1)
    statistics = learn(kernels, splats, camera, noise(camera), degree=1)[2]
    assert ((statistics[:, SEEN] == 1) & (statistics[:, COVER] == 0)).sum() > 20


def test_gaussians_beside_and_behind_the_camera_match_the_twin(kernels):
    splats = random_splats(30, size=0.5, seed=3)
    splats.means.mul_(4)
    assert_matches_twin(kernels, splats, odd_camera(30, 20))


def test_many_small_gaussians_match_the_twin(kernels):
    if is_interpreted(kernels):
        pytest.skip("too slow")
    assert_matches_twin(kernels, random_splats(1100, size=0.015, seed=2), odd_camera(71, 66), planes=3)


@needs_triton
@pytest.mark.parametrize("pairs_a_bucket", [1, 10**6])
def test_a_long_list_matches_the_twin_whether_or_not_its_buckets_fit(monkeypatch, pairs_a_bucket):
    monkeypatch.setattr("hexsplat.core.kernels.cuda.raster.PAIRS_A_BUCKET", pairs_a_bucket)
    splats = random_splats(150, degree=0, size=0.5)
    splats.logits.clamp_(-3, -2.5)
    kernels = Kernels("auto", backend="cuda")
    assert_matches_twin(kernels, splats, odd_camera(7, 6), degree=0, planes=3)
    assert kernels.buffers.get("last buckets", 8, dtype=torch.int32).max() == (128 if pairs_a_bucket == 1 else 64)


@needs_gpu
@pytest.mark.parametrize(("count", "size"), [(200_000, 0.003), (3000, 0.2)])
def test_a_large_scene_on_the_gpu_matches_the_cpu(cpu, count, size):
    splats, camera = random_splats(count, size=size), odd_camera(403, 301)
    splats.logits.sub_(2)
    ours, theirs = (learn(each, splats, camera, noise(camera), planes=3) for each in (Kernels("cuda"), cpu))
    for own, other in ((ours[0], theirs[0]), (ours[1].first.cpu(), theirs[1].first), (ours[2], theirs[2])):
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
    picture = Picture(draw(kernels, random_splats(0), odd_camera(20, 9)))
    assert (picture.pixels() == (255, 153, 51, 255)).all()
    assert not picture.alpha.any() and not picture.depth.any()


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("broken", [float("nan"), float("inf")])
def test_a_broken_gaussian_is_not_drawn_and_harms_no_other(kernels, broken):
    splats, camera = random_splats(8), odd_camera(20, 16)
    rows = splats.rows()
    rows[0, 0] = rows[1, 7] = broken
    image, state, _, _ = learn(kernels, Splats.of_rows(rows), camera, noise(camera), rate=0.01, everyone=True)
    assert_close(image, draw(kernels, Splats.of_rows(rows[2:]), camera))
    assert rows_of(state.values, 8)[2:].isfinite().all()


@pytest.mark.parametrize("everyone", [False, True])
def test_momentum_moves_an_unseen_gaussian_only_when_everyone_steps(kernels, everyone):
    splats, camera = random_splats(4), odd_camera(16, 16)
    splats.means[0] = torch.tensor(2 * camera.eye)
    state = learn(kernels, splats, camera, noise(camera), rate=1e-3, everyone=everyone, momentum=1.0)[1]
    moved = (rows_of(state.values, 4).cpu() != splats.rows()).any(1)
    assert moved[0] == everyone and moved[1:].any()


def test_the_thread_count_changes_no_bit(cpu):
    splats, camera, threads = random_splats(20_000, size=0.01), odd_camera(150, 130), numba.get_num_threads()
    image, state, _, _ = learn(cpu, splats, camera, noise(camera), rate=0.01)
    numba.set_num_threads(1)
    try:
        alone, alone_state, _, _ = learn(cpu, splats, camera, noise(camera), rate=0.01)
    finally:
        numba.set_num_threads(threads)
    assert torch.equal(image, alone) and torch.equal(state.values, alone_state.values)
