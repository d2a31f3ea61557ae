"""A gain on red, green and blue for each photo, or each camera of a video, which takes out drifting exposure."""

import torch
from torch import Tensor

from ..kernels import Kernels
from ..scenes.frames import Frames
from ..schedule import Clock

RATE = 0.2  # of the gap in mean colour between picture and photo that one step closes
LIMIT = 1.0  # on a log gain
DOUBT = 10.0  # added to both sums of colour, so that a few pixels move a gain little
FROM = 0.02  # fraction of the run; before it the picture says nothing of the photo


class Exposure:
    """Gains go by a view's place in `Frames.videos`. Their mean is kept at 1, which is what gets rendered."""

    def __init__(self, state: dict[str, Tensor], kernels: Kernels) -> None:
        self._group = kernels.process_group
        self._log_gains = state.get("exposure.log_gains", torch.zeros(0, 3)).to(kernels.device)

    def state(self) -> dict[str, Tensor]:
        return {"exposure.log_gains": self._log_gains.clone()}

    def applies(self, frames: Frames, setting: str) -> bool:
        if setting == "off" or (setting == "auto" and (frames.has_transparency or not frames.from_fixed_cameras)):
            return False
        if len(self._log_gains) != len(frames.videos):
            self._log_gains = self._log_gains.new_zeros(len(frames.videos), 3)
        return True

    def gains(self) -> Tensor:
        """[videos, 3] what the photos are to be multiplied by."""
        return (self._log_gains - self._log_gains.mean(0)).exp()

    @staticmethod
    def rate(clock: Clock) -> float:
        return RATE * (clock.progress > FROM)

    def update(self, rate: Tensor, gains: Tensor, videos: Tensor, drawn: Tensor, pixels: Tensor) -> None:
        """From colours [N, 3] drawn for pixels [N, 4] of these videos [N]. A rate of NaN changes nothing."""
        usable = (pixels[:, 3:] == 255) & (pixels[:, :3] < 250)  # a clipped value says nothing of its gain
        sums = gains.new_zeros(2, *gains.shape).index_add_(1, videos, torch.stack([drawn, pixels[:, :3] / 255]) * usable)
        ours, theirs = self._group.mean(sums)
        change = rate * ((ours + DOUBT) / (theirs * gains + DOUBT)).log()
        self._log_gains.add_(change.nan_to_num_(0, 0, 0)).clamp_(-LIMIT, LIMIT)
