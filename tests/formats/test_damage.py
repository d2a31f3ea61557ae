"""Whatever is done to a file that we parse, reading it gives a result or a sentence."""

import gzip
from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hexsplat.core.errors import UserError
from hexsplat.core.formats.camera_paths import read_path, write_path
from hexsplat.core.formats.splat_files import read_splats
from hexsplat.core.path import CameraPath, Shot
from hexsplat.core.training.plan import Plan
from hexsplat.core.training.runs import Run
from tests.formats import writers
from tests.samples import STORED, random_splats, save_splats
from tests.scenes import writers as scenes


def camera_path(folder):
    write_path(folder / "path.json", CameraPath(tuple(Shot(pose, 1, 0, 0.1) for pose in scenes.poses(2)), fps=10))
    return folder / "path.json"


def stored_run(folder):
    (folder / "run.safetensors").write_bytes((STORED / "gaussians/run.safetensors").read_bytes())
    return folder / "run.safetensors"


def in_scene(write, name, depth=0, **more):
    return lambda folder: write(folder, **more) / name, lambda file: Plan.of(file.parents[depth])


FORMATS = {
    **{
        ending: (lambda folder, ending=ending: save_splats(folder / f"a{ending}", random_splats(3, 1)), read_splats)
        for ending in (".ply", ".compressed.ply", ".splat", ".spz")
    },
    "text ply": (
        lambda folder: writers.ply(folder / "a.ply", writers.inria_columns(random_splats(3, 0)), "ascii"),
        read_splats,
    ),
    "spz 4": (lambda folder: writers.spz(folder / "a.spz", 4), read_splats),
    "sog": (lambda folder: writers.sog(folder / "a.sog"), read_splats),
    "camera path": (camera_path, lambda file: read_path(file).frames),
    "run": (stored_run, lambda file: Run.read(file.parent)),
    **{
        f"{name}.{kind}": in_scene(scenes.colmap, f"sparse/0/{name}.{kind}", 2, text=kind == "txt", points=3, radial=0.1)
        for name in ("cameras", "images", "points3D")
        for kind in ("bin", "txt")
    },
    "blender": in_scene(scenes.blender, "transforms_train.json"),
    "nerfstudio": in_scene(scenes.nerfstudio, "transforms.json"),
    "llff": in_scene(scenes.llff, "poses_bounds.npy"),
    "panoptic": in_scene(scenes.panoptic, "train_meta.json", instants=1),
    "nerfies": in_scene(scenes.nerfies, "camera/001.json", 1),
}
EDITS = st.tuples(
    st.floats(0, 1),
    st.sampled_from([b"", b"\0", b"\xff\xff\xff\x7f", b"-", b"9", b"e99", b"\n", b'"']) | st.binary(max_size=3),
    st.integers(0, 4),
)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", FORMATS)
def test_mutated_and_truncated_files(tmp_path, name):
    write, read = FORMATS[name]
    file = write(tmp_path)
    read(file)
    zipped = file.read_bytes()[:2] == b"\x1f\x8b"
    whole = gzip.decompress(file.read_bytes()) if zipped else file.read_bytes()

    @settings(max_examples=80)
    @given(st.lists(EDITS, min_size=1, max_size=3), st.just(1) | st.floats(0, 1))
    def check(edits, kept):
        data = bytearray(whole)
        for place, new, length in edits:
            data[int(place * len(data)) : int(place * len(data)) + length] = new
        file.write_bytes((gzip.compress(data) if zipped else data)[: max(int(kept * 2 * len(data)), 0)])
        with suppress(UserError):
            assert np.isfinite(getattr(read(file), "rows", 0)).all()

    check()
