"""A stand-in for a CUDA graph where there is no GPU, with the same rules.

Recording notes every PyTorch operation and kernel launch with the tensors and numbers it was given, and leaves no
effect. Replaying runs that list and none of the Python that made it. Waiting for the device is an error while recording.
"""

from contextlib import ExitStack, contextmanager
from unittest.mock import patch

import torch
from torch.utils._python_dispatch import TorchDispatchMode, _disable_current_modes
from torch.utils._pytree import tree_leaves

from hexsplat.core.kernels import steps

WAITS = ("_local_scalar_dense", "nonzero", "masked_select", "unique", "repeat_interleave")


class Tape(TorchDispatchMode):
    def __init__(self, work, other=None):
        super().__init__()
        self._calls, self._before = [], {}
        with ExitStack() as stack:
            for name in ("Tensor.numpy", "Tensor.tolist", "from_numpy"):
                stack.enter_context(patch(f"torch.{name}", side_effect=AssertionError(f"{name} passes through the host")))
            for module in ("layers", "loss", "neighbours", "programs", "raster"):
                stack.enter_context(patch(f"hexsplat.core.kernels.cuda.{module}.launch", self._launch))
            with self:
                self._results = work()
        for storage, contents in self._before.values():
            storage.copy_(contents)

    def _remember(self, arguments):
        for tensor in tree_leaves(arguments):
            if isinstance(tensor, torch.Tensor) and (storage := tensor.untyped_storage()).data_ptr() not in self._before:
                self._before[storage.data_ptr()] = storage, storage.clone()

    def _launch(self, *arguments, **options):
        from hexsplat.core.kernels.cuda.primitives import launch

        with _disable_current_modes():
            self._remember(arguments)
        self._calls.append((launch, arguments, options, None))

    def __torch_dispatch__(self, function, types, arguments=(), options=None):
        name = function.__name__
        assert not name.startswith(WAITS), f"{name} waits for the device"
        assert not name.startswith("lift_fresh") or not arguments[0].dim(), "a tensor is made on the host"
        assert not name.startswith(("index.", "index_put")) or all(k is None or k.dtype != torch.bool for k in arguments[1])
        self._remember((arguments, options))
        made = function(*arguments, **options or {})
        if not function.is_view and "empty" not in name:
            self._calls.append((function, arguments, options or {}, None if function._schema.is_mutable else made))
        return made

    def replay(self):
        with torch.no_grad():
            for function, arguments, options, made in self._calls:
                results = function(*arguments, **options)
                if made is not None:
                    for old, new in zip(tree_leaves(made), tree_leaves(results), strict=True):
                        old.copy_(new)
        return self._results


@contextmanager
def graphs_or_tapes(device):
    with ExitStack() as stack:
        if device.type != "cuda":
            stack.enter_context(patch.object(steps, "Graph", Tape))
        yield
