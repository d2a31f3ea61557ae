"""Answering view requests: a quick frame at once, a sharp one when the view is still, new ones as the model learns."""

from collections.abc import Callable, Iterator
from time import perf_counter

from ..splats.picture import Picture
from .messages import Frame, Request
from .pacing import Pacer
from .renderer import Renderer

COARSEST_SPLATS = 0.3  # scale; below it their cost is in projecting them, and fewer pixels gain nothing
FIRST_RAYS = 1 / 8  # scale of a radiance field's first frame, whose cost is not yet known
NEARLY = 0.7  # of an affordable scale, which changes a little with every frame
SHOW_EVERY = 0.2  # seconds between frames of a picture that is being filled in


class Presenter:
    def __init__(self, pacer: Pacer, deliver: Callable[[Frame], None]) -> None:
        self._pacer = pacer
        self._deliver = deliver
        self.warm = False  # the kernels have been loaded
        self._answered: Request | None = None
        self._shown: Picture | None = None
        self._scale = 0.0  # of what is shown
        self._outdated = False
        self._sharpening: Iterator[None] | None = None

    def outdate(self) -> None:
        """The model has changed."""
        self._outdated = True
        self._sharpening = None

    def give_up(self) -> None:
        """Draw nothing until the next request or change."""
        self._scale = 1.0
        self._outdated = False
        self._sharpening = None

    def paint(self, renderer: Renderer, request: Request, training: bool) -> bool:
        """One piece of work, if any is due."""
        now = perf_counter()
        pacer = self._pacer
        if request is not self._answered:
            self._answered = request
            self._sharpening = None
            pacer.requested(now)
            self._draw_quickly(renderer, request)
        elif self._sharpening:
            if next(self._sharpening, True):
                self._sharpening = None
        elif pacer.moving(now):
            return False
        else:
            scale = pacer.affordable if training and renderer.by_rays and not request.photo else 1.0
            sharp = self._scale >= (scale if scale == 1 else NEARLY * scale)
            if sharp and not (self._outdated and (not training or pacer.refresh_due(now))):
                return False
            self._sharpening = self._sharpen(renderer, request, scale)
        return True

    def _draw_quickly(self, renderer: Renderer, request: Request) -> None:
        scale = self._pacer.scale
        if not renderer.by_rays:
            scale = max(scale, COARSEST_SPLATS)
        elif not self.warm:
            scale = FIRST_RAYS
        camera = request.camera.scaled(scale)
        if not self.warm:
            renderer.picture(request, camera.scaled(0))
            self.warm = True
        start = perf_counter()
        picture = renderer.picture(request, camera, draft=scale < 1)
        self._shown = picture.clone() if renderer.by_rays else None
        self._scale = scale
        self._deliver(renderer.frame(request, picture))
        self._pacer.drew(now := perf_counter(), now - start, scale)

    def _sharpen(self, renderer: Renderer, request: Request, scale: float) -> Iterator[None]:
        start = shown_at = perf_counter()
        if self._outdated:
            renderer.forget()
        self._outdated = False
        self._scale = scale
        pixels = round(request.camera.width * request.camera.height * self._pacer.scale**2)
        for picture in renderer.bands(request, request.camera.scaled(scale), self._shown, pixels):
            if renderer.by_rays:
                self._shown = picture
                if perf_counter() - shown_at > SHOW_EVERY:
                    self._deliver(renderer.frame(request, picture))
                    shown_at = perf_counter()
                yield
        self._deliver(renderer.frame(request, picture))
        if renderer.by_rays:
            self._pacer.drew(now := perf_counter(), now - start, scale)
        else:
            self._pacer.spent(now := perf_counter(), now - start)
