import json
import os
import warnings
from functools import partial
from unittest.mock import patch

import numpy as np
import pytest
import torch
from PIL import Image
from safetensors.torch import save_file

from hexsplat.core.errors import UserError
from hexsplat.core.scenes.moving import median_picture
from hexsplat.core.training import lpips as ours
from hexsplat.core.training.messages import Request
from hexsplat.core.training.session import Session
from tests.samples import STORED, odd_camera


@pytest.fixture(scope="module")
def package(tmp_path_factory):
    """The lpips package's own network on a random VGG, and a folder with that VGG as the hub has it."""
    lpips = pytest.importorskip("lpips") if not os.environ.get("CI") else __import__("lpips")
    torch.manual_seed(0)
    with patch("torch.load", partial(torch.load, weights_only=False)), warnings.catch_warnings(action="ignore"):
        network = lpips.LPIPS(net="vgg", pnet_rand=True, verbose=False).eval()
    folder = tmp_path_factory.mktemp("vgg")
    save_file(
        {f"features.{name.partition('.')[2]}": each for name, each in network.net.state_dict().items()}, folder / ours.FILE
    )
    return network, folder


def test_lpips_is_the_packages_when_that_is_fed_0_to_1(package):
    network, folder = package
    one, other = torch.rand(2, 3, 37, 50)
    assert ours.Lpips(folder)(one, other) == pytest.approx(network(one[None], other[None], normalize=False).item(), rel=1e-4)


def test_with_no_network_one_sentence_says_what_to_get(monkeypatch):
    def unreachable(*arguments):
        raise ConnectionError

    monkeypatch.setattr("huggingface_hub.try_to_load_from_cache", lambda *arguments: None)
    monkeypatch.setattr("huggingface_hub.hf_hub_download", unreachable)
    with pytest.raises(UserError, match=r"get model\.safetensors from .*vgg16\.tv_in1k and name its folder with --vgg"):
        ours.backbone_file(None)


def test_several_runs_make_one_table_of_scores_and_of_the_settings_that_differ(run, moving_run, package):
    run("train", moving_run, "--out", "other", "--ssim-weight", "0.5", "--steps", "601")
    results = json.loads(run("eval", moving_run, "other", "--json", "--per-view", "--vgg", package[1]))
    assert [each["settings"] for each in results] == [
        {"steps": 600, "ssim_weight": 0.25},
        {"steps": 601, "ssim_weight": 0.5},
    ]
    assert results[0]["lpips"] == pytest.approx(np.mean([view["lpips"] for view in results[0]["per_view"]]))
    assert results[1]["per_view"][3].keys() == {"name", "time", "psnr", "ssim", "lpips"}
    header, _, second = (line.split() for line in run("eval", moving_run, "other").splitlines())
    assert dict(zip(header, second, strict=True)).items() >= {"run": "other", "--ssim-weight": "0.5"}.items()


def test_depths_are_rendered_exactly_and_alpha_as_grey(run, moving_run):
    for look in ("depth", "alpha"):
        run("render", moving_run, "--show", look, "--out", look)
    session = Session.of_saved(moving_run)
    view = session.cameras.test[2]
    picture = session.model.draw(view.camera.reduced(5), view.time, (1, 1, 1))
    np.testing.assert_array_equal(Image.open("depth/00002.tiff"), picture.depth)
    assert np.abs(np.asarray(Image.open("alpha/00002.png"))[..., 0] / 255 - picture.alpha.numpy()).max() < 0.003
    assert np.median(picture.depth[picture.alpha > 0.9]) == pytest.approx(np.linalg.norm(view.camera.eye), abs=0.5)
    assert "into a folder" in run("render", moving_run, "--show", "depth", "--out", "a.mp4", fails=True)


def test_a_second_run_is_drawn_left_of_the_wipe(moving_run):
    session, other, camera = Session.of_saved(moving_run), Session.of_saved(STORED / "hexsplat-2"), odd_camera(60, 40)
    alone = [each.renderer.picture(Request(camera, 0.3), camera).planes for each in (other, session)]
    session.beside = other
    both = session.renderer.picture(Request(camera, 0.3, wipe=0.25), camera).planes
    assert (both - torch.cat([alone[0][..., :15], alone[1][..., 15:]], 2))[:4].abs().mean() < 2e-3
    assert (both - alone[1])[:4, :, :15].abs().mean() > 5e-3


@pytest.mark.parametrize("count", [1, 2, 7, 300])
def test_the_median_picture_is_each_pixels_median(count):
    photos = np.random.default_rng(0).integers(256, size=(count, 5, 6, 4), dtype=np.uint8)
    photos[..., 3] = 255
    np.testing.assert_array_equal(median_picture(list(torch.from_numpy(photos))), np.median(photos[..., :3], 0))
