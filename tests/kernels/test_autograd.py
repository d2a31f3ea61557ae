"""`rasterize`, as a user's own training loop meets it."""

import gc
import subprocess
import sys
from dataclasses import replace

import pytest
import torch
from torch.testing import assert_close

from hexsplat.core import Splats, rasterize
from hexsplat.core.errors import UserError
from hexsplat.core.splats import autograd
from tests.reference import raster as twin
from tests.samples import MAIN, assert_near, odd_camera, random_splats

BACKGROUND = (1.0, 0.6, 0.2)


def leaves(splats, device="cpu", dtype=torch.float32):
    return Splats(*(part.to(device, dtype).clone().requires_grad_() for part in splats.parts()))


@pytest.mark.parametrize(
    ("antialias", "outputs"), [(False, (1, 1, 1)), (True, (1, 1, 1)), (True, (1, 0, 0)), (False, (0, 0, 1))]
)
def test_every_gradient_matches_the_twin(kernels, monkeypatch, antialias, outputs):
    monkeypatch.setattr(autograd, "_kernels_on", lambda device: kernels)
    monkeypatch.setattr(autograd, "_idle", {torch.zeros(1, device=kernels.device).device: []})
    splats, camera = random_splats(14, size=0.06), odd_camera(24, 19)
    weights = torch.randn(5, 19, 24, generator=torch.Generator().manual_seed(0)).split([3, 1, 1])

    def differentiate(colour, alpha, depth):
        terms = (colour, alpha, depth * (alpha > 0.05))
        sum(
            (term * weight.to(term)).sum() for term, weight, used in zip(terms, weights, outputs, strict=True) if used
        ).backward()

    ours, pose = leaves(splats, kernels.device), torch.tensor(camera.world_from_camera, requires_grad=True)
    elsewhere = camera.moved((9, 9, 9))
    picture = rasterize(ours, elsewhere, BACKGROUND, world_from_camera=pose, antialias=antialias, near=0.2)
    differentiate(picture.colour, picture.alpha, picture.depth)
    theirs, their_pose = leaves(splats, dtype=torch.float64), torch.tensor(camera.world_from_camera, requires_grad=True)
    planes = twin.render(theirs.rows(), camera, BACKGROUND, 0.2, world_from_camera=their_pose, antialias=antialias)
    differentiate(planes[:3], planes[3], planes[4] / planes[3].clamp_min(1e-6))

    assert_close(picture.planes.cpu().double(), planes, rtol=1e-4, atol=2e-4)
    for own, expected in list(zip((pose, *ours.parts()), (their_pose, *theirs.parts()), strict=True))[: 5 + outputs[0]]:
        assert_near(own.grad, expected.grad, 1e-3)


def test_pictures_are_independent_values():
    splats, cameras = random_splats(200), [odd_camera(30, 20), odd_camera(41, 33).moved((0.3, 0, 0))]
    apart, together = leaves(splats), leaves(splats)
    expected = []
    for camera in cameras:
        expected.append(rasterize(apart, camera).colour)
        expected[-1].square().sum().backward()
    pictures = [rasterize(together, camera).colour for camera in cameras]
    rasterize(random_splats(50, seed=1), cameras[0])
    loss = sum(picture.square().sum() for picture in pictures)
    for _ in range(2):
        loss.backward(retain_graph=True)
    assert_close(pictures, expected)
    assert_close([part.grad / 2 for part in together.parts()], [part.grad for part in apart.parts()])


def test_working_memory_is_used_again_once_a_graph_has_gone():
    splats, idle = leaves(random_splats(20)), autograd._idle[torch.device("cpu")]
    idle.clear()
    gc.disable()
    try:
        for _ in range(3):
            rasterize(splats, odd_camera()).colour.sum().backward()
    finally:
        gc.enable()
    assert len(idle) == 1


def test_no_gaussians_and_unseen_ones_have_gradients_of_zero():
    for splats in (leaves(random_splats(0)), leaves(replace(random_splats(3), means=torch.full((3, 3), 1e3)))):
        rasterize(splats, odd_camera()).colour.sum().backward()
        assert all(part.grad.shape == part.shape and not part.grad.any() for part in splats.parts())


@pytest.mark.parametrize(("name", "shape"), [("quats", (5, 3)), ("logits", (4,)), ("harmonics", (5, 2, 3))])
def test_a_wrong_shape_is_named(name, shape):
    with pytest.raises(UserError, match=f"{name} must be"):
        rasterize(replace(random_splats(5), **{name: torch.zeros(shape)}), odd_camera())


def test_the_manuals_example_fits_its_photo():
    example = (MAIN.parent / "docs/rasterizer.md").read_text("utf-8").split("```python")[1].split("```")[0]
    assert float(subprocess.check_output([sys.executable, "-c", example], cwd=MAIN.parent).split()[0]) > 25
