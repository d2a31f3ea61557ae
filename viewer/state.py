"""What the panels read and change."""

from dataclasses import dataclass, field

from core.training.engine import Engine
from core.training.messages import Request, Status

from .compositor import Compositor
from .navigation import Orbit
from .playhead import Playhead


@dataclass
class State:
    engine: Engine
    compositor: Compositor
    status: Status = field(default_factory=Status)  # the engine's, as of this tick
    orbit: Orbit | None = None  # None until something is open
    playhead: Playhead = field(default_factory=Playhead)
    size: tuple[int, int] = (1, 1)  # of the viewport
    show_mask: bool = False

    def request(self) -> Request | None:
        """The picture that the viewport should show."""
        if not self.orbit:
            return None
        return Request(
            self.orbit.camera(*self.size), self.playhead.time, self.playhead.playing, self.show_mask, self.show_mask
        )

    def frame_scene(self) -> None:
        if self.status.extent:
            self.orbit = Orbit.of(self.status.extent)
