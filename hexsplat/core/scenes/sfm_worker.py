"""Structure from motion with pycolmap, as a script: it can be killed, and its crashes and threads stay its own.

It works in a temporary folder that holds `scene/images`. It reads one job as JSON from standard input, and prints the share
done, a line at a time. A job's "lenses" are lists of the images that share a calibration.
"""

import json
import os
import shutil
import sys
import threading
from itertools import count, groupby
from pathlib import Path
from typing import Any

import numpy as np
import pycolmap

DATABASE, IMAGES, MASKS, MODEL = "features.db", "scene/images", "scene/masks", "scene/sparse/0"
LARGEST_SIDE = 1600  # pixels in which features are looked for
EXHAUSTIVE = 150  # most images that are all matched with each other
MANY = 20  # images of one lens, which determine a second term of its distortion
BATCH = 8  # images between two reports


def report(share: float) -> None:
    print(share, flush=True)


def extract(job: dict[str, Any], until: float) -> int:
    """Returns the number of images."""
    options = {"max_image_size": LARGEST_SIDE, "sift": job["sift"]}
    total = sum(map(len, job["lenses"]))
    done = 0
    masked = set(job["masked"])
    for names in job["lenses"]:
        # Pixels are square. Given two focal lengths, the solver sometimes settles on a stretched world.
        model = "RADIAL" if len(names) >= MANY else "SIMPLE_RADIAL"
        camera = -1  # a new one
        for (_, has_mask), numbered in groupby(enumerate(names), lambda each: (each[0] // BATCH, each[1] in masked)):
            batch = [name for _, name in numbered]
            reader = {"camera_model": model, "existing_camera_id": camera, "mask_path": MASKS * has_mask}
            pycolmap.extract_features(DATABASE, IMAGES, batch, pycolmap.CameraMode.SINGLE, reader, options)
            with pycolmap.Database.open(DATABASE) as opened:
                camera = next((image.camera_id for image in map(opened.read_image_with_name, batch) if image), camera)
            done += len(batch)
            report(until * done / total)
    return total


def reconstruct(job: dict[str, Any]) -> None:
    """Writes the largest model."""
    total = extract(job, 0.25)
    placed = count(2)
    (pycolmap.match_sequential if total > EXHAUSTIVE else pycolmap.match_exhaustive)(DATABASE)
    report(0.5)
    options = {"min_model_size": min(10, total), "random_seed": 0}
    models = pycolmap.incremental_mapping(
        DATABASE, IMAGES, ".", options, next_image_callback=lambda: report(min(0.5 + 0.5 * next(placed) / total, 1))
    )
    if models:
        Path(MODEL).mkdir(parents=True)
        max(models.values(), key=lambda model: model.num_reg_images()).write(MODEL)


def triangulate(job: dict[str, Any]) -> None:
    """For pinhole "cameras" with known poses. Writes rows of x, y, z, red, green, blue to points.npy."""
    extract(job, 0.4)
    model = pycolmap.Reconstruction()
    with pycolmap.Database.open(DATABASE) as opened:
        for image in opened.read_all_images():
            known = job["cameras"][image.name]
            camera = opened.read_camera(image.camera_id)
            camera.model = "PINHOLE"
            camera.params = known["intrinsics"]
            camera.has_prior_focal_length = True
            opened.update_camera(camera)
            model.add_camera_with_trivial_rig(camera)
            posed = pycolmap.Image(name=image.name, camera_id=image.camera_id, image_id=image.image_id)
            model.add_image_with_trivial_frame(posed, pycolmap.Rigid3d(np.array(known["camera_from_world"])))
    pycolmap.match_exhaustive(DATABASE)
    report(0.8)
    options = {"triangulation": {"ignore_two_view_tracks": False}, "random_seed": 0}
    points = pycolmap.triangulate_points(model, DATABASE, IMAGES, ".", options=options).points3D.values()
    np.save("points.npy", np.array([(*point.xyz, *point.color) for point in points]).reshape(-1, 6))


def die_with_parent() -> None:
    sys.stdin.read()
    shutil.rmtree(Path.cwd(), ignore_errors=True)
    os._exit(1)


if __name__ == "__main__":
    pycolmap.logging.minloglevel = 2
    given = json.loads(sys.stdin.readline())
    threading.Thread(target=die_with_parent, daemon=True).start()
    {"reconstruct": reconstruct, "triangulate": triangulate}[given["task"]](given)
    sys.stdout.flush()
    os._exit(0)  # an ordinary exit would wait for standard input
