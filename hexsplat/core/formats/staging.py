"""How a file is to be shown when it is opened. Each format keeps this as JSON, wherever it has a place for that."""

import json
from contextlib import suppress
from dataclasses import asdict, dataclass
from typing import Any, Self

import numpy as np

from ..extent import Extent, Triple, triple

KEY = "hexsplat"


@dataclass(frozen=True)
class Staging:
    extent: Extent  # with the first view and the way up
    background: Triple
    focal: float = 0.0  # as `Antialiasing` has it
    seconds: float = 0.0  # from time 0 to time 1
    instants: int = 1

    def fields(self) -> dict[str, Any]:
        return asdict(self)

    def text(self) -> str:
        return json.dumps(self.fields())

    @classmethod
    def of(cls, fields: Any) -> Self | None:
        """From those fields or that text. None if they make no view: the splats are whole without it."""
        with suppress(KeyError, TypeError, ValueError, RecursionError, OverflowError):
            fields = json.loads(fields) if isinstance(fields, str | bytes) else fields
            given = fields["extent"]
            places = {name: triple(given[name]) for name in ("low", "high", "focus", "eye", "up", "origin")}
            extent = Extent(**places, fov=float(given["fov"]), closest=float(given["closest"]), scale=float(given["scale"]))
            staging = cls(
                extent,
                triple(fields["background"]),
                float(fields["focal"]),
                float(fields["seconds"]),
                int(fields["instants"]),
            )
            numbers = np.hstack([*asdict(extent).values(), staging.background, staging.focal, staging.seconds])
            positive = (extent.scale, extent.closest, np.pi - extent.fov, extent.fov, *np.subtract(extent.high, extent.low))
            sound = np.isfinite(numbers).all() and min(positive) > 0 and extent.eye != extent.focus
            sound &= (
                abs(np.linalg.norm(extent.up) - 1) < 1e-3 and 0 <= min(staging.background) <= max(staging.background) <= 1
            )
            if sound and min(staging.focal, staging.seconds) >= 0 and 1 <= staging.instants <= 200_000:
                return staging
        return None
