"""Agisoft Metashape's exported cameras: an XML file beside the photos, and perhaps a PLY of points."""

from collections import Counter
from pathlib import Path
from xml.etree.ElementTree import Element, ParseError, parse

import numpy as np

from ..camera import Array
from ..errors import UserError
from ..formats.documents import reading
from .files import Photos, files_that_start
from .panoramas import panorama_lens
from .scene import Lens, Scene
from .views import Views, check_count, cloud_in, radial_lens

MOST_SKEW = 3.0  # pixels over a focal length; less than this is left out


def _files(folder: Path) -> list[Path]:
    return files_that_start(folder, "xml", rb"<document\b.*<chunk\b")


def detect(folder: Path) -> bool:
    return bool(_files(folder))


def load(folder: Path) -> Scene:
    """Of the chunk and the component with the most aligned cameras."""
    file = _files(folder)[0]
    try:
        chunks = parse(file).getroot().findall(".//chunk")
    except (ParseError, LookupError, ValueError) as error:
        raise UserError(f"{file} is not valid XML ({error}).") from None
    chunk = max(chunks, key=lambda each: len(_aligned(each)), default=Element("chunk"))
    if not (cameras := _aligned(chunk)):
        raise UserError(f"{file} has no aligned cameras.")
    check_count(cameras, file)
    component = Counter(camera.get("component_id") for camera in cameras).most_common(1)[0][0]
    views = Views(folder)
    photos = Photos(folder)
    made = []
    with reading(str(file), "Metashape"):
        own = (each.find("transform") for each in chunk.iterfind("components/component") if each.get("id") == component)
        turn, scale, shift = _similarity(
            next((each for each in (*own, chunk.find("transform")) if each is not None), Element(""))
        )
        sensors = {sensor.get("id"): sensor for sensor in chunk.iterfind("sensors/sensor")}
        for camera in (camera for camera in cameras if camera.get("component_id") == component):
            pose = _numbers(camera, "transform", "").reshape(4, 4)
            pose[:3] = turn @ pose[:3]
            pose[:3, 3] = scale * pose[:3, 3] + shift
            lens = _lens(sensors[camera.attrib["sensor_id"]], file)
            made.append(views.make(folder, photos.name_of(camera.attrib["label"]), pose, lens))
    return Scene(folder, "metashape", made, [], [], *cloud_in(folder), calibration=file)


def _aligned(chunk: Element) -> list[Element]:
    cameras = chunk.iterfind("cameras//camera")
    return [each for each in cameras if each.findtext("transform") and each.get("enabled") not in ("false", "0")]


def _numbers(parent: Element, name: str, default: str) -> Array:
    return np.array(parent.findtext(name, default).split(), float)


def _similarity(transform: Element) -> tuple[Array, float, Array]:
    """From the chunk's own coordinates to those of its exported points."""
    turn = _numbers(transform, "rotation", "1 0 0 0 1 0 0 0 1").reshape(3, 3)
    return turn, float(transform.findtext("scale", "1")), _numbers(transform, "translation", "0 0 0")


def _lens(sensor: Element, file: Path) -> Lens:
    calibrations = sorted(sensor.iterfind("calibration"), key=lambda each: each.get("class") != "adjusted")
    size = next(each for each in (*calibrations, sensor, Element("")) if each.find("resolution") is not None or not each.tag)
    width, height = (int(size.findall("resolution")[0].attrib[side]) for side in ("width", "height"))
    if (kind := sensor.get("type", "frame")) == "spherical":
        return panorama_lens(width, height)
    if kind not in ("frame", "fisheye", "equidistant_fisheye") or not calibrations:
        raise UserError(f"A sensor in {file} is {kind if calibrations else 'not calibrated'}, which is not supported.")
    terms = {each.tag: float(each.text or 0) for each in calibrations[0] if each.tag != "resolution" and not len(each)}
    cx, cy, b1, b2, k1, k2, k3, k4, p1, p2 = (terms.get(name, 0.0) for name in "cx cy b1 b2 k1 k2 k3 k4 p1 p2".split())  # noqa: SIM905
    if abs(b2) > MOST_SKEW:
        raise UserError(
            f"A sensor in {file} has a skew b2 of {b2:g}, which is not supported; optimise the cameras without it."
        )
    if "fx" in terms:  # PhotoScan, which measures from the corner
        return radial_lens(width, height, (terms["fx"], terms["fy"], cx, cy), k1, k2, p1, p2, k3, k4)
    intrinsics = (terms["f"] + b1, terms["f"], width / 2 + cx, height / 2 + cy)
    if kind == "frame":  # its p1 is OpenCV's p2
        return radial_lens(width, height, intrinsics, k1, k2, p2, p1, k3, k4)
    return Lens("THIN_PRISM_FISHEYE", width, height, (*intrinsics, k1, k2, p2, p1, k3, k4, 0, 0))
