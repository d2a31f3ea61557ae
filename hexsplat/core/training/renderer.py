"""Turning a request into a frame."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from ..camera import Array, Camera
from ..extent import triple
from ..hexplane.emptiness import occupied_cells
from ..kernels import Kernels
from ..memory import download
from ..methods import Model
from ..methods.deformed import Deformed
from ..methods.living import Living
from ..methods.radiance import Radiance
from ..methods.replay import Replay
from ..scenes.frames import Frames, heeded
from ..scenes.scene import View
from ..splats import looks
from ..splats.picture import Colour, Picture, pixels_of
from ..splats.rasterizer import draw_table, view_of
from ..splats.splats import Splats
from .messages import Anatomy, Frame, Mask, Request
from .scores import over_background, psnr

BAND = 16_384  # pixels that a model drawn by rays does between two looks at other work
TYPICAL_SPEED = 0.15  # scene scales in the whole of its time
TRAILS, TRAIL_TIMES = 400, 48


class Renderer:
    """Draws one model. What it derives from the model is kept until `forget`."""

    def __init__(self, kernels: Kernels, model: Model, background: Colour, downscale: int = 1) -> None:
        self._kernels = kernels
        self.model = model
        self.background = background
        self._downscale = downscale
        self.beside: Renderer | None = None
        self._photo: tuple[View, Tensor] | None = None

    @property
    def moving(self) -> Deformed | Living | None:
        """The model, if its Gaussians can be followed through time."""
        model = self.model.at(0) if isinstance(self.model, Replay) and self.model.motion else self.model
        return model if isinstance(model, Deformed | Living) else None

    def forget(self) -> None:
        for name in ("mask", "trails"):
            vars(self).pop(name, None)

    @cached_property
    def mask(self) -> Mask:
        return Mask(occupied_cells(self.model.extent, self.model.clouds()), self.model.extent)

    @cached_property
    def trails(self) -> Array | None:
        """[times, N, 3] where some of the Gaussians that move most go."""
        return moving.trails(TRAILS, TRAIL_TIMES) if (moving := self.moving) else None

    def anatomy(self) -> Anatomy:
        return Anatomy(
            self.model.pictures(), self.model.field.voxel.occupied if isinstance(self.model, Radiance) else self.mask.cells
        )

    def picture(self, request: Request, camera: Camera, draft: bool = False) -> Picture:
        """Its memory is reused by the next picture or step."""
        if not self.beside or not (edge := round((request.wipe or 0) * camera.width)):
            return self._picture(request, camera, draft)
        offset = np.subtract(self.model.extent.origin, self.beside.model.extent.origin)
        crop = request.crop and replace(request.crop, centre=triple(offset + request.crop.centre))
        theirs = replace(request, crop=crop, background=request.background or self.background)
        sides = [self.beside._picture(theirs, camera.moved(offset).cut(0, 0, edge, camera.height), draft)]
        if edge < camera.width:
            sides.append(self._picture(request, camera.cut(edge, 0, camera.width - edge, camera.height), draft))
        return Picture(*(torch.cat(parts, -1) for parts in zip(*(vars(side).values() for side in sides), strict=True)))

    @property
    def by_rays(self) -> bool:
        return self.model.by_rays or bool(self.beside and self.beside.by_rays)

    def _picture(self, request: Request, camera: Camera, draft: bool) -> Picture:
        model = self.model
        time = request.time
        look = request.look
        background = (0.0, 0.0, 0.0) if request.transparent else request.background or self.background
        if look not in ("centres", "ellipsoids", "speed") or model.by_rays:
            with self._tinting(request):
                return model.draw(camera, time, background, request.crop, draft)
        splats = model.contents(time)
        assert isinstance(splats, Splats)
        if look == "speed":
            speeds = self.moving.speeds(time) if self.moving else torch.zeros_like(splats.logits)
            splats = looks.by_speed(splats, speeds, TYPICAL_SPEED * model.extent.scale)
        else:
            splats = looks.centres(splats, camera) if look == "centres" else looks.ellipsoids(splats)
        antialiasing = model.antialiasing if look == "speed" else None
        view = view_of(
            camera, background, model.extent.near(camera), antialiasing, request.crop, looks.HARDNESS.get(look, 0)
        )
        return draw_table(self._kernels, splats.table(), camera, view)

    @contextmanager
    def _tinting(self, request: Request) -> Iterator[None]:
        model = self.model.at(request.time) if isinstance(self.model, Replay) else self.model
        gaussians = getattr(model, "gaussians", None)
        if gaussians:
            gaussians.tinted = request.selection
        try:
            yield
        finally:
            if gaussians:
                gaussians.tinted = False

    def bands(self, request: Request, camera: Camera, rough: Picture | None = None, pixels: int = BAND) -> Iterator[Picture]:
        """The picture as it is filled in, over an enlarged `rough` one. The last is whole."""
        if not self.by_rays:
            yield self.picture(request, camera)
            return
        under = rough.planes if rough else torch.zeros(5, 1, 1, device=self._kernels.device)
        canvas = torch.nn.functional.interpolate(under[None], (camera.height, camera.width), mode="bilinear")[0]
        rows = max(pixels // camera.width, 1)
        for top in range(0, camera.height, rows):
            canvas[:, top : top + rows] = self.picture(
                request, camera.cut(0, top, camera.width, min(rows, camera.height - top))
            ).planes
            yield Picture.of(canvas)

    def frame(self, request: Request, picture: Picture) -> Frame:
        shown, alpha = picture.colour, picture.alpha
        if request.look == "alpha":
            shown = alpha.expand(3, -1, -1)
        elif request.look == "depth":
            sample = picture.depth[::4, ::4][alpha[::4, ::4] > 0.5].clamp_min(1e-20).log()
            near, far = sample.quantile(sample.new_tensor([0.01, 0.99])).tolist() if len(sample) else (0, 1)
            colours = looks.ramp((far - picture.depth.log()) / max(far - near, 1e-6)).permute(2, 0, 1)
            behind = alpha.new_tensor(self.background)[:, None, None] * (not request.transparent)
            shown = behind.lerp(colours, alpha)
        pixels = pixels_of(shown)
        if request.transparent:
            pixels[..., 3] = download((255 * alpha).round().byte())
        overlaid = request.guides is not None or request.mask or request.trails
        frame = Frame(
            request,
            pixels,
            download(torch.stack([picture.depth, alpha], -1)) if overlaid else None,
            self.mask if request.mask else None,
            self.trails if request.trails else None,
        )
        whole = alpha.shape == (request.camera.height, request.camera.width)
        return self._compared(frame, picture, request.photo) if request.photo and whole else frame

    def _compared(self, frame: Frame, picture: Picture, view: View) -> Frame:
        if not self._photo or self._photo[0] is not view:
            frames = Frames([view], self._downscale, self._kernels.device)
            self._photo = view, frames.shot(frames.readable()[0])[1]
        photo = over_background(self._photo[1], self.background)
        counted = heeded(self._photo[1])
        photo = torch.where(counted, photo, picture.colour.clamp(max=1))
        error = (picture.colour.clamp(max=1) - photo).square().sum().item() / max(3 * counted.sum().item(), 1)
        return replace(frame, photo=pixels_of(photo), psnr=psnr(error) if counted.any() else None)

    def surface(self, request: Request, x: float, y: float) -> Array | None:
        """The point of the scene that is drawn at a pixel."""
        picture = self._picture(request, request.camera.cut(int(x), int(y), 1, 1), False)
        return request.camera.unproject(x, y, picture.depth.item()) if picture.alpha.item() > 0.3 else None
