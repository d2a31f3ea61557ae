"""However a picture is stored, it is read as the same sRGB."""

import struct
import subprocess
import sys
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
import pytest
import tifffile
from PIL import Image, ImageCms

from hexsplat.core.errors import UserError
from hexsplat.core.formats.photos import header_of, read_photo
from hexsplat.core.formats.videos import pixels_of, video_frames, video_header
from tests.samples import MAIN

HEIC = Path(__file__).with_name("picture.heic")
COLOURS = np.random.default_rng(0).integers(20, 236, (4, 6, 3))
PICTURE = np.kron(COLOURS, np.ones((16, 16, 1))) / 255
TRANSMITTANCE = np.where(PICTURE < 0.04045, PICTURE / 12.92, ((PICTURE + 0.055) / 1.055) ** 2.4)
BT2020_FROM_BT709 = np.array([[0.6274, 0.3293, 0.0433], [0.0691, 0.9195, 0.0114], [0.0164, 0.0880, 0.8956]])
LUMAS = {601: (0.299, 0.587, 0.114), 709: (0.2126, 0.7152, 0.0722), 2020: (0.2627, 0.6780, 0.0593)}


def assert_is_the_picture(pixels, levels=1.5):
    height, width = np.array(pixels.shape[:2]) // COLOURS.shape[:2]
    assert np.abs(pixels[height // 2 :: height, width // 2 :: width, :3] - COLOURS).mean() < levels


def profile(wide=False, linear=False):
    """sRGB's, with Display P3's primaries or with no curve."""
    data = bytearray(ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes())
    changes = {b"rTRC": (12, 1, 1, 0, 1, 0)} if linear else {}
    if wide:
        changes |= {
            b"rXYZ": (8, 0.5151, 0.2412, -0.0011),
            b"gXYZ": (8, 0.2920, 0.6922, 0.0419),
            b"bXYZ": (8, 0.1571, 0.0666, 0.7841),
        }
    for tag, (skip, *values) in changes.items():
        (start,) = struct.unpack_from(">I", data, data.index(tag, 128) + 4)
        struct.pack_into(f">{len(values)}i", data, start + skip, *(round(65536 * value) for value in values))
    return bytes(data)


P3_LIGHT = TRANSMITTANCE @ np.array([[0.8225, 0.1775, 0], [0.0332, 0.9668, 0], [0.0171, 0.0724, 0.9105]]).T
P3 = (255 * (1.055 * P3_LIGHT ** (1 / 2.4) - 0.055)).round().astype(np.uint8)


@pytest.mark.parametrize("name", ["a.png", "a.jpg", "a.tif", "a.avif"])
def test_a_colour_profile_is_obeyed(tmp_path, name):
    options = {} if name == "a.tif" else {"quality": 98}
    Image.fromarray(P3).save(tmp_path / name, icc_profile=profile(wide=True), **options)
    assert_is_the_picture(read_photo(tmp_path / name), 2)
    assert np.abs(read_photo(tmp_path / name, managed=False)[8::16, 8::16, :3] - COLOURS).mean() > 4


@pytest.mark.parametrize("stored", [profile(), b"not a profile"], ids=["sRGB", "damaged"])
def test_a_profile_that_says_nothing_changes_nothing(tmp_path, stored):
    Image.fromarray(P3).save(tmp_path / "a.png", icc_profile=stored)
    np.testing.assert_array_equal(read_photo(tmp_path / "a.png")[..., :3], P3)


@pytest.mark.parametrize(
    ("values", "options"),
    [
        (PICTURE.astype("f4"), {}),
        (PICTURE.astype("f2"), {"compression": "zlib"}),
        (255 * PICTURE.astype("f4"), {"compression": "lzw", "predictor": True}),
        (PICTURE.transpose(2, 0, 1), {"planarconfig": "separate"}),
        (P3_LIGHT.astype("f4"), {"iccprofile": profile(wide=True, linear=True)}),
    ],
)
def test_a_floating_point_tiff(tmp_path, values, options):
    tifffile.imwrite(tmp_path / "a.tif", values, photometric="rgb", **options)
    assert header_of(tmp_path / "a.tif") == (96, 64)
    assert_is_the_picture(read_photo(tmp_path / "a.tif"), 0.5)


def test_a_heic_photo():
    """The file is PICTURE, written by pillow-heif: pi-heif has no encoder."""
    assert header_of(HEIC) == (96, 64)
    assert_is_the_picture(read_photo(HEIC), 2)


def test_a_large_photo_is_read_without_a_warning_and_one_past_the_limit_is_refused(tmp_path):
    Image.new("1", (16320, 12240)).save(tmp_path / "large.png")
    script = "import sys; from hexsplat.core.formats.photos import *; opened(Path(sys.argv[1])).__enter__()"
    subprocess.run([sys.executable, "-W", "error", "-c", script, tmp_path / "large.png"], cwd=MAIN.parent, check=True)
    Image.new("1", (16320, 14000)).save(tmp_path / "larger.png")
    with pytest.raises(UserError, match="limit of 210 megapixels"):
        header_of(tmp_path / "larger.png")


def write_video(path, signal, matrix, tags=(2, 2, 2), full_range=False, frames=1, hidden=0, aspect=1):
    """Lossless, in ten bits. `tags` are H.273's primaries, transfer and matrix."""
    luma = signal @ LUMAS[matrix]
    chroma = [(signal[..., k] - luma) / (2 - 2 * LUMAS[matrix][k]) for k in (2, 0)]
    black, span, reach = (0, 1023, 1023) if full_range else (64, 876, 896)
    with av.open(str(path), "w") as container:
        stream = container.add_stream("libx264", 30, {"qp": "0", "preset": "ultrafast"})
        coder = stream.cctx
        coder.height, coder.width, coder.pix_fmt = *luma.shape, "yuv444p10le"
        coder.color_primaries, coder.color_trc, coder.colorspace, coder.color_range = *tags, 1 + full_range
        coder.sample_aspect_ratio = Fraction(aspect)
        for number in range(frames):
            frame = av.VideoFrame(coder.width, coder.height, coder.pix_fmt)
            for plane, levels in zip(
                frame.planes, [black + span * luma, *(512 + reach * each for each in chroma)], strict=True
            ):
                np.frombuffer(plane, "<u2").reshape(plane.height, -1)[:, : plane.width] = levels.round()
            frame.pts, frame.time_base = number - hidden, Fraction(1, 30)
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return path


def first_frame(path):
    return pixels_of(next(video_frames(path))[1], video_header(path).shown_size)


@pytest.mark.parametrize(
    ("enlarged", "matrix", "tag", "full_range"),
    [(1, 601, 2, False), (14, 709, 2, False), (14, 601, 6, False), (1, 709, 1, True)],
)
def test_a_video_has_the_matrix_of_its_tag_or_else_of_its_size(tmp_path, enlarged, matrix, tag, full_range):
    signal = np.kron(PICTURE, np.ones((enlarged, enlarged, 1)))
    assert_is_the_picture(first_frame(write_video(tmp_path / "a.mp4", signal, matrix, (2, 2, tag), full_range)))


@pytest.mark.parametrize("transfer", [16, 18])
def test_hdr_video_has_its_white_at_203_nits(tmp_path, transfer):
    nits = 203 * TRANSMITTANCE @ BT2020_FROM_BT709.T
    if transfer == 16:
        power = (nits / 10_000) ** 0.1593017578125
        signal = ((0.8359375 + 18.8515625 * power) / (1 + 18.6875 * power)) ** 78.84375
    else:
        scene = nits / 1000 * (nits @ LUMAS[2020] / 1000)[..., None] ** (-0.2 / 1.2)
        signal = np.where(
            scene < 1 / 12, np.sqrt(3 * scene), 0.17883277 * np.log((12 * scene - 0.28466892).clip(1e-9)) + 0.55991073
        )
    assert_is_the_picture(first_frame(write_video(tmp_path / "a.mov", signal, 2020, (9, transfer, 9))), 3)


def test_frames_that_an_edit_list_hides_are_not_counted(tmp_path):
    video = write_video(tmp_path / "a.mp4", PICTURE, 601, frames=12, hidden=5)
    assert video_header(video).frames == len(list(video_frames(video))) == 7


def test_pixels_that_are_not_square_are_made_so(tmp_path):
    pixels = first_frame(write_video(tmp_path / "a.mp4", PICTURE[:, ::2], 601, aspect=2))
    assert pixels.shape == (64, 96, 4)
    assert_is_the_picture(pixels)
