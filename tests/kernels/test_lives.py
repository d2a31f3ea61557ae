import pytest
import torch
from torch.testing import assert_close

from hexsplat.core.attributes import LASTING
from hexsplat.core.kernels.formulas.layout import SEEN, STATISTICS
from hexsplat.core.kernels.jobs import GradientTable, Outputs
from hexsplat.core.methods.gaussians import Gaussians, first_state
from hexsplat.core.methods.living import Living
from hexsplat.core.settings import Settings
from hexsplat.core.splats.rasterizer import raster_of, view_of
from hexsplat.core.splats.splats import Lives, rows_of
from tests.kernels.test_raster import BACKGROUND, NEAR, noise
from tests.reference import raster as twin
from tests.samples import EXTENT, assert_near, odd_camera, random_splats


def living(kernels, count, degree=1, births=None):
    random = torch.Generator().manual_seed(2)
    births = torch.rand(count, generator=random) if births is None else births
    lives = Lives(births, torch.full((count,), -1.2), torch.randn(count, 3, generator=random))
    lives.log_durations[:3], lives.velocities[:3] = LASTING, 0
    splats = random_splats(count, degree, size=0.2)
    return splats, lives, Living(Gaussians(kernels, EXTENT, Settings(), first_state(splats, lives=lives)))


def backward(kernels, table, camera, time):
    statistics = table.new_zeros(len(table), STATISTICS, 16)
    view = kernels.floats(view_of(camera, BACKGROUND, NEAR, time=time))
    image, raster = raster_of(kernels, table, view, (3, camera.height, camera.width))
    gradients = GradientTable(torch.zeros_like(table), kernels.floats([0]))
    raster.backward(noise(camera).to(kernels.device), Outputs(4, statistics), gradients)
    return image.cpu(), gradients.d_table.cpu(), statistics.cpu()


def test_picture_and_gradients_match_the_twin(kernels):
    splats, lives, model = living(kernels, 14)
    camera = odd_camera(24, 18)
    image, d_table, _ = backward(kernels, model.gaussians.table.values, camera, 0.4)
    rows, life = (each.rows().double().requires_grad_() for each in (splats, lives))
    expected = twin.render(rows, camera, BACKGROUND, NEAR, lives=life, time=0.4)[:3]
    (expected * noise(camera)).sum().backward()
    assert_close(image.double(), expected, rtol=1e-4, atol=2e-4)
    gradient = rows_of(d_table, 14)
    assert_near(gradient[:, :14], rows.grad[:, :14], 5e-4)
    assert_near(gradient[:3, 14:23], rows.grad[:3, 14:], 5e-4)
    for columns in (slice(0, 1), slice(1, 2), slice(2, 5)):
        assert_near(gradient[3:, 23:][:, columns], life.grad[3:, columns], 5e-4)
    assert not gradient[:3, 23:].any() and not gradient[3:, 14:23].any()  # lasting lives, and brief harmonics


def test_absent_gaussians_are_passed_over_even_if_they_were_there_a_moment_ago(kernels):
    model = living(kernels, 140, births=(torch.arange(140) >= 8) * 5.0)[2]
    camera, table = odd_camera(12, 9), model.gaussians.table.values
    backward(kernels, table, camera, 5.0)
    _, d_table, statistics = backward(kernels, table, camera, 0.0)
    assert rows_of(statistics, 140)[:8, SEEN].sum() > 5 and not rows_of(statistics, 140)[8:].any()
    assert not rows_of(d_table, 140)[8:].any()


@pytest.mark.parametrize("time", [0.0, 0.37])
def test_contents_draw_as_the_model_does(kernels, time):
    model, camera = living(kernels, 20)[2], odd_camera(20, 16)
    still = Gaussians.of(kernels, EXTENT, Settings(), model.contents(time))
    expected = model.draw(camera, time, BACKGROUND).clone()
    assert 3 < still.count < 20 and len(model.speeds(time)) == still.count
    assert_close(still.draw(camera, 0, BACKGROUND).planes, expected.planes, rtol=0, atol=1e-3)
