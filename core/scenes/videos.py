"""Reading video files."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from ..errors import UserError

VIDEO_EXTENSIONS = (".mp4", ".mov", ".m4v", ".mkv", ".avi", ".webm")


@contextmanager
def video_stream(path: Path) -> Iterator[Any]:
    import av  # noqa: PLC0415 - large, and few scenes need it

    try:
        # Given a name, FFmpeg would follow a playlist in disguise to other files and hosts.
        with path.open("rb") as file, av.open(file, options={"format_whitelist": "mov,matroska,avi"}) as container:
            if not container.streams.video:
                raise UserError(f"{path} has no video in it.")
            container.streams.video[0].thread_type = "AUTO"
            yield container.streams.video[0]
    except av.FFmpegError as error:
        raise UserError(f"{path} cannot be read as a video ({error.strerror}).") from None


def video_header(path: Path) -> tuple[int, int, int]:
    """Width, height and the number of frames."""
    with video_stream(path) as stream:
        return (
            stream.width,
            stream.height,
            stream.frames or sum(packet.size > 0 for packet in stream.container.demux(stream)),
        )


def video_frames(path: Path, first: int = 0) -> Iterator[tuple[int, Any]]:
    """Numbered frames, from the key frame at or before number `first`. Only then must the frame rate be even."""
    with video_stream(path) as stream:
        start, ticks = stream.start_time or 0, 1 / (stream.time_base * (stream.guessed_rate or 30))
        if first:
            stream.container.seek(start + int(first * ticks), stream=stream)
        number = None if first else 0
        for frame in stream.container.decode(stream):
            number = round((frame.pts - start) / ticks) if number is None else number
            yield number, frame
            number += 1
