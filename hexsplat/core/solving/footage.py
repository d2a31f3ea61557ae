"""Telling what kind of footage a path is, and plain photos as upright sRGB images that a solver can read."""

import re
import shutil
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from PIL import ExifTags, Image, ImageOps

from ..camera import same_shape
from ..errors import printable
from ..formats.names import in_natural_order
from ..formats.photos import EXTENSIONS, HEIF, UNREADABLE, header_of, opened, orientation_of, read_photo
from ..formats.videos import VIDEO_EXTENSIONS
from ..scenes.files import Finder
from ..scenes.masks import Masks, read_mask, without_masks

Report = Callable[[float], None]  # may raise, to cancel
JPEG = {"quality": 97, "subsampling": 0}
SEARCHED = 1 << 21  # bytes
LENS_TAGS = (ExifTags.Base.FocalLength, ExifTags.Base.FocalLengthIn35mmFilm, ExifTags.Base.LensModel)


@dataclass(frozen=True)
class Still:
    name: str  # in the scene's `images`
    lens: str = ""  # equal for images that can share a calibration
    panorama: bool = False
    masked: bool = False  # it has NAME.png in the scene's `masks`


def photos_in(folder: Path) -> list[Path]:
    """Its own, or else those one folder down."""
    for pattern in ("[!.]*", "[!.]*/[!.]*"):
        if found := without_masks((path for path in folder.glob(pattern) if path.suffix.lower() in EXTENSIONS), folder):
            return in_natural_order(found)
    return []


def is_video(path: Path) -> bool:
    return path.suffix.lower() in VIDEO_EXTENSIONS and path.is_file()


def videos_in(path: Path) -> list[Path]:
    """Itself, or a folder's own unless it is one of photos, among which a phone leaves short clips."""
    if is_video(path):
        return [path]
    videos = in_natural_order(filter(is_video, path.glob("[!.]*")))
    stems = {video.stem for video in videos}
    photos = [photo for photo in photos_in(path) if photo.parent == path]
    return (
        []
        if len(photos) > max(len(videos), 2) or (photos and stems <= {photo.stem for photo in photos} and len(photos) > 2)
        else videos
    )


def is_panorama(path: Path, size: tuple[int, int]) -> bool:
    """Twice as wide as high, and marked as 360° cameras mark their photos and videos, at one end of the file."""
    if size[0] != 2 * size[1]:
        return False
    with path.open("rb") as file:
        ends = file.read(SEARCHED)
        file.seek(max(path.stat().st_size - SEARCHED, 0))
        return bool(re.search(rb"(?i:equirectangular)|sv3d.{0,400}equi", ends + file.read(), re.DOTALL))


def stills_of_photos(folder: Path, photos: list[Path], scene: Path, report: Report) -> Iterator[Still]:
    """All that can be read, with their masks."""
    masks = Masks(folder, Finder())
    for number, photo in enumerate(photos):
        report(number / len(photos))
        if not (size := header_of(photo)):
            continue
        orientation, exif = _exif_of(photo)
        name = printable(photo.relative_to(folder).as_posix())
        if not (copy := _copy_upright(photo, scene / "images" / name, orientation, exif)):
            continue
        name = copy.relative_to(scene / "images").as_posix()
        if mask := masks.of(photo):
            _copy_mask(mask, photo, size, orientation, scene / "masks" / f"{name}.png")
        lens = [header_of(copy), exif.get(ExifTags.Base.Model), *map(exif.get_ifd(ExifTags.IFD.Exif).get, LENS_TAGS)]
        yield Still(name, lens=repr(lens), panorama=is_panorama(photo, size), masked=bool(mask))


def _exif_of(photo: Path) -> tuple[int, Image.Exif]:
    """Its orientation, and only the tags that say what its lens is."""
    kept = Image.Exif()
    try:
        with opened(photo) as image:
            exif = image.getexif()
            orientation = orientation_of(image)
            details = exif.get_ifd(ExifTags.IFD.Exif)
    except UNREADABLE:
        return 1, kept
    kept.update({tag: exif[tag] for tag in (ExifTags.Base.Make, ExifTags.Base.Model) if tag in exif})
    plane = (ExifTags.Base.FocalPlaneXResolution, ExifTags.Base.FocalPlaneResolutionUnit, ExifTags.Base.ExifImageWidth)
    kept.get_ifd(ExifTags.IFD.Exif).update({tag: details[tag] for tag in (*LENS_TAGS, *plane) if tag in details})
    return orientation, kept


def _copy_upright(photo: Path, copy: Path, orientation: int, exif: Image.Exif) -> Path | None:
    """The solver takes its first focal length from EXIF, so that goes along. Returns the copy."""
    copy.parent.mkdir(exist_ok=True)
    suffix = photo.suffix.lower()
    if suffix in (".jpg", ".jpeg") and orientation == 1:
        return shutil.copyfile(photo, copy)
    if (pixels := read_photo(photo, turned=True)) is None:
        return None
    image = Image.fromarray(pixels)
    if (suffix in (".jpg", ".jpeg", *HEIF) or exif.get_ifd(ExifTags.IFD.Exif)) and pixels[..., 3].min() == 255:
        copy = copy if suffix in (".jpg", ".jpeg") else copy.with_name(f"{copy.name}.jpg")
        image.convert("RGB").save(copy, exif=exif, **JPEG)  # type: ignore[arg-type]
    else:
        copy = copy if suffix == ".png" else copy.with_name(f"{copy.name}.png")
        image.save(copy, compress_level=1)
    return copy


def _copy_mask(mask: Path, photo: Path, size: tuple[int, int], orientation: int, copy: Path) -> None:
    """One that has the shape of the photo as it is stored turns with it."""
    stored = same_shape(header_of(mask) or size, size)
    kept = Image.fromarray(~read_mask(mask, photo, size if stored else size[:: -1 if orientation > 4 else 1])).convert("L")
    kept.getexif()[ExifTags.Base.Orientation] = orientation if stored else 1
    copy.parent.mkdir(parents=True, exist_ok=True)
    ImageOps.exif_transpose(kept).save(copy)
