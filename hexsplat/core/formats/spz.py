"""Niantic's SPZ. Versions 1 to 4 are read and 4 is written. The file's axes are OpenGL's, unless it names others."""

import gzip
import struct
import zlib
from io import BufferedIOBase, BytesIO
from pathlib import Path

import numpy as np
from scipy.special import expit

from ..antialiasing import Antialiasing
from ..errors import UserError
from . import rows as r
from .atomic import replacing
from .ply_tables import as_bytes
from .staging import Staging

HEADER = struct.Struct("<4sIIBBBB")  # magic, version, count, degree, fractional bits, flags, streams
TABLE_PLACE, RECORD, STREAM = (
    struct.Struct("<I12x"),
    struct.Struct("<II"),
    struct.Struct("<QQ"),
)  # the last two: type and length; sizes
ANTIALIASED, EXTENDED = 1, 2  # flags
AXES, STAGING = 0xADBE0003, 0x48580001  # Adobe's extension that names the axes, and ours
# The directions of x, y and z, by their number in that extension.
SYSTEMS = "RUB LDB RDB LUB RUB LDF RDF LUF RUF LFD RFD LFU RFU LBD RBD LBU RBU".split()  # noqa: SIM905
LONGEST_EXTENSIONS = 1 << 28
COLOUR_GAIN = 0.15
FINEST = 20  # fractional bits
PIECE = 1 << 24  # bytes unpacked at a time, so that a header's claim is never allocated for


def _read(stream: BufferedIOBase, count: int, width: int) -> np.ndarray:
    data = bytearray()
    while len(data) < count * width:
        if not (piece := stream.read(min(count * width - len(data), PIECE))):
            raise EOFError
        data += piece
    return np.frombuffer(data, np.uint8).reshape(count, width)


def _unpacked(packed: bytes, count: int, width: int) -> np.ndarray:
    from compression import zstd  # noqa: PLC0415 - new in Python 3.14, and training must also run on 3.12

    try:
        return _read(zstd.ZstdFile(BytesIO(packed)), count, width)
    except zstd.ZstdError as error:
        raise EOFError from error


def _records(data: bytes) -> dict[int, bytes]:
    records = {}
    place = 0
    while place + RECORD.size <= len(data):
        kind, length = RECORD.unpack_from(data, place)
        records[kind] = data[place + RECORD.size : (place := place + RECORD.size + length)]
    return records


def _ply_from(system: str) -> np.ndarray:
    """The turn, which may mirror, from axes in those directions to right, down and forward."""
    return np.array(
        [[(letter == ahead) - (letter == back) for letter in system] for ahead, back in ("RL", "DU", "FB")], float
    )


def _arrays(path: Path) -> tuple[int, int, int, list[np.ndarray], dict[int, bytes]]:
    """The version, the fractional bits, the flags, the arrays and the extensions."""
    with path.open("rb") as file:
        stream = gzip.GzipFile(fileobj=file) if file.peek(2)[:2] == b"\x1f\x8b" else file
        magic, version, count, degree, bits, flags, streams = HEADER.unpack(stream.read(HEADER.size))
        if magic != b"NGSP":
            raise UserError(f"{path} is not an SPZ file.")
        if not 1 <= version <= 4 or degree > 4:
            raise UserError(f"{path} is SPZ {version} of degree {degree}; versions 1 to 4 and degrees 0 to 4 are supported.")
        r.check_count(path, count)
        widths = [6 if version == 1 else 9, 1, 3, 3, 3 if version < 3 else 4, 3 * (degree + 1) ** 2 - 3]
        if version < 4:
            arrays = [_read(stream, count, width) for width in widths]
            return version, bits, flags, arrays, _records(stream.read(LONGEST_EXTENSIONS) if flags & EXTENDED else b"")
        (table,) = TABLE_PLACE.unpack(file.read(TABLE_PLACE.size))
        records = _records(file.read(max(min(table, path.stat().st_size) - file.tell(), 0)) if flags & EXTENDED else b"")
        file.seek(table)
        sizes = [size for size, _ in STREAM.iter_unpack(file.read(STREAM.size * streams))] + [0] * 6
        if sum(sizes) > path.stat().st_size:
            raise EOFError
        arrays = [_unpacked(file.read(size), count, width) for width, size in zip(widths, sizes, strict=False)]
        return version, bits, flags, arrays, records


