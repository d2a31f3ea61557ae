"""COLMAP's layout: a sparse model beside a folder of images."""

from dataclasses import replace
from pathlib import Path

from ..errors import UserError
from ..formats.documents import read_json, reading
from ..formats.ply_tables import read_cloud
from .colmap_files import file_of, read_cameras, read_images, read_points
from .colmap_poses import world_from_cameras
from .files import Finder
from .scene import DepthMap, Scene, View
from .views import Views, check_count

# Where models are kept, each with the folder of its own images. The first place that has one is used.
PLACES = (
    ("sparse", "images"),
    ("dense/0/sparse", "dense/0/images"),
    ("dense/sparse", "dense/images"),
    ("colmap/sparse", "images"),
    ("distorted/sparse", "input"),
    ("", "images"),  # "Export model" writes wherever it is told
)
TIMES = "times.json"  # ours: each image's name and its time, in seconds or frames


def _models(folder: Path) -> tuple[list[Path], str]:
    for sparse, images in PLACES:
        if sparse:
            candidates = [folder / sparse, *sorted((folder / sparse).glob("*/"))]
        else:
            candidates = [each for each in (folder, folder / "0") if file_of(each / "images")]
        if models := [model for model in candidates if file_of(model / "cameras")]:
            return models, images
    return [], ""


def detect(folder: Path) -> bool:
    return bool(_models(folder)[0])


def load(folder: Path) -> Scene:
    models, images = _models(folder)
    shots, model = max(((read_images(model), model) for model in models), key=lambda found: len(found[0]))
    shots.sort(key=lambda shot: shot.name)
    check_count(shots, model)
    lenses = read_cameras(model)
    cloud = read_points(model)
    for shot in shots:
        if shot.camera not in lenses:
            raise UserError(f"{shot.name} uses camera {shot.camera}, which the model in {model} does not list.")
    poses, notes = world_from_cameras(model, shots, lenses, cloud)
    times = [0.0] * len(shots)
    if (folder / TIMES).is_file():
        with reading(str(folder / TIMES), "name-to-time"):
            listed = read_json(folder / TIMES)
            times = [float(listed[shot.name]) for shot in shots]

    views = Views(folder)
    if not any(views.finder.find(folder, f"{images}/{shot.name}") for shot in shots):
        images = ""  # they lie beside the model, or their names include their folder
    made = [
        views.make(folder, shot.name, pose, lenses[shot.camera], time, under=images)
        for shot, pose, time in zip(shots, poses, times, strict=True)
    ]
    made = _with_depth_maps(made, folder, model, views.finder)
    points = cloud[:, 1:4]
    colours = cloud[:, 4:] / 255
    if not len(points):
        points, colours = read_cloud(views.finder.find(model, "points3D.ply"))
    span = max(times, default=0) - min(times, default=0)
    seconds = 0.0 if all(time.is_integer() for time in times) else span  # whole numbers count frames
    calibration = file_of(model / "cameras")
    return Scene(
        folder, "colmap", made, points=points, colours=colours, notes=notes, calibration=calibration, seconds=seconds
    )


def _with_depth_maps(views: list[View], folder: Path, model: Path, finder: Finder) -> list[View]:
    """Inria's: 16-bit inverse depths in `depths`, with a scale and an offset for each in depth_params.json."""
    if not finder.names_in(finder.folder(folder, "depths")):
        return views
    file = model / "depth_params.json"
    parameters = read_json(file) if file.is_file() else {}

    def with_map(view: View) -> View:
        stem = view.name.rpartition(".")[0] or view.name
        if not (path := finder.find(folder, f"depths/{stem}.png")):
            return view
        with reading(str(file), "Inria"):
            own = parameters.get(stem, {"scale": 0, "offset": 0})
            return replace(
                view, depth=DepthMap(path, max(float(own["scale"]), 0) / 2**16, float(own["offset"]), inverse=True)
            )

    return list(map(with_map, views))
