"""Writing PNG files."""

import os
from collections import deque
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import Self

from PIL import Image

from ..scenes.images import Pixels
from .atomic import replacing


def write_png(path: Path, pixels: Pixels, alpha: bool = False) -> None:
    with replacing(path) as file:
        Image.fromarray(pixels).convert("RGBA" if alpha else "RGB").save(file, "png", compress_level=2)


class PictureFolder:
    """Writes 00000.png, 00001.png… on other threads, since compressing a picture takes longer than drawing it."""

    def __init__(self, folder: Path) -> None:
        self._folder, self._count = folder, 0
        self._threads = os.cpu_count() or 1
        self._pool = ThreadPoolExecutor(self._threads)
        self._writing: deque[Future[None]] = deque()

    def add(self, pixels: Pixels) -> None:
        self._writing.append(self._pool.submit(write_png, self._folder / f"{self._count:05}.png", pixels))
        self._count += 1
        if len(self._writing) > self._threads:
            self._writing.popleft().result()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._pool.shutdown()
        for writing in self._writing:
            writing.result()
