"""A view's photo as it is trained on: 8-bit RGBA with straight alpha, masked, undistorted and reduced.

A pixel with no alpha is black if it is transparent, which says that nothing is there, and white if it is to be ignored,
which says nothing.
"""

from collections.abc import Iterator
from functools import lru_cache

import numpy as np
from PIL import Image

from ..formats.photos import Pixels, read_photo
from ..formats.videos import pixels_of, video_frames
from .lenses import IGNORED, undistort
from .masks import read_mask
from .scene import View


def decode(view: View, factor: int) -> Pixels | None:
    """None if the file is damaged."""
    return next(decode_each({0: view}, factor))[1]


def decode_each(views: dict[int, View], factor: int) -> Iterator[tuple[int, Pixels | None]]:
    """Of one image, or of frames of one video. None is for a file that is damaged or ends early."""
    wanted = {view.frame: index for index, view in views.items() if view.frame is not None}
    if not wanted:
        read = lru_cache(1)(read_photo)  # a panorama has six views
        for index, view in views.items():
            pixels = read(view.path, view.turned)
            yield index, None if pixels is None else develop(view, pixels.copy() if len(views) > 1 else pixels, factor)
        return
    first = next(iter(views.values()))
    for number, frame in video_frames(first.path, min(wanted)):
        if (key := wanted.pop(number, None)) is not None:
            yield key, develop(views[key], pixels_of(frame, first.size), factor)
        if not wanted:
            return
    yield from ((index, None) for index in wanted.values())


def develop(view: View, pixels: Pixels, factor: int) -> Pixels:
    words = pixels.view("<u4")[..., 0]
    if view.alpha_masks:
        ignored = pixels[..., 3] < 128
        pixels[..., 3] = 255
        words[ignored] = IGNORED
    else:
        words *= words >= 1 << 24
    if view.mask:
        words[read_mask(view.mask, view.path, pixels.shape[1::-1], view.turned)] = IGNORED
    if view.lens:
        # Resampling blurs, so it is done at no less than twice the final size.
        first = max((each for each in range(1, factor // 2 + 1) if factor % each == 0), default=1)
        pixels = undistort(reduce(pixels, first), view.lens, first)
        factor //= first
    return reduce(pixels, factor)


def reduce(pixels: Pixels, factor: int) -> Pixels:
    """Area averages, as `Camera.reduced` cuts them. Pillow weights colour by alpha, so hidden colour cannot bleed."""
    if factor == 1:
        return pixels
    height, width = (side - side % factor for side in pixels.shape[:2])
    if pixels.view("<u4").min() >= 255 << 24:  # opaque, and weighting takes most of the time
        image = Image.frombuffer("RGBX", pixels.shape[1::-1], pixels, "raw", "RGBX", 0, 1)
        return np.array(image.reduce(factor, (0, 0, width, height)))
    smaller = np.array(Image.fromarray(pixels).reduce(factor, (0, 0, width, height)))
    if (ignored := pixels.view("<u4")[:height, :width] == IGNORED).any():
        smaller.view("<u4")[ignored.reshape(-1, factor, width // factor, factor).any((1, 3))] = IGNORED
    return smaller
