"""The state of the editing tools. Plain logic: no toolkit."""

from dataclasses import dataclass, field

from hexsplat.core.camera import Array
from hexsplat.core.crop import Crop
from hexsplat.core.editing.regions import Solid, Stroke

DRAWN = ("rectangle", "lasso", "brush")  # tools that take the left button
SOLIDS = ("box", "sphere")
TOOLS = ("orbit", *DRAWN, *SOLIDS)


@dataclass
class Selecting:
    tool: str = "orbit"
    mode: str = "new"
    radius: float = 20.0  # of the brush, in pixels
    box: Crop = field(default_factory=lambda: Crop((0, 0, 0), (1, 1, 1)))
    stroke: Stroke | None = None  # that is being drawn
    floor: list[Array] | None = None  # the points clicked so far, while the scene is being levelled by three

    @property
    def solid(self) -> Solid | None:
        return Solid(self.box, self.tool == "sphere") if self.tool in SOLIDS else None
