"""Scenes, kernels, methods and training. Knows nothing of windows."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .camera import Camera
    from .splats.autograd import rasterize
    from .splats.picture import Picture
    from .splats.splats import Splats

__all__ = ["Camera", "Picture", "Splats", "rasterize"]
_MODULES = {"Camera": ".camera", "Picture": ".splats.picture", "Splats": ".splats.splats", "rasterize": ".splats.autograd"}


def __getattr__(name: str) -> Any:
    """On first use, since mistakes are told, and the window opens, before PyTorch has loaded."""
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_MODULES[name], __name__), name)
