"""Showing pictures of changing size. Dear PyGui sends a texture whole on every frame and leaks one that is replaced, so
a texture grows in few, large steps and never shrinks, and a picture lies in its corner."""

import sys
from typing import Any

import dearpygui.dearpygui as dpg
import numpy as np
from numpy.typing import ArrayLike

from hexsplat.core.camera import LARGEST_SIDE
from hexsplat.core.formats.photos import Pixels

GROWTH = 1.25
LATE = sys.platform == "linux"  # new pixels reach the screen a frame after they are written
IN_FLIGHT = 3  # frames for which the driver may still read a replaced texture


class Texture:
    def __init__(self, tag: str) -> None:
        """Adds an image to the draw list that is being built."""
        self._tag = tag
        self._registry = dpg.add_texture_registry()
        self._retired: list[tuple[int, int | str, np.ndarray]] = []
        self._placing: dict[str, Any] = {}  # of the newest picture, until that has arrived
        self._allocate(1, 1)
        dpg.draw_image(self._texture, (0, 0), (0, 0), tag=tag)

    def _allocate(self, height: int, width: int) -> None:
        self._buffer = np.zeros((height, width, 4), np.float32)  # the texture reads it in place
        self._texture: int | str = dpg.add_raw_texture(width, height, self._buffer, parent=self._registry)

    def show(self, pixels: Pixels, corner: ArrayLike, size: ArrayLike) -> None:
        pixels = pixels[:: -(-max(pixels.shape) // LARGEST_SIDE), :: -(-max(pixels.shape) // LARGEST_SIDE)]
        height, width, _ = pixels.shape
        if height > self._buffer.shape[0] or width > self._buffer.shape[1]:
            self._retired.append((dpg.get_frame_count(), self._texture, self._buffer))
            needed = np.maximum(
                np.ceil(np.flip(np.asarray(size))), (height, width)
            )  # a coarse frame will be followed by a sharp one
            self._allocate(
                *np.maximum(needed, GROWTH * np.array(self._buffer.shape[:2])).clip(max=LARGEST_SIDE).astype(int).tolist()
            )
        np.multiply(pixels, np.float32(1 / 255), out=self._buffer[:height, :width])
        # Half a texel in, or an enlarged picture's edge would blend with what lies beyond it.
        inset = np.full(2, 0.0 if np.allclose(size, (width, height)) else 0.5)
        whole = self._buffer.shape[1::-1]
        places = {
            "pmin": corner,
            "pmax": np.add(corner, size),
            "uv_min": inset / whole,
            "uv_max": ((width, height) - inset) / whole,
        }
        self._placing = {"texture_tag": self._texture} | {key: np.asarray(at).tolist() for key, at in places.items()}
        if not LATE:
            self.catch_up()

    @property
    def settled(self) -> bool:
        return not self._placing

    def catch_up(self) -> None:
        """On every frame, before `show`. Placed any sooner, a picture would be cut from the pixels of the one before."""
        dpg.configure_item(self._tag, **self._placing)
        self._placing = {}
        while self._retired and dpg.get_frame_count() > self._retired[0][0] + IN_FLIGHT:
            dpg.delete_item(self._retired.pop(0)[1])
