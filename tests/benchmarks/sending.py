"""What a run loses as a .hexsplat file, a web page and a SOG, and how quickly it is edited.

    python -m tests.benchmarks.sending RUN [compact] [page] [sog] [editing]

`page` and `sog` need web/'s packages.
"""

import sys
import tempfile
from pathlib import Path
from statistics import fmean

import numpy as np
from PIL import Image

from hexsplat.core.crop import Crop
from hexsplat.core.editing import editor
from hexsplat.core.editing.regions import Solid, Stroke
from hexsplat.core.scenes.frames import Frames
from hexsplat.core.training.exports import export
from hexsplat.core.training.scores import psnr, score_view
from hexsplat.core.training.session import Session
from tests.benchmarks.speed import Report
from tests.benchmarks.subjects import first_view, resampled, seconds_of, still_model
from tests.web import look_at, splat_transform

VIEWS = 40
PAGE_SIZE, PAGE_TIMES = (640, 360), (0, 0.5, 0.9)


def picture(session, camera, time):
    return session.model.draw(camera, time, session.renderer.background).pixels()[..., :3] / 255


def likeness(one, other):
    return psnr(np.square(one - other).mean())


def some_test_views(session):
    views = session.scene().test
    return Frames(views[:: -(-len(views) // VIEWS)], session.downscale, session.kernels.device)


def score(model, session, frames):
    return fmean(score_view(session.kernels, model, frames, k, session.renderer.background)[0] for k in range(len(frames)))


def compact(session, folder, report):
    file = folder / "a.hexsplat"
    report.once("writing .hexsplat", lambda: list(export(session, file)))
    opened = Session.of_saved(file)
    frames = some_test_views(session)
    shots = list(zip(frames.cameras, frames.times.tolist(), strict=True))
    apart = fmean(likeness(picture(opened, *shot), picture(session, *shot)) for shot in shots)
    lost = score(session.model, session, frames) - score(opened.model, session, frames)
    print(f"{file.stat().st_size / 1e6:.2f} MB; {apart:.1f} dB from its run; scores {lost:.2f} dB less")


def page(session, folder, report):
    list(export(session, file := folder / "a.html"))
    look_at(file, folder, PAGE_SIZE, *PAGE_TIMES)
    camera = first_view(session.model.extent, *PAGE_SIZE)
    for number, time in enumerate(PAGE_TIMES):
        shot = np.asarray(Image.open(folder / f"{number}.png").convert("RGB")) / 255
        print(f"the page at time {time}: {likeness(shot, picture(session, camera, time)):.1f} dB from the run")


def sog(session, folder, report):
    """Of a still run."""
    list(export(session, ply := folder / "a.ply"))
    frames = some_test_views(session)
    writers = {
        "ours": lambda file: list(export(Session.of_saved(ply), file, upright=False)),
        "splat-transform's": lambda file: splat_transform(ply, file),
    }
    for number, (name, write) in enumerate(writers.items()):
        file = folder / f"{number}.sog"
        report.once(f"writing SOG, {name}", lambda: write(file))  # noqa: B023
        model = Session.of_saved(file).model
        model.at(0).gaussians.antialiasing = session.model.antialiasing  # the other tool drops the size of training
        print(f"{file.stat().st_size / 1e6:.2f} MB; scores {score(model, session, frames):.2f} dB")


def editing(session, folder, report):
    extent = session.model.extent
    model = still_model(session.kernels, session.record, resampled(session.model.contents(0), 1_000_000))
    lasso = Stroke(first_view(extent, 1920, 1080), "lasso", [(300, 100), (1500, 200), (900, 1000)])
    sphere = Solid(Crop.between(extent.low, extent.focus, (0, 0, 0)), round=True)
    for name, region in (("a lasso", lasso), ("a sphere", sphere)):
        report(f"selecting among a million by {name}", seconds_of(lambda: editor.select(model, region, 0), 1))  # noqa: B023
    report.once("deleting them", lambda: editor.delete(model))


if __name__ == "__main__":
    parts = {part.__name__: part for part in (compact, page, sog, editing)}
    with tempfile.TemporaryDirectory() as scratch:
        for part in sys.argv[2:] or parts:
            parts[part](Session.of_saved(sys.argv[1]), Path(scratch), Report())
