"""How much memory there is, on whichever device."""

import psutil
import torch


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
