"""Drawing over a frame with OpenGL. One thread creates, uses and releases an `Overlays`."""

import sys
from pathlib import Path
from typing import Any

import moderngl
import numpy as np

from hexsplat.core.camera import Camera
from hexsplat.core.formats.photos import Pixels
from hexsplat.core.training.messages import Frame, Mask

from .guides import trail_lines

SHADERS = Path(__file__).parents[1] / "shaders"
REFERENCE_HEIGHT = 800  # of the picture in which widths of lines are in pixels


def exposed_faces(cells: np.ndarray) -> np.ndarray:
    """[N, 5] the faces between an occupied cell and an empty one: the cell, the axis, and 0 or 1 for the side."""
    padded = np.pad(cells, 1)
    faces = []
    for axis in range(3):
        for side in range(2):
            found = np.argwhere(cells & ~np.roll(padded, 1 - 2 * side, axis)[1:-1, 1:-1, 1:-1])
            faces.append(np.column_stack([found, np.broadcast_to((axis, side), (len(found), 2))]))
    return np.concatenate(faces).astype(np.float32, order="C")


class Overlays:
    def __init__(self) -> None:
        try:
            self._gl = moderngl.create_context(330, standalone=True)
        except Exception:  # the only type that moderngl raises
            if sys.platform != "linux":
                raise
            self._gl = moderngl.create_context(330, standalone=True, backend="egl")
        self._gl.gc_mode = "context_gc"
        self._gl.enable(moderngl.BLEND)
        self._gl.blend_func = (moderngl.SRC_ALPHA, moderngl.ONE_MINUS_SRC_ALPHA, moderngl.ONE, moderngl.ONE_MINUS_SRC_ALPHA)
        self._mask_program = self._program("mask")
        self._line_program = self._program("line")
        self._mask: Mask | None = None
        self._size = (0, 0)

    def _program(self, name: str) -> Any:
        shared = (SHADERS / "shared.glsl").read_text()
        return self._gl.program(*(shared + (SHADERS / f"{name}.{stage}").read_text() for stage in ("vert", "frag")))

    def draw(self, frame: Frame) -> Pixels:
        """The frame, which must have its depth, with the overlays on it."""
        assert frame.depth is not None
        height, width, _ = frame.pixels.shape
        if self._size != (width, height):
            self._size = (width, height)
            self._colour = self._gl.texture(self._size, 4)
            self._scene = self._gl.texture(self._size, 2, dtype="f4")
            self._target = self._gl.framebuffer([self._colour])
        self._colour.write(frame.pixels)
        self._scene.write(frame.depth)
        self._scene.use()
        self._target.use()
        if frame.mask and frame.mask.cells.any():
            self._draw_mask(frame, frame.mask)
        for lines in (frame.request.guides, None if frame.trails is None else trail_lines(frame.trails, frame.request.time)):
            if lines is not None and len(lines):
                self._draw_lines(frame, lines)
        pixels = np.empty_like(frame.pixels)
        self._target.read_into(pixels, components=4)
        self._gl.gc()
        return pixels

    def _draw_mask(self, frame: Frame, mask: Mask) -> None:
        program = self._aimed(self._mask_program, frame.request.camera)
        if mask is not self._mask:
            self._mask = mask
            faces = exposed_faces(mask.cells)
            self._faces = self._gl.vertex_array(program, [(self._gl.buffer(faces), "3f 1f 1f/i", "cell", "axis", "side")])
            self._faces.instances = len(faces)
            program["low"] = mask.extent.low
            program["cell_size"] = tuple(np.subtract(mask.extent.high, mask.extent.low) / mask.cells.shape)
        self._faces.render(moderngl.TRIANGLE_STRIP, vertices=4)

    def _draw_lines(self, frame: Frame, lines: np.ndarray) -> None:
        program = self._aimed(self._line_program, frame.request.camera)
        program["size"] = self._size
        program["thickness"] = max(self._size[1] / REFERENCE_HEIGHT, 0.5)
        content = [(self._gl.buffer(lines), "3f 3f 4f 1f/i", "start", "end", "tint", "width")]
        self._gl.vertex_array(program, content).render(moderngl.TRIANGLE_STRIP, vertices=4, instances=len(lines))

    @staticmethod
    def _aimed(program: Any, camera: Camera) -> Any:
        program["camera_from_world"] = tuple(camera.axes.T.ravel())
        program["eye"] = tuple(camera.eye)
        program["lens"] = tuple(np.divide((camera.fx, camera.fy, camera.cx, camera.cy), (camera.width, camera.height) * 2))
        return program

    def release(self) -> None:
        self._gl.release()
