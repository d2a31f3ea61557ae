"""Reading video files, and taking their colours to sRGB."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache
from io import FileIO
from pathlib import Path
from threading import Lock
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..errors import UserError

VIDEO_EXTENSIONS = (".mp4", ".mov", ".m4v", ".mkv", ".avi", ".webm")

# Code points of ITU-T H.273.
BT709, UNSPECIFIED, BT2020, SRGB = 1, 2, 9, 13
HDR_TRANSFERS = (16, 18)  # PQ and HLG
WIDE_PRIMARIES = (BT2020, 11, 12)  # and the two kinds of P3


@dataclass(frozen=True)
class VideoHeader:
    size: tuple[int, int]  # as stored
    shown_size: tuple[int, int]  # with square pixels
    frames: int  # that a player shows


@contextmanager
def video_stream(path: Path) -> Iterator[Any]:
    import av  # noqa: PLC0415 - large, and few scenes need it

    try:
        # Given a name, FFmpeg would follow a playlist in disguise to other files and hosts.
        with FileIO(path) as file:
            file.name = "video"
            with av.open(file, options={"format_whitelist": "mov,matroska,avi"}) as container:
                if not container.streams.video:
                    raise UserError(f"{path} has no video in it.")
                container.streams.video[0].cctx.thread_type = "AUTO"
                yield container.streams.video[0]
    except av.FFmpegError as error:
        raise UserError(f"{path} cannot be read as a video ({error.strerror}).") from None


def video_header(path: Path) -> VideoHeader:
    with video_stream(path) as stream:
        aspect = stream.sample_aspect_ratio or 1
        shown_size = (round(stream.cctx.width * max(aspect, 1)), round(stream.cctx.height / min(aspect, 1)))
        # The header's own count includes the frames that an edit list hides, as in a video that a phone has trimmed.
        frames = sum(packet.size > 0 and not packet.is_discard for packet in stream.container.demux(stream))
        return VideoHeader((stream.cctx.width, stream.cctx.height), shown_size, frames)


def frame_times(path: Path) -> NDArray[np.float64]:
    """Seconds, of each frame that a player shows. Phones do not keep an even rate."""
    with video_stream(path) as stream:
        stamps = [packet.pts for packet in stream.container.demux(stream) if packet.size > 0 and not packet.is_discard]
        if None in stamps:
            return np.arange(len(stamps)) / float(stream.guessed_rate or 30)
        return np.sort(np.array(stamps, float)) * float(stream.time_base)


def sound_of(path: Path, rate: int, longest: float) -> NDArray[np.float32]:
    """Samples of one channel, from time 0 of its `frame_times`; none if it is silent."""
    import av  # noqa: PLC0415

    with video_stream(path) as stream:
        resampler = av.AudioResampler("flt", "mono", rate)
        pieces: list[NDArray[np.float32]] = []
        start = None
        for frame in stream.container.decode(audio=0) if stream.container.streams.audio else ():
            start = (frame.time or 0) if start is None else start
            if (frame.time or 0) - start > longest:
                break
            pieces += (each.to_ndarray()[0] for each in resampler.resample(frame))
    lead = round(min(start or 0, longest) * rate)
    return np.concatenate([np.zeros(max(lead, 0), np.float32), *pieces])[max(-lead, 0) :]


def video_frames(path: Path, first: int = 0) -> Iterator[tuple[int, Any]]:
    """Numbered frames, from the key frame at or before number `first`. Only then must the frame rate be even."""
    with video_stream(path) as stream:
        start = stream.start_time or 0
        ticks = 1 / (stream.time_base * (stream.guessed_rate or 30))
        if first:
            stream.container.seek(start + int(first * ticks), stream=stream)
        number = None if first else 0
        for frame in stream.container.decode(stream):
            number = round((frame.pts - start) / ticks) if number is None else number
            yield number, frame
            number += 1


def pixels_of(frame: Any, size: tuple[int, int]) -> NDArray[np.uint8]:
    """[H, W, 4] sRGB at this width and height. Like every player, it takes BT.709's curve for sRGB's."""
    if frame.colorspace == UNSPECIFIED:
        if frame.color_trc in HDR_TRANSFERS or frame.color_primaries == BT2020:
            frame.colorspace = BT2020
        elif frame.width >= 1280 or frame.height > 576:  # high definition
            frame.colorspace = BT709
    managed = needs_managing(frame.color_primaries, frame.color_trc)
    rgb = frame.reformat(*size, "rgb48le" if managed else "rgba", src_color_range=frame.color_range, interpolation="BICUBIC")
    if managed:
        return in_srgb(rgb.to_ndarray(), frame.color_primaries, frame.color_trc)
    return np.ascontiguousarray(rgb.to_ndarray())


def needs_managing(primaries: int, transfer: int) -> bool:
    return transfer in HDR_TRANSFERS or primaries in WIDE_PRIMARIES


@lru_cache(maxsize=4)
def _converter(width: int, height: int, primaries: int, transfer: int) -> Any:
    """It is kept because FFmpeg takes seconds to build its table."""
    import av  # noqa: PLC0415

    source = f"in_primaries={primaries if primaries in (BT709, *WIDE_PRIMARIES) else BT2020}"
    source += f":in_transfer={transfer if transfer in HDR_TRANSFERS else SRGB}"
    graph = av.filter.Graph()
    graph.link_nodes(
        graph.add("buffer", f"video_size={width}x{height}:pix_fmt=rgb48le:time_base=1/30"),
        graph.add("scale", f"{source}:out_primaries={BT709}:out_transfer={SRGB}:intent=relative_colorimetric"),
        graph.add("format", "rgba"),
        graph.add("buffersink"),
    ).configure()
    return graph


_converting = Lock()


def in_srgb(rgb: NDArray[np.uint16], primaries: int, transfer: int) -> NDArray[np.uint8]:
    """[H, W, 4] of [H, W, 3]. HDR is display light by BT.2100, clipped at BT.2408's white of 203 cd/m²."""
    import av  # noqa: PLC0415

    frame = av.VideoFrame.from_ndarray(rgb, "rgb48le")
    with _converting:
        graph = _converter(frame.width, frame.height, primaries, transfer)
        graph.push(frame)
        return np.array(graph.pull().to_ndarray())
