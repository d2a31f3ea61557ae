"""Masks, which say what to ignore in a photo: where the common tools keep them, and how they are read."""

from collections.abc import Iterable
from functools import cache
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from ..camera import same_shape
from ..errors import UserError
from ..formats.photos import EXTENSIONS, read_photo
from .files import Finder, plain, reduction_of

FOLDERS = ("masks", "mask", "_mask", ".mask", "segmentation", "dynamic_masks")
ENDINGS = (".mask", "_mask")  # RealityScan's and OpenMVS's; Metashape's, OpenMVG's and OpenDroneMap's
FOR_ALL = "mask"  # OpenMVG's one mask for a whole folder
INVERTED = "dynamic_mask_"  # instant-ngp's prefix; in its masks black is kept


class Masks:
    """Finds the masks of the photos under a folder."""

    def __init__(self, root: Path, finder: Finder, conventions: bool = True) -> None:
        """Without `conventions` only instant-ngp's are found: synthetic data sets use the others' names for silhouettes."""
        self._root = root
        self._finder = finder
        self._conventions = conventions
        self._places = cache(self._list_places)

    def _by_stem(self, folder: Path) -> dict[str, Path]:
        files = (folder / name for name in self._finder.names_in(folder))
        return {plain(file.stem): file for file in files if file.suffix.lower() in EXTENSIONS}

    def _list_places(self, folder: Path) -> list[dict[str, Path]]:
        """The images in this folder of photos, then those in each folder of masks that mirrors it."""
        places = [self._by_stem(folder)]
        for above in (folder, *folder.parents):
            if not (self._conventions and above.is_relative_to(self._root)):
                break
            parts = folder.relative_to(above).parts
            mirrors = [(name, *rest) for name in FOLDERS for rest in dict.fromkeys([parts, parts[1:]])]
            folders = (self._finder.folder(above, "/".join(mirror)) for mirror in mirrors)
            places += filter(None, (self._by_stem(each) for each in folders if each != folder))
        return places

    def of(self, photo: Path, listed: str = "") -> Path | None:
        """`listed` is the photo's name in the calibration, whose extension may be another."""
        beside, *others = self._places(photo.parent)
        stem = plain(photo.stem)
        if found := beside.get(INVERTED + stem):
            return found
        if not self._conventions:
            return None
        names = [plain(photo.name), plain(listed.replace("\\", "/").rpartition("/")[2]), stem.removesuffix(".geometry")]
        marked = [name + ending for name in names for ending in ENDINGS]
        candidates = [beside.get(name) for name in marked]
        candidates += (place.get(name) for place in others for name in names + marked)
        candidates += (place.get(FOR_ALL) for place in (beside, *others))
        return next((each for each in candidates if each and each != photo), None)


def without_masks(images: Iterable[Path], root: Path) -> list[Path]:
    """A mask is never a photo."""

    def is_mask(path: Path) -> bool:
        folders = [plain(part) for part in path.relative_to(root).parent.parts]
        if any(name in FOLDERS or name.removesuffix(f"_{reduction_of(Path(name))}") in FOLDERS for name in folders):
            return True
        stem = plain(path.stem)
        return stem == FOR_ALL or stem.startswith(INVERTED) or (stem.endswith(ENDINGS) and stem[:-5] in known)

    images = list(images)
    known = {plain(name).removesuffix(".geometry") for path in images for name in (path.name, path.stem)}
    return [path for path in images if not is_mask(path)]


def read_mask(path: Path, photo: Path, size: tuple[int, ...], turned: bool = False) -> NDArray[np.bool_]:
    """Which pixels to ignore, at this width and height. Masks come as 0 and 1, as 0 and 255, as JPEG and as alpha."""
    rgba = read_photo(path, turned, managed=False)
    if rgba is None or not same_shape(rgba.shape[1::-1], size):
        raise UserError(f"The mask {path} cannot be read, or is not the shape of {photo}.")
    levels = np.minimum(np.maximum(np.maximum(rgba[..., 0], rgba[..., 1]), rgba[..., 2]), rgba[..., 3])
    levels = np.asarray(Image.fromarray(levels).resize((size[0], size[1]), Image.Resampling.NEAREST))
    return (levels > levels.max() // 2) == path.name.startswith(INVERTED)
