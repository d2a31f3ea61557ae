"""Writing SOG 3."""

import zipfile
from concurrent.futures import ThreadPoolExecutor
from io import BytesIO
from math import ceil, sqrt
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image
from scipy.special import expit

from . import rows as r
from .archives import pack
from .atomic import replacing
from .palettes import codebook, palette
from .sog import OPAQUE, PALETTE_WIDTH
from .staging import KEY

MOST_ENTRIES = 1 << 16
COLOUR_LEVELS = 208  # fewer than a byte holds pack smaller, and colour needs no more


def write_sog(path: Path, stored: r.Stored, tell: r.Tell) -> None:
    rows = stored.rows[r.z_order(stored.rows[:, r.MEANS])]
    width = max(4 * ceil(sqrt(len(rows)) / 4), 4)
    squeezed = np.sign(rows[:, r.MEANS]) * np.log1p(np.abs(rows[:, r.MEANS]), dtype=float)
    low, high = (squeezed.min(0), squeezed.max(0)) if len(rows) else np.zeros((2, 3))
    places = (65535 * (squeezed - low) / (high - low).clip(1e-30) + 0.5).astype(np.uint16)

    # An error shows by the opacity and, less than in proportion, by the area.
    opacities = expit(rows[:, r.LOGITS])
    log_scales = r.without_slivers(rows[:, r.LOG_SCALES])
    weights = opacities[:, 0] * np.exp((log_scales.sum(1) - log_scales.min(1)) / 4, dtype=float) + 1e-30
    scales, scale_levels = codebook(log_scales, np.exp(log_scales / 4, dtype=float))
    colours, colour_levels = codebook(rows[:, r.FIRST], weights[:, None], COLOUR_LEVELS)
    images = {
        "means_l": (places & 255, width),
        "means_u": (places >> 8, width),
        "quats": (127 * r.rotation_vectors(r.unit_quats(rows)) + 128.5, width),
        "scales": (scale_levels, width),
        "sh0": (np.hstack([colour_levels, OPAQUE * np.sqrt(opacities) + 0.5]), width),
    }
    meta: dict[str, Any] = {
        "version": 3,
        "asset": {"generator": "hexsplat"},
        "count": len(rows),
        "means": {"mins": low.tolist(), "maxs": high.tolist(), "files": ["means_l.webp", "means_u.webp"]},
        "scales": {"codebook": scales, "files": ["scales.webp"]},
        "quats": {"files": ["quats.webp"]},
        "sh0": {"codebook": colours, "files": ["sh0.webp"]},
    }
    if (higher := rows[:, r.HIGHER]).any():
        entries, labels = palette(higher, weights, min(1 << len(rows).bit_length() - 1, MOST_ENTRIES))
        values, levels = codebook(entries, np.bincount(labels, weights)[:, None])
        images["shN_centroids"] = (levels.reshape(-1, 3), PALETTE_WIDTH * higher.shape[1] // 3)
        images["shN_labels"] = (labels[:, None] >> (0, 8, 16) & 255, width)
        files = ["shN_centroids.webp", "shN_labels.webp"]
        meta["shN"] = {"count": len(entries), "bands": r.DEGREES[higher.shape[1]], "codebook": values, "files": files}
    if stored.antialiasing:
        meta["model"] = "antialiased"
    if stored.staging:
        meta["extras"] = {KEY: stored.staging.fields()}
    with ThreadPoolExecutor() as pool, replacing(path) as file:
        members = {f"{name}.webp": pool.submit(_webp, *image) for name, image in images.items()}
        pack(file, meta, {name: job.result() for name, job in members.items()}, zipfile.ZIP_STORED)


def _webp(pixels: np.ndarray, width: int) -> bytes:
    """Of [N, 3 or 4] levels, in rows of that width."""
    padded = np.pad(pixels.astype(np.uint8), ((0, -len(pixels) % width if len(pixels) else width), (0, 0)))
    file = BytesIO()
    Image.fromarray(padded.reshape(-1, width, pixels.shape[1])).save(
        file, "webp", lossless=True, exact=True, quality=75, method=4
    )
    return file.getvalue()
