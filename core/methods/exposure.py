"""A gain on red, green and blue for each photo, or each camera of a video, which takes out drifting exposure."""

import torch
from torch import Tensor

from ..scenes.frames import Frames
from ..schedule import Clock

RATE = 0.2  # of the gap in mean colour between picture and photo that one step closes
LIMIT = 1.0  # on a log gain
DOUBT = 10.0  # added to both sums of colour, so that a few pixels move a gain little
FROM = 0.02  # fraction of the run; before it the picture says nothing of the photo


class Exposure:
    """Gains go by a view's place in `Frames.videos`. Their mean is kept at 1, which is what gets rendered."""

    def __init__(self, state: dict[str, Tensor], device: torch.device) -> None:
        self._log_gains = state.get("exposure.log_gains", torch.zeros(0, 3)).to(device)

    def state(self) -> dict[str, Tensor]:
        return {"exposure.log_gains": self._log_gains.clone()}

    def gains(self, frames: Frames, setting: str) -> Tensor | None:
        """[videos, 3] what the photos are to be multiplied by, if anything."""
        if setting == "off" or (setting == "auto" and (frames.has_transparency or not frames.from_fixed_cameras)):
            return None
        if len(self._log_gains) != len(frames.videos):
            self._log_gains = self._log_gains.new_zeros(len(frames.videos), 3)
        return (self._log_gains - self._log_gains.mean(0)).exp()

    def learn(self, clock: Clock, gains: Tensor, videos: Tensor, drawn: Tensor, pixels: Tensor) -> None:
        """From colours [N, 3] drawn for pixels [N, 4] of these videos [N]."""
        if clock.progress > FROM:
            usable = (pixels[:, 3:] == 255) & (pixels[:, :3] < 250)  # a clipped value says nothing of its gain
            ours, theirs = (
                torch.zeros_like(gains).index_add_(0, videos, each * usable) for each in (drawn, pixels[:, :3] / 255)
            )
            self._log_gains.add_(((ours + DOUBT) / (theirs * gains + DOUBT)).log(), alpha=RATE).clamp_(-LIMIT, LIMIT)
