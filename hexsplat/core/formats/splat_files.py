"""Splat files of every format, and the folders that hold them. Nothing here needs PyTorch."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from ..antialiasing import Antialiasing
from ..camera import Camera
from ..errors import UserError
from . import rows as r
from .compact import read_compact, write_compact
from .dot_splat import read_dot_splat, write_dot_splat
from .gltf import read_glb, write_glb
from .names import in_natural_order
from .page import write_page
from .ply import read_ply, write_compressed, write_ply
from .sog import LEVELS, read_sog
from .sog_writer import write_sog
from .spz import read_spz, write_spz

READERS = {".ply": read_ply, ".splat": read_dot_splat, ".spz": read_spz, ".sog": read_sog, ".glb": read_glb}
READERS |= {".hexsplat": read_compact}
WRITERS = {".compressed.ply": write_compressed, ".ply": write_ply, ".splat": write_dot_splat, ".spz": write_spz}
WRITERS |= {".sog": write_sog, ".glb": write_glb, ".hexsplat": write_compact, ".html": write_page}
UNMARKED = (".splat",)  # formats that cannot say that they are antialiased
UPRIGHT = (".spz", ".sog", ".glb")  # whose viewers take one axis to be up
WHOLE = (".hexsplat", ".html")  # that hold the motion
EXTENSIONS = tuple(READERS)
METAS = (LEVELS, "meta.json")  # of a loose SOG
USUAL_INSTANTS = 50  # of a model of Spacetime Gaussians
HUGE = 30.0  # stands for an infinite logit or log scale


@dataclass(frozen=True)
class SplatFile(r.Stored):
    dropped: int = 0  # rows with a value that is not a number, or with no rotation

    @property
    def degree(self) -> int:
        return r.DEGREES[self.rows.shape[1] - 14]


def read_splats(path: Path, flip: bool = False) -> SplatFile:
    """`flip` turns them half round about x, since SPZ files circulate both ways up."""
    suffix = path.suffix.lower()
    if suffix not in EXTENSIONS and path.name not in METAS:
        raise UserError(f"{path} is not a splat file: those end in {', '.join(EXTENSIONS)}.")
    with np.errstate(all="ignore"):
        stored = READERS.get(suffix, read_sog)(path)
        rows = stored.rows
        odd = np.flatnonzero(~np.isfinite(np.einsum("ij->i", rows)))
        for part in (r.LOG_SCALES, r.LOGITS):
            rows[odd, part] = np.nan_to_num(rows[odd, part], nan=np.nan, posinf=HUGE, neginf=-HUGE)
        good = np.einsum("ij,ij->i", rows[:, r.QUATS], rows[:, r.QUATS]) > 1e-24
        good[odd] &= np.isfinite(rows[odd]).all(1)
        if stored.motion:
            good &= np.isfinite(stored.motion.own).all(1)
    if dropped := len(good) - int(good.sum()):
        stored = stored.only(good)
    if stored.staging and stored.antialiasing:
        stored = replace(stored, antialiasing=Antialiasing(stored.staging.focal))
    if flip:
        if stored.motion:
            raise UserError(f"--flip is for still splats, and those of {path} move.")
        stored = replace(stored, rows=r.flipped(stored.rows), origin=stored.origin * (1, -1, -1), staging=None)
    return SplatFile(**vars(stored), dropped=dropped)


def instants_in(stored: r.Stored) -> int:
    """How many to mark on a timeline."""
    if not stored.motion:
        return 1
    return max(stored.staging.instants, 2) if stored.staging else USUAL_INSTANTS


def write_splats(path: Path, stored: r.Stored, tell: r.Tell, cameras: Sequence[Camera] = (), flip: bool = False) -> None:
    """In the format that the name ends in. If that has no mark, they are made to look right from the `cameras` without.

    With `flip`, an SPZ file has the axes of a PLY, for readers that take those whatever it says.
    """
    if (ending := ending_of(path)) not in WRITERS:
        raise UserError(f"{path} must end in {', '.join(WRITERS)}: the formats that can be written.")
    if stored.origin.any() and ending not in (".ply", *WHOLE):
        raise UserError(f"{path.name} cannot hold map coordinates, which need doubles; write plain .ply, or add --upright.")
    if stored.antialiasing and ending in UNMARKED and len(stored.rows):
        stored = r.Stored(stored.antialiasing.baked(stored.rows, cameras))
    if flip and ending == ".spz":
        write_spz(path, stored, tell, "RDF")
    else:
        WRITERS[ending](path, stored, tell)


def splat_files_at(path: Path) -> list[Path]:
    """A file itself; the last iteration in an Inria output folder; a loose SOG; or a folder's numbered frames in order."""
    if path.is_file():
        return [path]
    if frames := in_natural_order(path.glob("gaussian_pertimestamp/*.ply")):  # 4DGaussians' export
        return frames
    if iterations := in_natural_order(list(path.glob("point_cloud/iteration_*/point_cloud.ply"))):
        return iterations[-1:]
    if (path / LEVELS).is_file():
        return [path / LEVELS]
    if (path / "meta.json").is_file() and any(path.glob("*.webp")):
        return [path / "meta.json"]
    files = in_natural_order([file for file in path.glob("[!.]*") if file.suffix.lower() in EXTENSIONS])
    if len({re.sub(r"\d+", "", file.name) for file in files}) > 1:
        raise UserError(f"{path} holds splat files that are not frames of one sequence; name the one to open.")
    return files


def unread_motion(file: Path) -> Path | None:
    """The network that moves these splats, if they are 4DGaussians' or Deformable-3DGS's. It is a pickle."""
    iteration = file.absolute().parent
    networks = (iteration / "deformation.pth", iteration.parent.parent / "deform" / iteration.name / "deform.pth")
    return next(filter(Path.is_file, networks), None)


def ending_of(path: Path) -> str:
    """That of the splat format which a name asks for. Empty if it names none."""
    return next((ending for ending in (*WRITERS, *EXTENSIONS) if path.name.lower().endswith(ending)), "")
