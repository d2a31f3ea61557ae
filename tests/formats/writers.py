"""Splat files written from their specifications, without the product's code."""

import gzip
import io
import json
import struct
import zipfile

import numpy as np
from PIL import Image

KINDS = {"f4": "float", "f8": "double", "u1": "uchar"}


def inria_columns(splats):
    rest = splats.harmonics[:, 1:].mT.flatten(1)
    groups = {"f_dc": splats.harmonics[:, 0], "f_rest": rest, "scale": splats.log_scales, "rot": splats.quats}
    columns = dict(zip("xyz", splats.means.T, strict=True)) | {"opacity": splats.logits}
    columns |= {f"{name}_{k}": column for name, values in groups.items() for k, column in enumerate(values.T)}
    return {name: column.numpy().copy() for name, column in columns.items()}


def ply(path, columns, form="binary_little_endian", newline="\n", after=""):
    records = np.rec.fromarrays(list(columns.values()), names=list(columns))
    lines = ["ply", f"format {form} 1.0", "comment Vertical Axis: z", f"element vertex {len(records)}"]
    lines += [f"property {KINDS[column.dtype.str[1:]]} {name}" for name, column in columns.items()]
    body = records.astype(records.dtype.newbyteorder(">" if "big" in form else "<")).tobytes()
    if form == "ascii":
        body = "".join(" ".join(map(str, row)) + newline for row in records.tolist()).encode()
    path.write_bytes(newline.join([*lines, *after.splitlines(), "end_header", ""]).encode() + body)
    return path


def spz(path, version):
    """One splat of degree 1. In the file's axes it is at (1.5, -2, 0.25), turned 60° about z."""
    position = (
        np.float16([1.5, -2, 0.25]).tobytes()
        if version == 1
        else b"".join(int(x * 4096).to_bytes(3, "little", signed=True) for x in (1.5, -2, 0.25))
    )
    turn = bytes([128, 128, 191]) if version < 3 else struct.pack("<I", 3 << 30 | 361)
    arrays = [
        position,
        bytes([204]),
        bytes([166, 128, 89]),
        bytes([96, 112, 128]),
        turn,
        bytes([192] * 3 + [128] * 3 + [96, 128, 160]),
    ]
    header = struct.pack("<4sIIBBB", b"NGSP", version, 1, 1, 12, 0)
    if version < 4:
        path.write_bytes(gzip.compress(header + b"\0" + b"".join(arrays), mtime=0))
    else:
        from compression import zstd

        streams = list(map(zstd.compress, arrays))
        table = b"".join(struct.pack("<QQ", len(stream), len(array)) for stream, array in zip(streams, arrays, strict=True))
        path.write_bytes(header + struct.pack("<BI12x", 6, 32) + table + b"".join(streams))
    return path


def sog(path):
    """Three splats; the second has values that the test knows. Codebook entry k is k / 100 - 1."""
    second = {
        "means_l": (255, 0, 0, 255),
        "means_u": (255, 0, 128, 255),
        "scales": (0, 50, 100, 255),
        "quats": (128, 128, 218, 252),
    }
    images = {
        name: np.uint8([[[1, 1, 1, 255], pixel], [[2, 2, 2, 255]] * 2])
        for name, pixel in (second | {"sh0": (200, 100, 0, 204)}).items()
    }
    images["labels"] = np.uint8([[[0, 0, 0, 255], [1, 1, 0, 255]], [[0, 0, 0, 255]] * 2])
    images["centroids"] = np.full((5, 192, 4), 100, np.uint8)
    images["centroids"][4, 3:6, :3] = 100 + np.arange(9).reshape(3, 3)
    book = {"codebook": [k / 100 - 1 for k in range(256)]}
    meta = {
        "version": 2,
        "count": 3,
        "means": {"mins": [-1] * 3, "maxs": [1] * 3, "files": ["means_l.webp", "means_u.webp"]},
    }
    meta |= {name: {"files": [f"{name}.webp"], **book} for name in ("scales", "quats", "sh0")}
    meta["shN"] = {"count": 320, "bands": 1, "files": ["centroids.webp", "labels.webp"], **book}
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr(zipfile.ZipInfo("meta.json"), json.dumps(meta))
        for name, pixels in images.items():
            Image.fromarray(pixels).save(file := io.BytesIO(), "webp", lossless=True, exact=True)
            archive.writestr(zipfile.ZipInfo(f"{name}.webp"), file.getvalue())
    return path
