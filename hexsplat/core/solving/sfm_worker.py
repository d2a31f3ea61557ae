"""Structure from motion with pycolmap, as a script: it can be killed, and its crashes and threads stay its own.

It works in a temporary folder that holds `scene/images`. It reads one job as JSON from standard input, and prints the share
done, a line at a time. A job's "lenses" are lists of the images that share a calibration.
"""

import json
import os
import shutil
import sys
import threading
from collections.abc import Iterable
from itertools import combinations, count, groupby
from pathlib import Path
from typing import Any

import numpy as np
import pycolmap
from scipy.spatial import KDTree

DATABASE, IMAGES, MASKS, MODEL = "features.db", "scene/images", "scene/masks", "scene/sparse/0"
LARGEST_SIDE = 1600  # pixels in which features are looked for
EXHAUSTIVE = 150  # most images that are all matched with each other
MANY = 20  # images of one lens, which determine a second term of its distortion
LANDMARKS = 16  # frames of a video that are all matched with each other
USUAL_FOCAL = 0.8  # of the longer side, as phones film
NO_DISTORTION, OWN_DISTORTION = 0.004, 0.05  # of its first term
SAME_FEATURE = 0.7  # pixels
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
        model = "EQUIRECTANGULAR" if names[0] in job.get("panoramas", ()) else model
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


def match_pairs(pairs: Iterable[tuple[str, str]], **options: Any) -> None:
    names = {image.name: image.image_id for image in images_of(DATABASE)}
    Path("pairs.txt").write_text(
        "".join(f"{one} {other}\n" for one, other in pairs if one in names and other in names), "utf-8"
    )
    pycolmap.match_image_pairs(DATABASE, pairing_options={"match_list_path": "pairs.txt"}, **options)


def images_of(database: str) -> list[Any]:
    with pycolmap.Database.open(database) as opened:
        return list(opened.read_all_images())


