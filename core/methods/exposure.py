"""A gain on red, green and blue for each photo, or each camera of a video, which takes out drifting exposure."""

import torch
from torch import Tensor

from ..scenes.frames import Frames

RATE = 0.2  # of the gap in mean colour between picture and photo that one visit closes
LIMIT = 1.0  # on a log gain
EVERY = 8  # pixels along each side that are looked at


class Exposure:
    def __init__(self, state: dict[str, Tensor], device: torch.device) -> None:
        self.log_gains = state.get("exposure.log_gains", torch.zeros(0, 3)).to(device)

    def gains(self, frames: Frames, index: int) -> Tensor:
        """[3] what this view's photo is to be multiplied by. Their mean is kept at 1, which is what gets rendered."""
        if len(self.log_gains) != len(frames.videos):
            self.log_gains = self.log_gains.new_zeros(len(frames.videos), 3)
        return (self.log_gains[frames.video_of[index]] - self.log_gains.mean(0)).exp()

    def learn(self, frames: Frames, index: int, image: Tensor, photo: Tensor, gains: Tensor) -> None:
        pixels, own = photo[::EVERY, ::EVERY].flatten(0, 1).float(), self.log_gains[frames.video_of[index]]
        usable = ((pixels[:, 3] == 255) & (pixels[:, :3].amax(1) < 250)).float()  # a clipped pixel says nothing of its gain
        drawn, wanted = image[:3, ::EVERY, ::EVERY].flatten(1) @ usable, usable @ pixels[:, :3] * gains / 255
        own.add_(((drawn + 1) / (wanted + 1)).log(), alpha=RATE).clamp_(-LIMIT, LIMIT)
