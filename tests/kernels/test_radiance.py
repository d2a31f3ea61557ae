import numpy as np
import pytest
import torch
from torch.testing import assert_close

from hexsplat.core.camera import Camera
from hexsplat.core.hexplane.field import Field
from hexsplat.core.hexplane.space import Space
from hexsplat.core.hexplane.trace import Trace, lens_of, rays_of, trace_picture
from hexsplat.core.hexplane.voxel import Voxel
from hexsplat.core.kernels.formulas.marching import PASSED, READ
from hexsplat.core.settings import Settings
from tests.fields import twin_of, unpacked
from tests.reference.radiance import samples_of
from tests.samples import EXTENT, assert_near, odd_camera

CAMERAS = [odd_camera(4, 4), Camera.looking_at((1.8, -1.8, 1.0), (0, 0, 0), (0, 0, 1), 0.7, 4, 4)]
SMALL = {
    "density_ranks": (5, 5, 5),
    "appearance_ranks": (7, 7, 7),
    "mlp_width": 8,
    "stride": 0.6,
    "time_variation": 2,
    "shade_above": 0.01,
}
CASES = [
    ("box", {"density_ranks": (24, 12, 3), "appearance_ranks": (6, 20, 16), "frequencies": 2, "time_order": 1}),
    ("ndc", {"activation": "relu", "shading": "harmonics", "across_pairs": "sum"}),
    ("spherical", {"within_pairs": "sum", "across_pairs": "multiply"}),
]
MORE_CASES = [
    (
        "box",
        {"within_pairs": within, "across_pairs": across, "density_ranks": (20, 20, 20), "appearance_ranks": (17, 17, 17)},
    )
    for within in ("multiply", "sum")
    for across in ("concatenate", "sum", "multiply")
]


def field_of(kernels, space="box", grid=(6, 5, 7, 3), occupied=None, **chosen):
    """Its density ranges from nothing to opaque."""
    random, settings = np.random.default_rng(0), Settings(**SMALL | chosen).in_space(True)
    voxel = Voxel(random.random((5, 6, 4)) < 0.7 if occupied is None else occupied, kernels.device)
    field = Field(kernels, settings, Space.choose(space, CAMERAS, EXTENT, False), list(grid), voxel, {})
    field.start(random)
    field.held["appearance"].values.mul_(1 if settings.across_pairs == "multiply" else 12)
    twin, points = twin_of(field).cpu(), torch.from_numpy(random.random((500, 4), np.float32))
    spread = (twin.features(twin.density, points) @ twin.basis).std().item()
    field.held["network"].values[: field._basis_size] *= (7 if settings.activation == "softplus" else 0.2) / spread
    return field


def some_rays(camera):
    rays = rays_of(torch.from_numpy(lens_of(camera, 0)), torch.arange(camera.width * camera.height), camera.width)
    rays[:, 6:] = torch.rand(len(rays), 2, generator=torch.Generator().manual_seed(0))
    return rays


def descend(field):
    field.adam_step({part: field.kernels.floats(terms) for part, terms in field.rates(0, 1.0).items()})


def flat(parts):
    return [each for part in parts for each in (part if isinstance(part, list) else [part])]


def assert_step_matches_twin(kernels, space, chosen, camera):
    field = field_of(kernels, space, density_variation=0.5, appearance_variation=0.1, **chosen)
    rays, twin = some_rays(camera), twin_of(field).cpu().double()
    backgrounds, gradients = torch.rand(len(rays), 7, generator=torch.Generator().manual_seed(1)).sub(0.3).split([3, 4], 1)
    expected = twin(field.space, torch.from_numpy(field.voxel.occupied), field.stride, rays.double(), backgrounds)
    ((expected[[0, 1, 2, 4]].T * gradients).sum() + twin.variation() + 3 * twin.spread(field.stride)).backward()
    assert 0.1 < expected[3].mean() < 0.99

    trace = Trace(field, rays.to(kernels.device), backgrounds.contiguous().to(kernels.device))
    assert_close(trace.planes.cpu().double(), expected, rtol=1e-3, atol=3e-4)
    trace.backward(gradients.contiguous().to(kernels.device), kernels.floats([3]))
    descend(field)
    wanted = [*twin.density, *twin.appearance, twin.basis, twin.projection, twin.offset, *twin.mlp]
    for first_moment, parameter in zip(flat(unpacked(field, "exp_avg")), wanted, strict=True):
        assert_near(first_moment / 0.1, parameter.grad, 2e-3)
    twin.optimizer().step()
    for value, parameter in zip(flat(unpacked(field)), wanted, strict=True):
        clear = parameter.grad.abs() > 1e-2 * parameter.grad.abs().max()  # Adam's first step is the gradient's sign
        assert_close(value.cpu()[clear].double(), parameter[clear], rtol=1e-5, atol=1e-4)