def pairs_in_order(names: list[str]) -> set[tuple[str, str]]:
    """Each frame with the next few at doubling distances, and some with each other, in case the camera comes back."""
    near = {(one, names[k + gap]) for k, one in enumerate(names) for gap in (1, 2, 4, 8, 16) if k + gap < len(names)}
    return near.union(combinations(names[:: -(-len(names) // LANDMARKS)], 2))


def reconstruct(job: dict[str, Any]) -> None:
    """Writes the largest model."""
    total = extract(job, 0.25)
    placed = count(2)
    if job["in_order"]:
        match_pairs(pairs_in_order(job["lenses"][0]))
    else:
        (pycolmap.match_sequential if total > EXHAUSTIVE else pycolmap.match_exhaustive)(DATABASE)
    report(0.5)
    options = {"min_model_size": min(10, total), "random_seed": 0}
    models = pycolmap.incremental_mapping(
        DATABASE, IMAGES, ".", options, next_image_callback=lambda: report(min(0.5 + 0.5 * next(placed) / total, 1))
    )
    if models:
        Path(MODEL).mkdir(parents=True)
        max(models.values(), key=lambda model: model.num_reg_images()).write(MODEL)


def calibrate(job: dict[str, Any]) -> None:
    """For fixed "cameras", each with its images. A camera's features become one image's, matched instant by instant."""
    extract(job, 0.3)
    instants = list(zip(*job["cameras"].values(), strict=True))
    for done, names in enumerate(instants, 1):
        match_pairs(combinations(names, 2), matching_options={"skip_geometric_verification": True})
        report(0.3 + 0.4 * done / len(instants))
    best = None
    for shared in (True, False):  # like cameras hold each other's focal length, and unlike ones would spoil it
        database = f"rig-{shared}.db"
        merge_instants(job["cameras"], database, shared)
        pycolmap.geometric_verification(database)
        options: dict[str, Any] = {
            "min_model_size": 2,
            "random_seed": 0,
            "extract_colors": False,
            "ba_refine_extra_params": shared,
        }
        options |= {"triangulation": {"ignore_two_view_tracks": len(job["cameras"]) > 4}}
        for model in pycolmap.incremental_mapping(database, IMAGES, ".", options).values():
            best = model if not best or model.num_reg_images() > best.num_reg_images() else best
        report(0.85)
        if best and best.num_reg_images() == len(job["cameras"]):
            break
    if best:
        Path(MODEL).mkdir(parents=True)
        with_own_lenses(best, job["cameras"]).write(MODEL)


def merge_instants(cameras: dict[str, list[str]], database: str, shared: bool) -> None:
    """If lenses are `shared`, all cameras of one size have the same."""
    with pycolmap.Database.open(DATABASE) as source, pycolmap.Database.open(database) as merged:
        lenses: dict[Any, tuple[int, int]] = {}
        known = []
        for name, files in cameras.items():
            images = list(map(source.read_image_with_name, files))
            lens = source.read_camera(images[0].camera_id)
            if (key := (lens.width, lens.height) if shared else name) not in lenses:
                lens.focal_length = USUAL_FOCAL * max(lens.width, lens.height)
                lens.camera_id = merged.write_camera(lens)
                rig = pycolmap.Rig()
                rig.add_ref_sensor(lens.sensor_id)
                lenses[key] = lens.camera_id, merged.write_rig(rig)
            image = pycolmap.Image(name=name, camera_id=lenses[key][0])
            image.image_id = merged.write_image(image)
            frame = pycolmap.Frame(rig_id=lenses[key][1])
            frame.add_data_id(image.data_id)
            merged.write_frame(frame)
            # What stands still is found again at each instant, and is to count once.
            each = [source.read_keypoints(own.image_id)[:, :2] for own in images]
            places = np.vstack(each)
            firsts = np.array([min(near) for near in KDTree(places).query_ball_point(places, SAME_FEATURE)], int)
            merged.write_keypoints(image.image_id, places)
            known.append((image.image_id, images, np.split(firsts, np.cumsum(list(map(len, each)))[:-1])))
        for (one, images, numbers), (other, other_images, other_numbers) in combinations(known, 2):
            pairs = [np.empty((0, 2), int)]
            for a, b, own, others in zip(images, other_images, numbers, other_numbers, strict=True):
                matches = source.read_matches(a.image_id, b.image_id)
                pairs.append(np.column_stack([own[matches[:, 0]], others[matches[:, 1]]]))
            merged.write_matches(one, other, np.unique(np.vstack(pairs), axis=0).astype(np.uint32))


def with_own_lenses(model: Any, cameras: dict[str, list[str]]) -> Any:
    """Adjusted again with a lens for each camera, and with its points coloured."""
    result = pycolmap.Reconstruction()
    for number in model.reg_image_ids():
        image = model.images[number]
        lens = image.camera
        own = pycolmap.Camera(camera_id=number, model=lens.model, width=lens.width, height=lens.height, params=lens.params)
        result.add_camera_with_trivial_rig(own)
        places = np.array([point.xy for point in image.points2D])
        posed = pycolmap.Image(name=image.name, keypoints=places, camera_id=number, image_id=number)
        result.add_image_with_trivial_frame(posed, image.cam_from_world())
    pictures = {k: pycolmap.Bitmap.read(f"{IMAGES}/{cameras[v.name][0]}", True).to_array() for k, v in result.images.items()}
    for point in model.points3D.values():
        seen = point.track.elements[0]
        x, y = result.images[seen.image_id].points2D[seen.point2D_idx].xy
        result.add_point3D(point.xyz, point.track, pictures[seen.image_id][int(y), int(x)])
    options = pycolmap.BundleAdjustmentOptions(refine_principal_point=len(pictures) >= MANY // 2, refine_extra_params=True)
    options.ceres.loss_function_type = pycolmap.LossFunctionType.CAUCHY
    options.print_summary = False
    pycolmap.bundle_adjustment(result, options)
    # One camera's points say little of its distortion, so the cameras' median stands for those that are about as it is.
    lenses = list(result.cameras.values())
    distortions = np.array([lens.params[-1] for lens in lenses])
    usual = np.median(distortions)
    for lens, own in zip(lenses, distortions, strict=True):
        if abs(own - usual) < OWN_DISTORTION:
            lens.params = [*lens.params[:-1], usual * (abs(usual) > NO_DISTORTION)]
    options.refine_extra_params = False
    pycolmap.bundle_adjustment(result, options)
    return result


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
    {"reconstruct": reconstruct, "calibrate": calibrate, "triangulate": triangulate}[given["task"]](given)
    sys.stdout.flush()
    os._exit(0)  # an ordinary exit would wait for standard input
