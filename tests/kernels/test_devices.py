"""What is said of a card that cannot be used, and what the host does for one that can."""

import numpy as np
import pytest
import torch
from scipy.spatial import KDTree

from hexsplat.core.errors import UserError
from hexsplat.core.memory import download
from hexsplat.core.scenes.frames import reduced_on_device
from hexsplat.core.scenes.images import reduce
from hexsplat.core.training.plan import Source
from hexsplat.core.training.session import Session
from tests.samples import needs_gpu, odd_camera, random_splats, save_splats


@pytest.mark.parametrize(
    ("capability", "remedy"), [((6, 1), "GTX 1080 is too old"), (None, "built without CUDA; run 'uv pip")]
)
def test_a_card_that_cannot_be_used_gets_one_sentence_and_the_cpu(monkeypatch, tmp_path, capability, remedy):
    monkeypatch.setattr("torch.cuda.is_available", lambda: bool(capability))
    monkeypatch.setattr("torch.cuda.get_device_capability", lambda: capability)
    monkeypatch.setattr("torch.cuda.get_device_name", lambda: "GTX 1080")
    monkeypatch.setattr("torch.version.cuda", None)
    monkeypatch.setattr("shutil.which", lambda name: name)
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    file, told = save_splats(tmp_path / "a.ply", random_splats(5)), []
    assert Session(Source(file), tell=told.append).status().device == "CPU" and [remedy in each for each in told] == [True]
    with pytest.raises(UserError, match=remedy):
        Session(Source(file, device="cuda"))


def test_showing_splats_allocates_no_moments(tmp_path):
    for number in range(2):
        save_splats(tmp_path / f"{number}.ply", random_splats(300))
    model = Session.of_saved(tmp_path).model
    for time in (0, 1):
        model.draw(odd_camera(), time, (0, 0, 0))
        assert [name for name, each in vars(model._shown.table.parameters).items() if isinstance(each, torch.Tensor)] == [
            "values"
        ]


@pytest.mark.parametrize("factor", [2, 3])
def test_a_photo_is_reduced_on_the_device_as_on_the_host(kernels, factor):
    pixels = np.random.default_rng(0).integers(256, size=(20, 31, 4), dtype=np.uint8)
    pixels[..., 3] |= 128
    pixels[:6, :6], pixels[10, 10] = 0, (255, 255, 255, 0)
    ours = reduced_on_device(torch.from_numpy(pixels).to(kernels.device), factor)
    np.testing.assert_allclose(ours.cpu().numpy().astype(int), reduce(pixels, factor), atol=2)


def test_the_nearest_points_are_a_k_d_trees(kernels):
    points, among = (torch.randn(count, 3, generator=torch.Generator().manual_seed(count)) for count in (150, 40))
    distances, indices = kernels.backend.nearest(points.to(kernels.device), among.to(kernels.device), 5)
    expected = KDTree(among).query(points, 5)
    np.testing.assert_allclose(distances.cpu(), expected[0], rtol=1e-5)
    np.testing.assert_array_equal(indices.cpu(), expected[1])


@needs_gpu
def test_a_frame_arrives_in_pinned_memory():
    arrived = download(torch.arange(1 << 20, device="cuda"))
    assert torch.from_numpy(arrived).is_pinned() and arrived[-1] == len(arrived) - 1
