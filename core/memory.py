"""How much memory there is, on whichever device, and getting arrays into it."""

import numpy as np
import psutil
import torch
from torch import Tensor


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


def pinned(array: np.ndarray, device: torch.device) -> Tensor:
    """In host memory that the device can read while the host goes on."""
    tensor = torch.from_numpy(array)
    return tensor.pin_memory() if device.type == "cuda" else tensor


def upload(array: np.ndarray, device: torch.device) -> Tensor:
    """Without waiting for the device. On a CPU it is the array's own memory."""
    return pinned(array, device).to(device, non_blocking=True)