@pytest.mark.filterwarnings("ignore::RuntimeWarning")  # the interpreter's, on rays that have finished
@pytest.mark.parametrize(("space", "chosen"), CASES)
def test_a_whole_step_matches_the_twin(kernels, space, chosen):
    assert_step_matches_twin(kernels, space, chosen, CAMERAS[0])


@pytest.mark.parametrize(("space", "chosen"), CASES + MORE_CASES)
def test_every_fusion_matches_the_twin_on_many_rays(cpu, space, chosen):
    assert_step_matches_twin(cpu, space, chosen, odd_camera(16, 12))


def test_the_greatest_opacity_over_time_matches_the_twin(kernels):
    field, points = field_of(kernels), torch.rand(21, 3, generator=torch.Generator().manual_seed(0))
    sigmas = [twin_of(field).cpu().sigma(torch.nn.functional.pad(points, (0, 1), value=time)) for time in (0, 0.3, 1)]
    expected = 1 - (-75 * 0.5 / 6 * torch.stack(sigmas).amax(0)).exp()
    assert_close(field.opacity(points.to(kernels.device), [0, 0.3, 1]).cpu(), expected, rtol=2e-3, atol=3e-5)


def test_leaping_gaps_skips_no_occupied_sample_and_only_live_cells_get_a_gradient(cpu):
    occupied = np.random.default_rng(1).random((40, 33, 37)) < 0.002
    occupied[:15] = False
    field, rays = field_of(cpu, grid=(50, 41, 30, 3), occupied=occupied), some_rays(odd_camera(80, 60))
    trace = Trace(field, rays, torch.ones(len(rays), 3))
    points, _, exists = samples_of(field.space, rays.double(), field.stride)
    nearest = (points[exists].clamp(0, 1) * torch.tensor([39, 32, 36])).round().long()
    assert trace.totals[READ] == pytest.approx(occupied[*nearest.T].sum(), abs=3) and trace.totals[PASSED] == pytest.approx(
        exists.sum(), abs=3
    )
    trace.backward(torch.ones(len(rays), 4), torch.zeros(1))
    assert field._optimizers["density"].gradient.any()
    descend(field)
    assert not any(optimizer.gradient.any() for optimizer in field._optimizers.values())
    assert (field.held["density"].exp_avg_sq == 0).all(1).float().mean() > 0.2


@pytest.mark.parametrize("space", ["box", "ndc", "spherical"])
def test_the_way_back_to_the_world_undoes_the_squeeze(space):
    space, rays = Space.choose(space, CAMERAS, EXTENT, False), some_rays(CAMERAS[0]).double()
    points, depths, exists = samples_of(space, rays, 0.05)
    assert_close(space.to_world(points[exists]), (rays[:, None, :3] + depths[..., None] * rays[:, None, 3:6])[exists])


def test_aligned_growth_changes_no_density(cpu):
    field, points = field_of(cpu), torch.rand(64, 4, generator=torch.Generator().manual_seed(0))
    assert_close(twin_of(field.regridded([11, 9, 13, 5])).sigma(points), twin_of(field).sigma(points), rtol=1e-3, atol=1e-5)


def test_a_picture_larger_than_a_batch_equals_its_rays(cpu):
    field, camera = field_of(cpu), odd_camera(131, 77)
    rays = rays_of(torch.from_numpy(lens_of(camera, 0.4)), torch.arange(131 * 77 - 48, 131 * 77), 131)
    assert_close(
        torch.from_numpy(camera.project((rays[-1:, :3] + rays[-1:, 3:6]).numpy())[0]),
        torch.tensor([[130.5, 76.5]]).double(),
        rtol=0,
        atol=1e-3,
    )
    assert_close(
        trace_picture(field, camera, 0.4, (1, 1, 1)).flatten(1)[:, -48:], Trace(field, rays, torch.ones(48, 3)).planes
    )
