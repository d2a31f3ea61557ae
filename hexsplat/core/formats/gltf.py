"""Splats in binary glTF, by KHR_gaussian_splatting. Its +Y is up: half a turn about z from the axes of PLY files."""

import json
import struct
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from scipy.spatial.transform import Rotation
from scipy.special import expit, logit

from ..antialiasing import Antialiasing
from ..camera import OPENGL_FROM_OPENCV, Camera
from ..constants import Y0
from ..errors import UserError
from . import rows as r
from .atomic import replacing
from .documents import reading
from .staging import KEY, Staging

NAME = "KHR_gaussian_splatting"
GLTF_FROM_PLY = np.diag([-1.0, -1.0, 1.0])
HEADER, CHUNK = struct.Struct("<4sII"), struct.Struct("<I4s")
COMPONENTS = {5120: "i1", 5121: "u1", 5122: "<i2", 5123: "<u2", 5125: "<u4", 5126: "<f4"}
TYPES = {"SCALAR": 1, "VEC3": 3, "VEC4": 4}
HARMONICS = [f"{NAME}:SH_DEGREE_{band}_COEF_{k}" for band in range(4) for k in range(2 * band + 1)]
POINTS, FLOAT, VERTICES = 0, 5126, 34962


def read_glb(path: Path) -> r.Stored:
    """Every primitive of splats in its scene, where its node puts it."""
    data = np.fromfile(path, np.uint8)
    with reading(str(path), "glTF"):
        if len(data) < HEADER.size + CHUNK.size or HEADER.unpack_from(data)[:2] != (b"glTF", 2):
            raise UserError(f"{path} is not binary glTF 2.")
        if HEADER.unpack_from(data)[2] > len(data):
            raise UserError(f"{path} is cut short.")
        end = HEADER.size + CHUNK.size + CHUNK.unpack_from(data, HEADER.size)[0]
        document = json.loads(data[HEADER.size + CHUNK.size : end].tobytes())
        if unknown := set(document.get("extensionsRequired", ())) - {NAME, "KHR_mesh_quantization"}:
            raise UserError(f"{path} needs {min(unknown)}, which is not supported; save it without.")
        found = list(_primitives(document))
        if not found:
            raise UserError(f"{path} holds no splats: nothing in it uses {NAME}.")
        r.check_count(path, sum(int(document["accessors"][each["attributes"]["POSITION"]]["count"]) for each, _ in found))
        parts = [_placed(_rows_of(document, data[end + CHUNK.size :], each), matrix) for each, matrix in found]
        width = max(part.shape[1] for part in parts)
        extras = document["asset"].get("extras")
    extras = extras if isinstance(extras, dict) else {}
    rows = np.vstack([np.pad(part, ((0, 0), (0, width - part.shape[1]))) for part in parts])
    return r.Stored(rows, Antialiasing() if extras.get("antialiased") else None, staging=Staging.of(extras.get(KEY)))


def _primitives(document: dict[str, Any]) -> Iterator[tuple[dict[str, Any], np.ndarray]]:
    nodes = document.get("nodes", [])
    roots = document["scenes"][document.get("scene", 0)].get("nodes", []) if document.get("scenes") else []
    waiting = [(number, np.eye(4)) for number in roots]
    met = set()
    for number, outer in waiting:
        if number in met:
            raise ValueError("a node has two parents")
        met.add(number)
        node = nodes[number]
        own = np.reshape(node.get("matrix", np.eye(4)), (4, 4)).T.astype(float)
        if "matrix" not in node:
            own[:3, :3] = Rotation.from_quat(node.get("rotation", (0, 0, 0, 1))).as_matrix() * node.get("scale", 1)
            own[:3, 3] = node.get("translation", 0)
        waiting += [(child, outer @ own) for child in node.get("children", ())]
        for primitive in document["meshes"][node["mesh"]]["primitives"] if "mesh" in node else ():
            if NAME in primitive.get("extensions", ()):
                yield primitive, outer @ own


def _placed(rows: r.Rows, matrix: np.ndarray) -> r.Rows:
    linear = GLTF_FROM_PLY @ matrix[:3, :3]
    scale = float(np.cbrt(np.linalg.det(linear)))
    if not (scale > 0 and np.allclose(linear @ linear.T / scale**2, np.eye(3), atol=1e-3)):
        raise ValueError("a node mirrors or stretches its splats")
    return r.transformed(rows, linear / scale, scale, GLTF_FROM_PLY @ matrix[:3, 3])


