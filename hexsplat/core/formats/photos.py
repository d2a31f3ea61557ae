"""Reading image files as 8-bit sRGB with straight alpha."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from io import BytesIO
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image, ImageCms, ImageOps

from ..errors import UserError
from .videos import in_srgb, needs_managing

Pixels = NDArray[np.uint8]  # [H, W, 4]
HEIF = (".heic", ".heif", ".hif")
TIFF = (".tif", ".tiff")
EXTENSIONS = (".png", ".jpg", ".jpeg", ".webp", *TIFF, ".bmp", ".avif", *HEIF)
EXR = ".exr"  # which is not read
UNREADABLE = (OSError, SyntaxError, ValueError, EOFError, RuntimeError)  # for a missing, foreign or damaged file
MOST_PIXELS = 210_000_000  # phones have sensors of 200 million
STRIP = 1 << 21  # pixels converted at a time, so that a large photo is held only twice
SRGB_FROM_XYZ = np.array([[3.1339, -1.6169, -0.4906], [-0.9788, 1.9161, 0.0335], [0.0719, -0.2290, 1.4052]])  # D50

if Image.MAX_IMAGE_PIXELS:  # or Pillow would warn of photos that are within the limit
    Image.MAX_IMAGE_PIXELS = max(Image.MAX_IMAGE_PIXELS, MOST_PIXELS)


@contextmanager
def opened(path: Path) -> Iterator[Image.Image]:
    """Not yet decoded."""
    if path.suffix.lower() in HEIF:
        from pi_heif import register_heif_opener  # noqa: PLC0415 - few captures need it

        register_heif_opener()
    with Image.open(path) as image:
        yield image


@contextmanager
def _floating_page(path: Path) -> Iterator[Any]:
    """The first page of a floating-point TIFF, which Pillow cannot read. None for any other file."""
    with path.open("rb") as file:
        if path.suffix.lower() not in TIFF or file.peek(2)[:2] not in (b"II", b"MM"):
            yield None
            return
        from tifffile import TiffFile  # noqa: PLC0415 - few captures need it

        with TiffFile(file) as tiff:
            page = tiff.pages.first if tiff.pages else None
            yield page if page and page.dtype is not None and page.dtype.kind == "f" else None


def refusal_of_exr(path: Path) -> UserError:
    return UserError(f"{path} is an OpenEXR image, which is not read; convert the photos to PNG or TIFF, in sRGB.")


def header_of(path: Path, turned: bool = False) -> tuple[int, int] | None:
    """Width and height, as stored or `turned` by EXIF, or None if this is no image."""
    too_large = UserError(f"{path} is larger than the limit of {MOST_PIXELS // 10**6} megapixels.")
    try:
        with _floating_page(path) as page, warnings.catch_warnings(action="ignore"):
            if page:
                size = (page.imagewidth, page.imagelength)
            else:
                with opened(path) as image:
                    size = image.size[::-1] if turned and orientation_of(image) > 4 else image.size
    except Image.DecompressionBombError:
        raise too_large from None
    except UNREADABLE:
        return None
    if size[0] * size[1] > MOST_PIXELS:
        raise too_large
    return size


def orientation_of(image: Image.Image) -> int:
    """EXIF's: 1 is upright, and above 4 the sides are swapped."""
    return int(image.getexif().get(ExifTags.Base.Orientation) or 1)


def read_photo(path: Path, turned: bool = False, managed: bool = True) -> Pixels | None:
    """None if the file is damaged. Unless it is `managed`, its colour profile is passed over."""
    try:
        with _floating_page(path) as page:
            if page:
                return _read_floats(page)
        with opened(path) as image:
            if turned:
                ImageOps.exif_transpose(image, in_place=True)
            profile, tags = (image.info.get(name) if managed else None for name in ("icc_profile", "nclx_profile"))
            pixels = _in_strips(image, profile)
    except UNREADABLE:
        return None
    if tags and not profile and needs_managing(*(codes := (tags["color_primaries"], tags["transfer_characteristics"]))):
        pixels[..., :3] = in_srgb(pixels[..., :3] * np.uint16(257), *codes)[..., :3]
    return pixels


