"""Reading PlayCanvas's SOG, versions 1 to 3: meta.json and lossless images, loose or zipped, and its levels of detail."""

import zipfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image
from scipy.special import logit

from ..antialiasing import Antialiasing
from ..errors import UserError
from . import rows as r
from .archives import meta_in, unpacking
from .staging import KEY, Staging

LEVELS = "lod-meta.json"
OPAQUE = 204  # the byte of an opacity of 1 in version 3, whose bytes are of its square root
PALETTE_WIDTH = 64  # entries in a row of their image
COEFFICIENTS = {1: 3, 2: 8, 3: 15, 4: 24}  # of the higher harmonics, by degree


def read_sog(path: Path) -> r.Stored:
    """`path` is a .sog file, a meta.json or a lod-meta.json."""
    with unpacking(path, "SOG") as folder:
        return _finest(path) if path.name == LEVELS else _decoded(path, folder)


def _finest(path: Path) -> r.Stored:
    """Every leaf of the tree at its finest level, and the environment."""
    meta = meta_in(path.parent, LEVELS)

    def leaves(node: dict[str, Any]) -> Iterator[dict[str, int]]:
        if levels := node.get("lods"):
            yield levels[min(levels, key=int)]
        for child in node.get("children", ()):
            yield from leaves(child)

    def part(name: str) -> r.Stored:
        file = path.parent / name
        if file.name == LEVELS or not file.resolve().is_relative_to(path.parent.resolve()):
            raise ValueError(f"{name} is not one of its parts")
        return read_sog(file)

    spans = sorted({(int(leaf["file"]), int(leaf["offset"]), int(leaf["count"])) for leaf in leaves(meta["tree"])})
    r.check_count(path, sum(count for _, _, count in spans))
    parts = {file: part(meta["filenames"][file]) for file in {file for file, _, _ in spans}}
    pieces = [parts[file].rows[first : first + count] for file, first, count in spans]
    pieces += [part(meta["environment"]).rows] if meta.get("environment") else []
    width = max(piece.shape[1] for piece in pieces)
    marked = meta.get("model") == "antialiased" or any(each.antialiasing for each in parts.values())
    return r.Stored(
        np.vstack([np.pad(each, ((0, 0), (0, width - each.shape[1]))) for each in pieces]),
        Antialiasing() if marked else None,
    )


def _decoded(path: Path, folder: Path | zipfile.Path) -> r.Stored:
    meta = meta_in(folder)
    if (version := meta.get("version", 1)) not in (1, 2, 3):
        raise UserError(f"{path} is SOG version {version}; versions 1 to 3 are supported.")
    r.check_count(path, count := int(meta["count"] if version > 1 else meta["means"]["shape"][0]))

    def picture(group: str, number: int, least: int, most: int) -> np.ndarray:
        with (
            (folder / Path(meta[group]["files"][number]).name).open("rb") as file,
            Image.open(file, formats=["WEBP", "PNG"]) as image,
        ):
            if not least <= image.width * image.height <= most:
                raise ValueError(f"its {group} image does not fit its count")
            return np.asarray(image.convert("RGBA"))

    def pixels(group: str, number: int = 0) -> np.ndarray:
        return picture(group, number, count, 4 * count + 4096).reshape(-1, 4)[:count]

    def decoded(group: str, levels: np.ndarray, top: int = 255) -> np.ndarray:
        if "codebook" in meta[group]:
            return np.array(meta[group]["codebook"], np.float32).reshape(256)[levels]
        low, high = (np.array(meta[group][end], np.float32) for end in ("mins", "maxs"))
        return low + (high - low) * (levels / np.float32(top))

    squeezed = decoded("means", pixels("means")[:, :3] + np.float32(256) * pixels("means", 1)[:, :3], 65535)
    turns, first = pixels("quats"), pixels("sh0")
    if version == 3:
        quats = r.from_rotation_vectors((turns[:, :3] - np.float32(128)) / 127)
        logits = logit(np.square(first[:, 3:] / np.float32(OPAQUE)).clip(4e-6, 0.99996))
    else:
        quats = r.from_smallest_three(turns[:, 3] & 3, turns[:, :3] / np.float32(127.5) - 1)
        logits = r.logits_of(first[:, 3:]) if version == 2 else decoded("sh0", first)[:, 3:]
    parts = [np.sign(squeezed) * np.expm1(np.abs(squeezed)), decoded("scales", pixels("scales")[:, :3]), quats, logits]
    parts.append(decoded("sh0", first)[:, :3])
    if "shN" in meta:
        parts.append(_higher(picture("shN", 0, 1, 24 << 18), pixels("shN", 1), version, decoded))
    marked = meta.get("antialias") or meta.get("model") in ("antialiased", "mip")
    extras = meta.get("extras")
    staging = Staging.of(extras.get(KEY)) if isinstance(extras, dict) else None
    return r.Stored(r.assembled(*parts), Antialiasing() if marked else None, staging=staging)


def _higher(
    palette: np.ndarray, labels: np.ndarray, version: int, decoded: Callable[[str, np.ndarray], np.ndarray]
) -> np.ndarray:
    if (each := palette.shape[1] / PALETTE_WIDTH) not in COEFFICIENTS.values():
        raise ValueError("its palette is of no degree of harmonics")
    entries = decoded("shN", palette[..., :3]).reshape(-1, 3 * int(each))[:, : r.MOST_HIGHER]
    return entries[labels[:, :3].astype(np.int32) @ (1, 1 << 8, (version == 3) << 16)]
