"""Writing pictures: one PNG, numbered PNGs, or a video. A sequence is a `with` block that gives its `add`."""

import os
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager
from fractions import Fraction
from io import BytesIO
from itertools import count
from pathlib import Path

import numpy as np
from PIL import Image

from ..errors import UserError
from .atomic import replacing
from .photos import Pixels

Add = Callable[[Pixels], None]
VIDEOS = {".mp4": "mp4", ".mov": "mov", ".mkv": "matroska"}
NOT_FOLDERS = (".avi", ".gif", ".webm", ".png", ".jpg", ".jpeg")


def write_png(path: Path, pixels: Pixels, alpha: bool = False) -> None:
    """With `alpha`, the colours must have been multiplied by it, as they are when drawn over black."""
    image = Image.frombytes("RGBa" if alpha else "RGBX", pixels.shape[1::-1], pixels.tobytes())
    with replacing(path) as file:
        image.convert("RGBA" if alpha else "RGB").save(file, "png", compress_level=2)


def write_floats(path: Path, values: np.ndarray) -> None:
    """[H, W] as a TIFF."""
    Image.fromarray(values.astype(np.float32)).save(packed := BytesIO(), "tiff", compression="tiff_adobe_deflate")
    with replacing(path) as file:
        file.write(packed.getbuffer())


def sequence(out: Path, fps: float) -> AbstractContextManager[Add]:
    if out.suffix.lower() in NOT_FOLDERS:
        raise UserError(f"{out} is neither a folder nor a video ending in {', '.join(VIDEOS)}.")
    return _video(out, fps) if out.suffix.lower() in VIDEOS else _folder(out)


@contextmanager
def _folder(folder: Path) -> Iterator[Add]:
    """00000.png, 00001.png… written on other threads, since compressing a picture takes longer than drawing it."""
    threads = os.cpu_count() or 1
    numbers = count()
    writing: deque[Future[None]] = deque()
    with ThreadPoolExecutor(threads) as pool:

        def add(pixels: Pixels) -> None:
            writing.append(pool.submit(write_png, folder / f"{next(numbers):05}.png", pixels))
            if len(writing) > threads:
                writing.popleft().result()

        yield add
        for each in writing:
            each.result()


@contextmanager
def _video(file: Path, fps: float) -> Iterator[Add]:
    """H.264 as every player takes it: BT.709, and 4:2:0, for which an odd side repeats its last pixel."""
    import av  # noqa: PLC0415 - large, and needed only here

    with replacing(file) as opened, av.open(opened, "w", VIDEOS[file.suffix.lower()]) as container:
        stream = container.add_stream("h264", Fraction(fps).limit_denominator(1001), {"crf": "17", "preset": "veryfast"})
        codec = stream.cctx
        codec.pix_fmt = "yuv420p"
        codec.colorspace = 1
        codec.color_primaries = 1
        codec.color_trc = 1

        def add(pixels: Pixels) -> None:
            pixels = np.pad(pixels, ((0, len(pixels) % 2), (0, pixels.shape[1] % 2), (0, 0)), "edge")
            if not codec.is_open:
                codec.height, codec.width, _ = pixels.shape
            frame = av.VideoFrame.from_ndarray(pixels, "rgba").reformat(format="yuv420p", dst_colorspace="ITU709")
            container.mux(stream.encode(frame))

        yield add
        container.mux(stream.encode())
