import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.testing import assert_close

from hexsplat.core.kernels import Parameters, adam_terms, loss_terms
from hexsplat.core.kernels.formulas.similarity import TERM_GAIN
from tests.reference import loss as twin
from tests.samples import assert_near

BACKGROUND = (1.0, 0.3, 0.0)


def assert_matches_twin(kernels, image, photo):
    means, gradient = kernels.compare(
        image.to(kernels.device), photo.to(kernels.device), kernels.floats(loss_terms(photo, BACKGROUND, 0.2))
    )
    x, y = image.double().requires_grad_(), twin.composite(photo, BACKGROUND)
    error = (x - y) * ((x - y).abs() > 1e-6)
    expected = torch.stack([error.abs().mean(), 1 - twin.ssim(x, y), error.square().mean()])
    (0.8 * expected[0] + 0.2 * expected[1]).backward()
    assert_close(means.cpu().double(), expected, rtol=1e-3, atol=1e-7)
    assert_near(gradient, x.grad, 1e-3)


def noise(width, height):
    random = torch.Generator().manual_seed(width)
    photo = torch.randint(256, (height, width, 4), dtype=torch.uint8, generator=random)
    photo[..., :3] *= photo[..., 3:] > 0
    return torch.rand(3, height, width, generator=random), photo


def test_loss_and_gradient_match_the_twin(kernels):
    assert_matches_twin(kernels, *noise(71, 27))


@given(st.integers(1, 210), st.integers(1, 170))
def test_any_size_matches_the_twin(cpu, width, height):
    assert_matches_twin(cpu, *noise(width, height))


@pytest.mark.parametrize("corner", [(73, 89), (86, 102), (0, 0)])
def test_skipping_equal_patches_loses_no_gradient_next_to_them(cpu, corner):
    image, photo = noise(300, 250)
    changed = torch.zeros(250, 300, dtype=torch.bool)
    changed[corner[0] : corner[0] + 4, corner[1] : corner[1] + 4] = True
    photo *= changed[..., None]
    assert_matches_twin(cpu, torch.where(changed, image, torch.tensor(BACKGROUND)[:, None, None]), photo)


def test_below_the_knee_the_loss_is_hubers(kernels):
    image, photo = noise(30, 9)
    terms = kernels.floats(loss_terms(photo, BACKGROUND, huber_delta=0.3))
    x = image.double().requires_grad_()
    (loss := torch.nn.functional.smooth_l1_loss(x, twin.composite(photo, BACKGROUND), beta=0.3)).backward()
    means, gradient = kernels.compare(image.to(kernels.device), photo.to(kernels.device), terms)
    assert_near(gradient, x.grad, 1e-4)
    assert means[0].item() == pytest.approx(loss.item(), rel=1e-4)


def test_gains_scale_the_photo(kernels):
    (image, photo), gains = noise(30, 9), torch.tensor([0.5, 1.0, 1.5])
    photo[..., 3] = 255
    terms = kernels.floats(loss_terms(photo, BACKGROUND, 0.2))
    terms[TERM_GAIN:] = gains
    means, gradient = kernels.compare(image.to(kernels.device), photo.to(kernels.device), terms)
    x, y = image.double().requires_grad_(), photo[..., :3].permute(2, 0, 1).double() / 255 * gains[:, None, None]
    (0.8 * (x - y).abs().mean() + 0.2 * (1 - twin.ssim(x, y))).backward()
    assert means[0].item() == pytest.approx((x - y).abs().mean().item(), rel=1e-4)
    assert_near(gradient, x.grad, 1e-3)


def test_a_mask_is_the_same_as_a_crop(kernels):
    image, photo = noise(30, 12)
    x, y = image[:, 3:, :20].double().requires_grad_(), twin.composite(photo[3:, :20], BACKGROUND)
    expected = torch.stack([(x - y).abs().mean(), 1 - twin.ssim(x, y), (x - y).square().mean()]) / 2  # half is masked
    (0.8 * expected[0] + 0.2 * expected[1]).backward()
    photo[:3] = photo[:, 20:] = torch.tensor([255, 255, 255, 0])
    terms = kernels.floats(loss_terms(photo, BACKGROUND, 0.2))
    means, gradient = kernels.compare(image.to(kernels.device), photo.to(kernels.device), terms)
    assert_close(means.cpu().double(), expected, rtol=1e-3, atol=1e-7)
    assert_near(gradient, torch.nn.functional.pad(x.grad, (0, 10, 3, 0)), 1e-3)


def test_adam_matches_pytorch(kernels):
    random = torch.Generator().manual_seed(0)
    expected = torch.randn(1280, generator=random).double().requires_grad_()
    ours = Parameters(expected.detach().float().to(kernels.device))
    optimizer = torch.optim.Adam([expected], lr=0.01, eps=1e-15)
    for step in range(5):
        expected.grad = torch.randn(1280, generator=random).double() * 10.0**-step
        optimizer.step()
        ours.adam_step(kernels, expected.grad.float().to(kernels.device), kernels.floats(adam_terms(0.01, step)))
    assert_close(ours.values.cpu(), expected.detach().float())
