"""Which device to use, what to call it, and what to tell someone whose card cannot be used."""

import os
import shutil
import sys
from importlib.util import find_spec

import torch

from ..errors import UserError

OLDEST = (7, 5)  # compute capability, of GeForce 16 and 20 and the T4


def choose_device(name: str) -> torch.device:
    if name == "cpu":
        return torch.device("cpu")
    if (cause := obstacle()) or not torch.cuda.is_available():
        if name == "auto":
            return torch.device("cpu")
        raise UserError(f"--device cuda cannot be used, because {cause or 'no NVIDIA GPU was found; use --device cpu'}.")
    if not find_spec("triton"):
        package = "triton-windows" if sys.platform == "win32" else "triton"
        raise UserError(f"The GPU needs Triton: run 'pip install {package}', or use --device cpu.")
    if sys.platform == "linux" and not any(map(shutil.which, (os.environ.get("CC", "gcc"), "clang"))):
        raise UserError("Triton needs a C compiler: install gcc and python3-dev, or use --device cpu.")
    return torch.device("cuda")


def obstacle() -> str:
    """Why this machine's NVIDIA card cannot be used, and what to do. Empty if it can, or if there is none."""
    if torch.cuda.is_available():
        if torch.version.hip or torch.cuda.get_device_capability() >= OLDEST:
            return ""
        return f"the {torch.cuda.get_device_name()} is too old for Triton; use --device cpu, or a GeForce 16 or newer"
    if not shutil.which("nvidia-smi") or "CUDA_VISIBLE_DEVICES" in os.environ:  # the driver installs that program
        return ""
    if not torch.version.cuda:
        return (
            "this PyTorch was built without CUDA; run 'uv pip install --reinstall-package torch --torch-backend auto torch'"
        )
    return f"PyTorch cannot reach the NVIDIA card; check that nvidia-smi lists it, with CUDA {torch.version.cuda} or newer"


def name_of(device: torch.device) -> str:
    return torch.cuda.get_device_name(device) if device.type == "cuda" else "CPU"
