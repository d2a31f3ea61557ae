"""LPIPS with VGG (Zhang et al. 2018), as Inria's code reports it: fed colours from 0 to 1, where it expects -1 to 1."""

import logging
from importlib.util import find_spec
from pathlib import Path
from pickletools import genops

import numpy as np
import torch
from safetensors import SafetensorError
from safetensors.torch import safe_open
from torch import Tensor
from torch.nn.functional import conv2d, max_pool2d

from ..errors import UserError

MODEL, FILE = "timm/vgg16.tv_in1k", "model.safetensors"
STAGES = ((0, 2), (5, 7), (10, 12, 14), (17, 19, 21), (24, 26, 28))  # its convolutions between poolings
SHIFT, SCALE = (-0.030, -0.088, -0.188), (0.458, 0.448, 0.450)
SMALLEST = 16  # pixels a side, for four poolings
INSTALL = "--lpips needs the optional packages: pip install 'hexsplat[lpips]'."


def backbone_file(folder: Path | None) -> Path:
    """In the user's folder, or else from the model hub, which keeps it."""
    if folder:
        if not (file := folder / FILE if folder.is_dir() else folder).is_file():
            raise UserError(f"{file} does not exist; it is {FILE} of https://huggingface.co/{MODEL}.")
        return file
    if not find_spec("huggingface_hub"):
        raise UserError(INSTALL)
    from huggingface_hub import hf_hub_download, try_to_load_from_cache  # noqa: PLC0415

    logging.getLogger("huggingface_hub").setLevel(logging.CRITICAL)
    try:
        kept = try_to_load_from_cache(MODEL, FILE)
        return Path(kept if isinstance(kept, str) else hf_hub_download(MODEL, FILE))
    except Exception:  # its own, and those of whichever HTTP library it uses
        raise UserError(
            f"VGG could not be downloaded; get {FILE} from https://huggingface.co/{MODEL} and name its folder with --vgg."
        ) from None


def _tensors_in(file: Path) -> list[Tensor]:
    """The flat tensors of a file of PyTorch's first format, in order. It can load that only by running its pickles.

    They are three of a header, the object, and the names of its storages; then each storage follows its length.
    """
    with file.open("rb") as opened:
        *_, used, stored = (
            [text for _, text, _ in genops(opened) if isinstance(text, str) and text.isdigit()] for _ in range(5)
        )
        storages = {name: np.fromfile(opened, "<f4", int(np.fromfile(opened, "<i8", 1)[0])) for name in stored}
    return [torch.from_numpy(storages[name]) for name in used]


class Lpips:
    def __init__(self, folder: Path | None = None) -> None:
        if not ((package := find_spec("lpips")) and package.origin):
            raise UserError(INSTALL)
        self._linear = _tensors_in(Path(package.origin).parent / "weights/v0.1/vgg.pth")
        file = backbone_file(folder)
        try:
            with safe_open(file, "pt") as opened:
                self._stages = [
                    [tuple(opened.get_tensor(f"features.{k}.{part}").float() for part in ("weight", "bias")) for k in stage]
                    for stage in STAGES
                ]
        except SafetensorError as error:
            raise UserError(f"{file} is not {FILE} of https://huggingface.co/{MODEL} ({error}).") from None

    @torch.no_grad()
    def __call__(self, one: Tensor, other: Tensor) -> float:
        """Of two pictures [3, H, W]."""
        if min(one.shape[1:]) < SMALLEST:
            raise UserError(f"LPIPS needs pictures of at least {SMALLEST} pixels a side.")
        x = (torch.stack([one, other]) - one.new_tensor(SHIFT)[:, None, None]) / one.new_tensor(SCALE)[:, None, None]
        x = x.contiguous(memory_format=torch.channels_last)
        distance = 0.0
        for number, (stage, linear) in enumerate(zip(self._stages, self._linear, strict=True)):
            x = max_pool2d(x, 2) if number else x
            for weight, bias in stage:
                x = conv2d(x, weight.to(x.device), bias.to(x.device), padding=1).relu_()
            unit = x / (x.norm(dim=1, keepdim=True) + 1e-10)
            distance += ((unit[0] - unit[1]).square_().mean((1, 2)) @ linear.to(x.device)).item()
        return distance
