import numpy as np
import pytest
import torch

from core.errors import UserError
from core.formats.ply import read_ply, write_ply
from tests.samples import random_splats


@pytest.mark.parametrize("degree", range(4))
def test_what_is_written_is_read_back_to_the_bit(tmp_path, degree):
    write_ply(tmp_path / "a.ply", splats := random_splats(37, degree))
    assert torch.equal(read_ply(tmp_path / "a.ply").rows(), splats.rows())


def test_the_bytes_are_in_inrias_order(tmp_path):
    write_ply(tmp_path / "a.ply", splats := random_splats(5))
    header, _, body = (tmp_path / "a.ply").read_bytes().partition(b"end_header\n")
    assert header.split(b"\n")[2] == b"element vertex 5" and b"property float f_rest_44\nproperty float opacity" in header
    colours = [splats.harmonics[:, 0], splats.harmonics[:, 1:].mT.flatten(1)]
    expected = [splats.means, torch.zeros(5, 3), *colours, splats.logits[:, None], splats.log_scales, splats.quats]
    np.testing.assert_array_equal(np.frombuffer(body, "<f4").reshape(5, 62), torch.cat(expected, 1))


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        (b"vertex 5", b"vertex 1000000000", "cut short"),
        (b"scale_0", b"red", "point cloud or a mesh"),
        (b"binary_little_endian", b"ascii", "not binary"),
        (b"ply\n", b"PK\n", "not a PLY"),
    ],
)
def test_what_is_no_splat_file_is_named(tmp_path, old, new, cause):
    write_ply(file := tmp_path / "a.ply", random_splats(5))
    file.write_bytes(file.read_bytes().replace(old, new, 1))
    with pytest.raises(UserError, match=cause):
        read_ply(file)
