"""How much memory there is, on whichever device, and getting arrays into it."""

from collections.abc import Sequence
from math import prod

import numpy as np
import psutil
import torch
from torch import Tensor

CACHE_LINE = 64  # bytes; a vector that lies across two costs double


def free_bytes(device: torch.device) -> int:
    if device.type == "cuda":
        return torch.cuda.mem_get_info()[0] + torch.cuda.memory_reserved() - torch.cuda.memory_allocated()
    return int(psutil.virtual_memory().available)


def megabytes_used(device: torch.device) -> float:
    """On the GPU, or by the whole process."""
    return float(torch.cuda.memory_allocated() if device.type == "cuda" else psutil.Process().memory_info().rss) / 1e6


def is_out_of_memory(error: Exception) -> bool:
    """PyTorch's CPU allocator has no exception type of its own."""
    return isinstance(error, MemoryError | torch.OutOfMemoryError) or "DefaultCPUAllocator" in str(error)


def zeros(shape: Sequence[int], device: torch.device, dtype: torch.dtype = torch.float32) -> Tensor:
    """For large arrays. On a CPU, NumPy's take no memory until they are written, and then take it in huge pages."""
    if device.type != "cpu":
        return torch.zeros(shape, dtype=dtype, device=device)
    size = prod(shape) * dtype.itemsize
    raw = np.zeros(size + CACHE_LINE, np.uint8)
    return torch.from_numpy(raw[-raw.ctypes.data % CACHE_LINE :][:size]).view(dtype).view(tuple(shape))


def pinned(array: np.ndarray, device: torch.device) -> Tensor:
    """In host memory that the device can read while the host goes on."""
    tensor = torch.from_numpy(array)
    return tensor.pin_memory() if device.type == "cuda" else tensor


def upload(array: np.ndarray, device: torch.device) -> Tensor:
    """Without waiting for the device. On a CPU it is the array's own memory."""
    return pinned(array, device).to(device, non_blocking=True)


def download(tensor: Tensor) -> np.ndarray:
    """From a GPU through pinned memory, which is several times as fast. On a CPU it is the tensor's own memory."""
    arriving = tensor.to("cpu", non_blocking=True)
    if tensor.is_cuda:
        torch.cuda.current_stream().synchronize()
    return arriving.numpy()
