"""Structure from motion with pycolmap, as a script: it can be killed, and its crashes and threads stay its own.

Reads one job as JSON from standard input, and prints the share done, a line at a time.
"""

import json
import os
import sys
import threading
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np
import pycolmap

LARGEST_SIDE = 1600  # pixels in which features are looked for
EXHAUSTIVE = 150  # most images that are all matched with each other


def report(share: float) -> None:
    print(share, flush=True)


def extract(job: dict[str, Any], database: Path, mode: Any, until: float) -> None:
    names = job["names"]
    options = {"max_image_size": LARGEST_SIDE, "sift": job.get("sift", {})}
    for first in range(0, len(names), 8):
        reader: dict[str, Any] = {"camera_model": "OPENCV" if job.get("video") else "SIMPLE_RADIAL"}
        if first and mode == pycolmap.CameraMode.SINGLE:
            reader["existing_camera_id"] = 1
        pycolmap.extract_features(database, job["images"], names[first : first + 8], mode, reader, options)
        report(until * min(first + 8, len(names)) / len(names))


def reconstruct(job: dict[str, Any], work: Path) -> None:
    """Writes the largest model to job["out"]."""
    database, placed = work / "features.db", count(2)
    extract(job, database, pycolmap.CameraMode.SINGLE if job["one_camera"] else pycolmap.CameraMode.PER_IMAGE, 0.25)
    if len(job["names"]) > EXHAUSTIVE:
        pycolmap.match_sequential(database)
    else:
        pycolmap.match_exhaustive(database)
    report(0.5)
    options = {"min_model_size": min(10, len(job["names"])), "random_seed": 0}
    models = pycolmap.incremental_mapping(
        database,
        job["images"],
        work,
        options,
        next_image_callback=lambda: report(min(0.5 + 0.5 * next(placed) / len(job["names"]), 1)),
    )
    if models:
        Path(job["out"]).mkdir(parents=True)
        max(models.values(), key=lambda model: model.num_reg_images()).write(job["out"])


def triangulate(job: dict[str, Any], work: Path) -> None:
    """For pinhole cameras with known poses. Writes rows of x, y, z, red, green, blue to job["out"]."""
    database, model = work / "features.db", pycolmap.Reconstruction()
    extract(job, database, pycolmap.CameraMode.PER_IMAGE, 0.4)
    with pycolmap.Database.open(database) as opened:
        for image in opened.read_all_images():
            known, camera = job["cameras"][job["names"].index(image.name)], opened.read_camera(image.camera_id)
            camera.model, camera.params, camera.has_prior_focal_length = "PINHOLE", known["intrinsics"], True
            opened.update_camera(camera)
            model.add_camera_with_trivial_rig(camera)
            posed = pycolmap.Image(name=image.name, camera_id=image.camera_id, image_id=image.image_id)
            model.add_image_with_trivial_frame(posed, pycolmap.Rigid3d(np.array(known["camera_from_world"])))
    pycolmap.match_exhaustive(database)
    report(0.8)
    options = {"triangulation": {"ignore_two_view_tracks": False}, "random_seed": 0}
    points = pycolmap.triangulate_points(model, database, job["images"], work, options=options).points3D.values()
    np.save(job["out"], np.array([(*point.xyz, *point.color) for point in points]).reshape(-1, 6))


def die_with_parent() -> None:
    sys.stdin.read()
    os._exit(1)


if __name__ == "__main__":
    pycolmap.logging.minloglevel = 2
    given = json.loads(sys.stdin.readline())
    threading.Thread(target=die_with_parent, daemon=True).start()
    {"reconstruct": reconstruct, "triangulate": triangulate}[given["task"]](given, Path(given["work"]))
    sys.stdout.flush()
    os._exit(0)  # an ordinary exit would wait for standard input