def _in_strips(image: Image.Image, profile: bytes | None) -> Pixels:
    pixels = np.empty((image.height, image.width, 4), np.uint8)
    rows = max(STRIP // image.width, 1)
    for top in range(0, image.height, rows):
        strip = image if rows >= image.height else image.crop((0, top, image.width, min(top + rows, image.height)))
        if strip.mode.startswith("I"):  # Pillow would clip 16-bit grey at 255
            strip = Image.fromarray((np.asarray(strip) >> 8).astype(np.uint8))
        pixels[top : top + rows] = np.asarray(strip.convert("RGBA"))
        mode = "CMYK" if strip.mode == "CMYK" else "L" if strip.mode in ("L", "LA") else "RGB"
        if profile and (transform := _transform(profile, mode)):
            pixels[top : top + rows, :, :3] = np.asarray(transform.apply(strip.convert(mode)))
    return pixels


@lru_cache(maxsize=16)
def _transform(profile: bytes, mode: str) -> ImageCms.ImageCmsTransform | None:
    """To sRGB. None if the profile is sRGB's own, or is unusable, which viewers also take for sRGB."""
    intent, flags = ImageCms.Intent.RELATIVE_COLORIMETRIC, ImageCms.Flags.NOCACHE  # threads cannot share the cache
    try:
        source = ImageCms.ImageCmsProfile(BytesIO(profile))
        transform = ImageCms.buildTransform(source, ImageCms.createProfile("sRGB"), mode, "RGB", intent, flags=flags)
    except (ImageCms.PyCMSError, OSError):
        return None
    colours = Image.fromarray(np.mgrid[:256:51, :256:51, :256:51].T.reshape(1, -1, 3).astype(np.uint8)).convert(mode)
    change = np.asarray(transform.apply(colours), int) - colours.convert("RGB")
    return transform if np.abs(change).max() > 2 else None


def _read_floats(page: Any) -> Pixels:
    """Values are levels from 0 to 1, or to 255 or 65535 if most are large; or light, if the profile is a linear one."""
    values = page.asarray()
    values = np.moveaxis(values, 0, -1) if page.axes.startswith("S") else np.atleast_3d(values)
    values = np.nan_to_num(values.astype(np.float32), copy=False)
    colour_count = 3 if values.shape[2] >= 3 else 1
    colour, alpha = values[..., :colour_count], values[..., colour_count : colour_count + 1]
    profile = page.iccprofile
    transform = profile and _transform(profile, "RGB" if colour_count == 3 else "L")
    linear = transform and np.asarray(transform.apply(Image.new(transform.input_mode, (1, 1), "grey"))).mean() > 180
    if not linear and (lit := colour[colour > 0]).size and np.median(lit) > 2:
        values /= 255 if lit.max() < 512 else 65535
    if page.extrasamples[:1] == (1,):  # premultiplied
        colour /= alpha.clip(1e-6)
    if linear:  # eight bits of light would leave bands in the shadows, so the curve comes first
        if colour_count == 3:
            primaries = ImageCms.ImageCmsProfile(BytesIO(profile)).profile
            xyz = [getattr(primaries, f"{name}_colorant")[0] for name in ("red", "green", "blue")]
            colour = colour @ (xyz @ SRGB_FROM_XYZ.T).astype(np.float32)
        colour = np.where(colour < 0.0031308, 12.92 * colour, 1.055 * colour.clip(0) ** (1 / 2.4) - 0.055)
    pixels = np.full((*values.shape[:2], 4), 255, np.uint8)
    pixels[..., :3] = 255 * colour.clip(0, 1) + 0.5
    if transform and not linear:
        pixels[..., :3] = transform.apply(Image.fromarray(pixels).convert(transform.input_mode))
    if alpha.size:
        pixels[..., 3:] = 255 * alpha.clip(0, 1) + 0.5
    return pixels
