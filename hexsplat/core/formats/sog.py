"""PlayCanvas's SOG, version 2: meta.json and lossless images, loose or zipped. It is only read."""

import json
import zipfile
import zlib
from contextlib import nullcontext
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from ..antialiasing import Antialiasing
from ..errors import UserError
from . import rows as r
from .documents import reading

LONGEST_META = 1 << 20


def read_sog(path: Path) -> r.Stored:
    """`path` is a .sog file, or a meta.json."""
    try:
        with nullcontext() if path.suffix == ".json" else zipfile.ZipFile(path) as archive, reading(str(path), "SOG"):
            return _decoded(path, zipfile.Path(archive) if archive else path.parent)
    except (
        zipfile.BadZipFile,
        zlib.error,
        OSError,
        EOFError,
        SyntaxError,
        RuntimeError,
        Image.DecompressionBombError,
    ) as error:
        raise UserError(f"{path} is cut short or damaged ({error}).") from None


def _decoded(path: Path, folder: Path | zipfile.Path) -> r.Stored:
    with (folder / "meta.json").open("rb") as file:
        meta = json.loads(file.read(LONGEST_META))
    if meta.get("version") != 2:
        raise UserError(f"{path} is SOG version {meta.get('version', 1)}; only version 2 is supported.")
    r.check_count(path, count := int(meta["count"]))

    def pixels(group: str, number: int = 0, length: int = count) -> np.ndarray:
        with (
            (folder / Path(meta[group]["files"][number]).name).open("rb") as file,
            Image.open(file, formats=["WEBP", "PNG"]) as image,
        ):
            if not length <= image.width * image.height <= 4 * length + 4096:
                raise ValueError(f"its {group} image does not fit its count")
            return np.asarray(image.convert("RGBA")).reshape(-1, 4)[:length]

    def decoded(group: str, levels: Any) -> np.ndarray:
        return np.array(meta[group]["codebook"], np.float32).reshape(256)[levels]

    low, high = (np.array(meta["means"][end], np.float32).reshape(3) for end in ("mins", "maxs"))
    squeezed = low + (high - low) * ((pixels("means")[:, :3] + np.float32(256) * pixels("means", 1)[:, :3]) / 65535)
    turns, first = pixels("quats"), pixels("sh0")
    quats = r.from_smallest_three(turns[:, 3] & 3, turns[:, :3] / np.float32(127.5) - 1)
    parts = [np.sign(squeezed) * np.expm1(np.abs(squeezed)), decoded("scales", pixels("scales")[:, :3]), quats]
    parts += [r.logits_of(first[:, 3:]), decoded("sh0", first[:, :3])]
    if "shN" in meta:
        each = {1: 3, 2: 8, 3: 15}[meta["shN"]["bands"]]
        labels = pixels("shN", 1).astype(np.int32)
        centroids = decoded("shN", pixels("shN", 0, each * int(meta["shN"]["count"]))[:, :3]).reshape(-1, 3 * each)
        parts.append(centroids[labels[:, 0] + 256 * labels[:, 1]])
    marked = meta.get("antialias") or meta.get("model") in ("antialiased", "mip")
    return r.Stored(r.assembled(*parts), Antialiasing() if marked else None)
