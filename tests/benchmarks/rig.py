"""A Panoptic capture as a rig of one's own, and at half its frame rate.

    python -m tests.benchmarks.rig videos SCENE FOLDER [TRAIN_FLAG…]
    python -m tests.benchmarks.rig halved SCENE FOLDER [TRAIN_FLAG…]

`videos` films each camera with a shared sound, starting up to a second apart, and prepares that. It reports whether every
frame is aligned, and the test cameras' scores beside those under the given calibration. `halved` trains on the even instants
and scores the even and the odd.
"""

import json
import sys
from dataclasses import replace
from pathlib import Path
from time import perf_counter

import numpy as np
from PIL import Image

from hexsplat.core.scenes import open_scene
from hexsplat.core.scenes.scene import videos_of
from hexsplat.core.solving.prepare import prepare
from hexsplat.core.training.results import evaluate
from hexsplat.core.training.session import Session
from hexsplat.main import main
from tests.scenes.writers import video

LATEST = 30  # frames


def subset(scene, folder, instants):
    folder.mkdir(parents=True)
    (folder / "ims").symlink_to((scene / "ims").resolve())
    for split in ("train", "test"):
        meta = json.loads((scene / f"{split}_meta.json").read_text())
        (folder / f"{split}_meta.json").write_text(
            json.dumps(meta | {key: meta[key][instants] for key in ("k", "w2c", "fn")})
        )
    return folder


def trained(scene, flags):
    run = scene.with_name(f"{scene.name} run")
    assert not main(["train", str(scene), "--out", str(run), *flags])
    return Session.of_saved(run)


def report(name, session, views=None):
    if views:
        scene = replace(session.scene(), test=views)
        session.scene = lambda: scene
    result = evaluate(session)
    print(f"{name}: {result['psnr']:.2f} dB, and {result['moving_psnr']:.2f} on moving pixels", flush=True)


def halved(scene, folder, flags):
    session = trained(subset(scene, folder / "even", slice(None, None, 2)), flags)
    test = open_scene(scene).test
    for name, first in (("even", 0), ("odd", 1)):
        report(name, session, [test[index] for each in videos_of(test) for index in each[first::2]])


def videos(scene, folder, flags):
    given = open_scene(scene)
    random = np.random.default_rng(0)
    sound = random.normal(0, 0.1, 16_000 * 10)
    (folder / "videos").mkdir(parents=True)
    cameras = {}
    for number, indices in enumerate(videos_of(given.views)):
        views = [given.views[index] for index in indices]
        first = int(random.integers(LATEST)) if number else LATEST
        heard = sound[first * 16_000 // 30 : len(views) * 16_000 // 30]
        cameras[name := f"{'test' if views[0] in given.test else 'train'}{number}"] = views
        pictures = [Image.open(view.path) for view in views[first:]]
        video(folder / f"videos/{name}.mp4", pictures, sound=heard + random.normal(0, 0.05, len(heard)))
    start = perf_counter()
    print(prepare(folder / "videos", folder / "found"), f"It took {perf_counter() - start:.0f} s.")
    found = open_scene(folder / "found")
    aligned = []
    for view in (view for view in found.train if not view.time):
        photos = (np.asarray(Image.open(each.path), int) for each in cameras[view.name.split("/")[0]])
        aligned.append(np.argmin([np.abs(photo - np.asarray(Image.open(view.path))).mean() for photo in photos]) == LATEST)
    print(f"Aligned to the frame: {sum(aligned)} of {len(aligned)}", flush=True)
    tests = [view for view in found.train if view.name.startswith("test")]
    report("found cameras", trained(folder / "found", ["--exclude", "test*", *flags]), tests)
    report("given cameras", trained(subset(scene, folder / "given", slice(LATEST, None)), flags))


if __name__ == "__main__":
    {"videos": videos, "halved": halved}[sys.argv[1]](Path(sys.argv[2]), Path(sys.argv[3]), sys.argv[4:])
