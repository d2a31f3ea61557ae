"""The layout of Nerfies, HyperNeRF and DyCheck: dataset.json, and a camera file for each image. Raw units are kept."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from ..formats.documents import read_array, read_json, reading
from .scene import Scene, View
from .views import Views, check_count, radial_lens

DYCHECK_SPLITS = (("train", "val"), ("train_common", "val_common"), ("train_intl", "val_intl"), ("train_mono", "val_mono"))


def detect(folder: Path) -> bool:
    return (folder / "dataset.json").is_file() and (folder / "camera").is_dir()


def _splits(folder: Path) -> tuple[list[str], list[str], str]:
    """Training and test names, and the name of the test split."""
    for train, test in DYCHECK_SPLITS:
        if (files := [folder / f"splits/{name}.json" for name in (train, test)])[0].is_file():
            with reading(str(folder / "splits"), "DyCheck"):
                one, other = (list(read_json(file)["frame_names"]) if file.is_file() else [] for file in files)
            return one, other, test
    with reading(str(folder / "dataset.json"), "Nerfies"):
        content = read_json(folder / "dataset.json")
        return list(content.get("train_ids") or content["ids"]), list(content.get("val_ids") or ()), "val"


def load(folder: Path) -> Scene:
    train, test, split = _splits(folder)
    check_count(train + test, folder / "dataset.json")
    sizes = [size.name for size in folder.glob("rgb/*x/") if size.name[:-1].isdecimal() and any(size.iterdir())]
    size = min(sizes, key=lambda name: int(name[:-1]), default="1x")
    views = Views(folder, mask_conventions=False)
    is_dycheck = (folder / "splits").is_dir() or (folder / "extra.json").is_file()
    metadata = read_json(folder / "metadata.json") if (folder / "metadata.json").is_file() else None

    def make(name: str) -> View:
        with reading(f"{folder / 'metadata.json'}", "Nerfies"):
            time = float(metadata[name].get("time_id", metadata[name].get("warp_id", 0))) if metadata else 0.0
        with reading(str(file := folder / f"camera/{name}.json"), "Nerfies"):
            camera = read_json(file)
            focal = float(camera["focal_length"])
            k1, k2, k3 = camera.get("radial_distortion", (0, 0, 0))
            if abs(camera.get("skew", 0)) > 1e-4 * focal:
                raise ValueError("a lens with skew is not supported")
            p1, p2 = camera.get("tangential_distortion", camera.get("tangential", (0, 0)))
            (width, height), (cx, cy) = camera["image_size"], camera["principal_point"]
            lens = radial_lens(
                width, height, (focal, focal * camera.get("pixel_aspect_ratio", 1), cx, cy), k1, k2, p1, p2, k3
            )
            pose = np.vstack([np.column_stack([np.array(camera["orientation"], float).T, camera["position"]]), [0, 0, 0, 1]])
            mask = views.finder.find(folder, f"covisible/{size}/{split}/{name}")
            return replace(views.make(folder, name, pose, lens, time, mask, f"rgb/{size}"), alpha_masks=is_dycheck)

    points = read_array(folder / "points.npy", 3) if (folder / "points.npy").is_file() else np.empty((0, 3))
    one, other = ([make(str(name)) for name in names] for names in (train, test))
    return Scene(folder, "nerfies", one, [], other, points, np.full_like(points, 0.5), calibration=folder / "camera")
