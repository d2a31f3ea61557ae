"""The .splat format: 32 bytes a splat, no header, and no view-dependent colour."""

from pathlib import Path

import numpy as np
from scipy.special import expit

from ..constants import Y0
from ..errors import UserError
from . import rows as r
from .atomic import replacing
from .ply_tables import as_bytes

RECORD = np.dtype([("mean", "<f4", 3), ("scale", "<f4", 3), ("rgba", "u1", 4), ("quat", "u1", 4)])


def read_dot_splat(path: Path) -> r.Stored:
    count, rest = divmod(path.stat().st_size, RECORD.itemsize)
    if rest:
        raise UserError(f"{path} is cut short, or no .splat file: its size is not a multiple of 32 bytes.")
    r.check_count(path, count)
    records = np.fromfile(path, RECORD)
    rgba = records["rgba"].astype(np.float32)
    quats = records["quat"].astype(np.float32) / 128 - 1
    colours = (rgba[:, :3] / 255 - 0.5) / Y0
    return r.Stored(r.assembled(records["mean"], np.log(records["scale"]), quats, r.logits_of(rgba[:, 3:]), colours))


def write_dot_splat(path: Path, stored: r.Stored, tell: r.Tell) -> None:
    rows = stored.rows
    if rows.shape[1] > 14:
        tell(f"{path.name} holds no view-dependent colour, so that was left out.")
    rgba = r.levels(255 * np.hstack([0.5 + Y0 * rows[:, r.FIRST], expit(rows[:, r.LOGITS])]), "colour", path, tell)
    parts = [as_bytes(rows[:, r.MEANS], "<f4"), as_bytes(np.exp(rows[:, r.LOG_SCALES]), "<f4"), rgba]
    with replacing(path) as file:
        file.write(np.hstack([*parts, r.levels(128 * r.unit_quats(rows) + 128, "rotation", path, tell)]).tobytes())
