"""Answering view requests: a quick frame at once, a sharp one when the view is still, new ones as the model learns."""

from collections.abc import Callable, Iterator
from time import perf_counter

from ..splats.rasterizer import Picture
from .drawing import Easel
from .messages import Frame, Request
from .pacing import Pacer

COARSEST_SPLATS = 0.3  # scale; below it their cost is in projecting them, and fewer pixels gain nothing
FIRST_RAYS = 1 / 8  # scale of a radiance field's first frame, whose cost is not yet known
NEARLY = 0.7  # of an affordable scale, which changes a little with every frame
SHOW_EVERY = 0.2  # seconds between frames of a picture that is being filled in


class Painter:
    def __init__(self, pacer: Pacer, deliver: Callable[[Frame], None]) -> None:
        self._pacer, self._deliver = pacer, deliver
        self.warm = False  # the kernels have been loaded
        self._answered: Request | None = None
        self._shown: Picture | None = None
        self._scale = 0.0  # of what is shown
        self._outdated = False
        self._sharpening: Iterator[None] | None = None

    def outdate(self) -> None:
        """The model has changed."""
        self._outdated, self._sharpening = True, None

    def give_up(self) -> None:
        """Draw nothing until the next request or change."""
        self._scale, self._outdated, self._sharpening = 1.0, False, None

    def paint(self, easel: Easel, request: Request, training: bool) -> bool:
        """One piece of work, if any is due."""
        now, pacer = perf_counter(), self._pacer
        if request is not self._answered:
            self._answered, self._sharpening = request, None
            pacer.requested(now)
            self._draw_quickly(easel, request)
        elif self._sharpening:
            if next(self._sharpening, True):
                self._sharpening = None
        elif pacer.moving(now):
            return False
        else:
            scale = pacer.affordable if training and easel.model.by_rays and not request.photo else 1.0
            sharp = self._scale >= (scale if scale == 1 else NEARLY * scale)
            if sharp and not (self._outdated and (not training or pacer.refresh_due(now))):
                return False
            self._sharpening = self._sharpen(easel, request, scale)
        return True

    def _draw_quickly(self, easel: Easel, request: Request) -> None:
        scale = self._pacer.scale
        if not easel.model.by_rays:
            scale = max(scale, COARSEST_SPLATS)
        elif not self.warm:
            scale = FIRST_RAYS
        camera = request.camera.scaled(scale)
        if not self.warm:
            easel.picture(request, camera.scaled(0))
            self.warm = True
        start = perf_counter()
        picture = easel.picture(request, camera)
        self._shown, self._scale = picture.clone() if easel.model.by_rays else None, scale
        self._deliver(easel.frame(request, picture))
        self._pacer.drew(now := perf_counter(), now - start, scale)

    def _sharpen(self, easel: Easel, request: Request, scale: float) -> Iterator[None]:
        start = shown_at = perf_counter()
        if self._outdated:
            easel.forget()
        self._outdated, self._scale = False, scale
        pixels = round(request.camera.width * request.camera.height * self._pacer.scale**2)
        for picture in easel.bands(request, request.camera.scaled(scale), self._shown, pixels):
            if easel.model.by_rays:
                self._shown = picture
                if perf_counter() - shown_at > SHOW_EVERY:
                    self._deliver(easel.frame(request, picture))
                    shown_at = perf_counter()
                yield
        self._deliver(easel.frame(request, picture))
        if easel.model.by_rays:
            self._pacer.drew(now := perf_counter(), now - start, scale)
        else:
            self._pacer.spent(now := perf_counter(), now - start)
