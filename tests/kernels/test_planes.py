import torch

from hexsplat.core.hexplane.decoder import Decoder
from hexsplat.core.hexplane.planes import HexPlane, PlaneOptimizer, Smoothness
from hexsplat.core.kernels import Parameters, adam_terms
from hexsplat.core.splats.splats import table_of
from tests.reference import planes as twin
from tests.samples import assert_near, random_deformations

LEVELS = [(8, 12, 4, 8), (3, 5, 4, 3)]


def normal(*shape):
    return torch.randn(*shape, generator=torch.Generator().manual_seed(sum(shape)))


def planes_with_cells(kernels):
    planes = HexPlane(kernels, [(pair, sizes) for sizes in LEVELS for pair in range(3)])
    cells = normal(planes.cell_count, 16).double().requires_grad_()
    return planes, cells.detach().float().to(kernels.device), cells, [plane.of(cells) for plane in planes.planes]


def test_reading_and_its_gradient_match_the_twin(kernels):
    planes, cells, twin_cells, twin_planes = planes_with_cells(kernels)
    points, d_out = 0.5 + 0.35 * normal(48, 4), normal(48, 96)
    points[0], points[1], points[2] = 0, 1, points[3]  # both corners, and two points that share their cells
    expected = twin.read(twin_planes, points.double())
    expected.backward(d_out.double())
    d_cells = torch.zeros_like(cells)
    planes.read_backward(cells, points.to(cells), d_out.to(cells), d_cells)
    assert_near(planes.read(cells, points.to(cells)), expected, 1e-5)
    assert_near(d_cells, twin_cells.grad, 1e-5)


def test_a_step_folds_in_the_gradient_of_the_smoothness_cost(kernels):
    planes, cells, twin_cells, twin_planes = planes_with_cells(kernels)
    twin.smoothness(twin_planes, 0.3, 0.7).backward()
    state = Parameters(cells)
    PlaneOptimizer(kernels, planes, state, Smoothness(0.3, 0.7, 2)).adam_step(kernels.floats([*adam_terms(0.1, 0), 1]))
    assert_near(state.exp_avg / 0.1, twin_cells.grad, 1e-5)


def test_mixing_and_its_gradient_match_the_twin(kernels):
    source, weights, d_out = normal(5, 16).double().requires_grad_(), normal(32, 3), normal(32, 16)
    indices = torch.randint(5, (32, 3), generator=torch.Generator().manual_seed(0), dtype=torch.int32)
    expected = (source[indices] * weights[..., None]).sum(1)
    expected.backward(d_out.double())
    indices, weights, d_out = (each.to(kernels.device) for each in (indices, weights, d_out))
    assert_near(kernels.mix(source.detach().to(d_out), indices, weights, torch.empty_like(d_out)), expected, 1e-5)
    assert_near(kernels.mix_backward(d_out, indices, weights, 5), source.grad, 1e-5)


def test_gathering_a_table_picks_its_rows_and_pads_with_zeros(kernels):
    rows, sources = normal(40, 7), torch.tensor([39, -1, 0, 17, 17, 3])
    table = kernels.gathered(table_of(rows).to(kernels.device), sources.to(kernels.device), 128)
    assert torch.equal(table.cpu(), table_of(rows[sources] * (sources >= 0)[:, None]))


def test_rigidity_matches_the_twin(kernels):
    pair = [random_deformations(128, seed).double().requires_grad_() for seed in (1, 2)]
    twin.rigidity(*pair, 0.4, 0.05).backward()
    ours = [deformations.detach().float().to(kernels.device) for deformations in pair]
    kernels.backend.each_lane("rigidity", 128, *ours, kernels.floats([0.4, 0.05]))
    for gradient, deformations in zip(ours, pair, strict=True):
        assert_near(gradient, deformations.grad, 1e-4)


def test_a_decoder_and_its_gradients_match_autograd(kernels):
    decoder, features, d_out = Decoder(kernels, "test", [32, 20, 48, 16]), normal(592, 32).requires_grad_(), normal(592, 16)
    flat, d_flat = torch.zeros(2, decoder.size, device=kernels.device)
    parameters = [
        each.copy_(normal(*each.shape)).cpu().clone().requires_grad_() for layer in decoder.layers(flat) for each in layer
    ]
    w1, b1, w2, b2, w3, b3 = parameters
    expected = ((features @ w1 + b1).relu() @ w2 + b2).relu() @ w3 + b3
    expected.backward(d_out)
    assert_near(decoder.forward(flat, features.detach().to(flat)), expected, 1e-5)
    assert_near(decoder.backward(d_out.to(flat), d_flat), features.grad, 1e-5)
    for ours, parameter in zip((each for layer in decoder.layers(d_flat) for each in layer), parameters, strict=True):
        assert_near(ours, parameter.grad, 1e-5)
        ours.zero_()
    assert not d_flat.any()  # the padding