def read_spz(path: Path) -> r.Stored:
    try:
        version, bits, flags, (positions, alphas, colours, scales, turns, higher), records = _arrays(path)
        system = SYSTEMS[int.from_bytes(records.get(AXES, b""), "little")]
    except (EOFError, IndexError, struct.error, zlib.error, gzip.BadGzipFile):
        raise UserError(f"{path} is cut short or damaged.") from None
    if version == 1:
        means = positions.view("<f2")
    else:
        means = (np.pad(positions.reshape(-1, 3, 3), ((0, 0), (0, 0), (1, 0))).view("<i4")[..., 0] >> 8) / 2.0**bits
    if version < 3:
        quats = r.from_smallest_three(np.full(len(turns), 3), (turns / 127.5 - 1) * 2**0.5)
    else:
        words = turns.view("<u4")
        fields = (words >> np.array([20, 10, 0], np.uint32) & 1023).astype(np.float32)
        quats = r.from_smallest_three(words[:, 0] >> 30, np.where(fields >= 512, 512 - fields, fields) / 511)
    first = (colours / np.float32(255) - 0.5) / COLOUR_GAIN
    higher = higher[:, : r.MOST_HIGHER] / np.float32(128) - 1
    rows = r.assembled(means, scales / np.float32(16) - 10, np.roll(quats, 1, 1), r.logits_of(alphas), first, higher)
    return r.Stored(
        r.transformed(rows, _ply_from(system)),
        Antialiasing() if flags & ANTIALIASED else None,
        staging=Staging.of(records.get(STAGING)),
    )


def write_spz(path: Path, stored: r.Stored, tell: r.Tell, system: str = "RUB") -> None:
    """Positions have 24 bits, and as many of them are fractional as the farthest splat allows."""
    from compression import zstd  # noqa: PLC0415

    rows = r.transformed(stored.rows, _ply_from(system).T)
    bits = min(int(np.floor(np.log2((2**23 - 1) / np.abs(rows[:, r.MEANS]).max(initial=1)))), FINEST)
    typical = np.median(rows[:, r.LOG_SCALES].max(1)) if len(rows) else 0
    if bits < 0 or 2.0**-bits > np.exp(typical) / 2 or not -9 < typical < 5:
        raise UserError("These splats are too small, too large or too far from the origin for SPZ's numbers; write PLY.")
    positions = as_bytes((rows[:, r.MEANS] * 2.0**bits).round(), "<i4").reshape(-1, 3, 4)[..., :3]
    largest, others = r.smallest_three(np.roll(r.unit_quats(rows), -1, 1))
    fields = (511 * np.abs(others) + 0.5).astype(np.uint32) + np.uint32(512) * (others < 0)
    log_scales = np.maximum(
        rows[:, r.LOG_SCALES], np.minimum(rows[:, r.LOG_SCALES].max(1, keepdims=True) - 2, -10)
    )  # thin is thin enough
    arrays = (
        positions,
        r.levels(255 * expit(rows[:, r.LOGITS]), "opacity", path, tell),
        r.levels(255 * (COLOUR_GAIN * rows[:, r.FIRST] + 0.5), "colour", path, tell),
        r.levels(16 * (log_scales + 10), "size", path, tell),
        (largest << 30 | fields[:, 0] << 20 | fields[:, 1] << 10 | fields[:, 2]).astype("<u4"),
        r.levels(128 * rows[:, r.HIGHER] + 128, "higher harmonics", path, tell),
    )
    streams = [(zstd.compress(array.tobytes()), array.nbytes) for array in arrays if array.size]
    records = {AXES: SYSTEMS.index(system, 1).to_bytes(4, "little")}
    records |= {STAGING: stored.staging.text().encode()} if stored.staging else {}
    extensions = b"".join(RECORD.pack(kind, len(data)) + data for kind, data in records.items())
    flags = EXTENDED | ANTIALIASED * bool(stored.antialiasing)
    with replacing(path) as file:
        file.write(HEADER.pack(b"NGSP", 4, len(rows), r.DEGREES[rows.shape[1] - 14], bits, flags, len(streams)))
        file.write(TABLE_PLACE.pack(HEADER.size + TABLE_PLACE.size + len(extensions)) + extensions)
        file.writelines([*(STREAM.pack(len(packed), size) for packed, size in streams), *(packed for packed, _ in streams)])