def _rows_of(document: dict[str, Any], buffer: np.ndarray, primitive: dict[str, Any]) -> r.Rows:
    def array(number: int) -> np.ndarray:
        accessor = document["accessors"][number]
        view = document["bufferViews"][accessor["bufferView"]]
        if "sparse" in accessor or "uri" in document["buffers"][view["buffer"]]:
            raise ValueError("its data is sparse, or in another file")
        kind = np.dtype(COMPONENTS[accessor["componentType"]])
        width = TYPES[accessor["type"]]
        start = view.get("byteOffset", 0) + accessor.get("byteOffset", 0)
        strides = (max(view.get("byteStride", 0), width * kind.itemsize), kind.itemsize)
        values = np.ndarray((accessor["count"], width), kind, buffer, start, strides)
        return (values / np.float32(np.iinfo(kind).max)).clip(-1) if accessor.get("normalized") else values

    attributes = primitive["attributes"]
    count = max(k * k for k in range(1, 5) if k == 1 or HARMONICS[k * k - 1] in attributes)
    scales, quats, opacities = (array(attributes[f"{NAME}:{name}"]) for name in ("SCALE", "ROTATION", "OPACITY"))
    harmonics = [array(attributes[name]) for name in HARMONICS[:count]]
    if primitive["extensions"][NAME].get("colorSpace") == "lin_rec709_display":
        light = (0.5 + Y0 * harmonics[0]).clip(1e-3)
        slope = 1.055 / 2.4 * light ** (1 / 2.4 - 1)
        harmonics = [(1.055 * light ** (1 / 2.4) - 0.555) / Y0, *(each * slope for each in harmonics[1:])]
    parts = (array(attributes["POSITION"]), np.log(scales), np.roll(quats, 1, 1), logit(opacities.clip(0, 1)), *harmonics)
    rows = r.assembled(*parts)
    if rows.shape[1] != 11 + 3 * count:
        raise ValueError("an attribute is of the wrong type")
    return rows[np.unique(array(primitive["indices"]))] if "indices" in primitive else rows


def write_glb(path: Path, stored: r.Stored, tell: r.Tell) -> None:
    if not len(stored.rows):
        raise UserError(f"No splats are left, and {path.name} cannot be empty.")
    rows = r.transformed(stored.rows, GLTF_FROM_PLY)
    arrays = {
        "POSITION": rows[:, r.MEANS],
        f"{NAME}:ROTATION": np.roll(r.unit_quats(rows), -1, 1),
        f"{NAME}:SCALE": np.exp(rows[:, r.LOG_SCALES]),
        f"{NAME}:OPACITY": expit(rows[:, r.LOGITS]),
        **dict(zip(HARMONICS, rows[:, r.FIRST.start :].reshape(len(rows), -1, 3).transpose(1, 0, 2), strict=False)),
        "COLOR_0": (0.5 + Y0 * rows[:, r.FIRST]).clip(0, 1) ** 2.2,  # for a reader that shows only points
    }
    sizes = [4 * array.size for array in arrays.values()]
    names = {width: name for name, width in TYPES.items()}
    accessors = [
        {"bufferView": k, "componentType": FLOAT, "count": len(rows), "type": names[array.shape[1]]}
        for k, array in enumerate(arrays.values())
    ]
    accessors[0] |= {"min": rows[:, r.MEANS].min(0).tolist(), "max": rows[:, r.MEANS].max(0).tolist()}
    extension = {NAME: {"kernel": "ellipse", "colorSpace": "srgb_rec709_display"}}
    primitive = {"mode": POINTS, "attributes": {name: k for k, name in enumerate(arrays)}, "extensions": extension}
    extras = {"antialiased": bool(stored.antialiasing)} | ({KEY: stored.staging.fields()} if stored.staging else {})
    document: dict[str, Any] = {
        "asset": {"version": "2.0", "generator": "hexsplat", "extras": extras},
        "extensionsUsed": [NAME],
        "scene": 0,
        "scenes": [{"nodes": [0]}],
        "nodes": [{"mesh": 0}],
        "meshes": [{"primitives": [primitive]}],
        "accessors": accessors,
        "bufferViews": [
            {"buffer": 0, "byteOffset": sum(sizes[:k]), "byteLength": size, "target": VERTICES}
            for k, size in enumerate(sizes)
        ],
        "buffers": [{"byteLength": sum(sizes)}],
    }
    if stored.staging:
        extent = stored.staging.extent
        pose = (
            Camera.looking_at(extent.eye, extent.focus, extent.up, extent.fov, 1, 1).world_from_camera @ OPENGL_FROM_OPENCV
        )
        pose[:3] = GLTF_FROM_PLY @ pose[:3]
        document["cameras"] = [{"type": "perspective", "perspective": {"yfov": extent.fov, "znear": extent.closest}}]
        document["nodes"].append({"camera": 0, "matrix": pose.T.ravel().tolist()})
        document["scenes"][0]["nodes"].append(1)
    text = json.dumps(document).encode()
    text += b" " * (-len(text) % 4)
    if (length := HEADER.size + 2 * CHUNK.size + len(text) + sum(sizes)) >= 2**32:
        raise UserError(f"{len(rows):,} splats are past the 4 GB that {path.name} can hold; write .sog or .ply.")
    with replacing(path) as file:
        file.write(
            HEADER.pack(b"glTF", 2, length) + CHUNK.pack(len(text), b"JSON") + text + CHUNK.pack(sum(sizes), b"BIN\0")
        )
        for array in arrays.values():
            file.write(array.astype("<f4").tobytes())
