import numpy as np
import psutil
import pycolmap
import pytest
from PIL import ExifTags, Image, ImageFilter
from scipy.spatial.distance import pdist

from hexsplat.core.camera import Camera
from hexsplat.core.errors import UserError
from hexsplat.core.scenes import open_scene
from hexsplat.core.solving.prepare import prepare
from hexsplat.core.solving.sfm import triangulate
from hexsplat.core.training.plan import Source
from hexsplat.core.training.session import Session
from tests.scenes import writers

POSES = list(writers.room_poses(8))


def assert_walk_is_recovered(scene):
    found, true = pdist([view.camera.eye for view in scene.train]), pdist([pose[:3, 3] for pose in POSES])
    np.testing.assert_allclose(found / found.mean(), true / true.mean(), atol=0.01)
    assert (scene.train[0].camera.fx, scene.train[0].camera.fy) == pytest.approx((260, 260), rel=0.04)
    assert len(scene.points) > 100 and scene.train[0].camera.width > scene.train[0].camera.height


def photos(folder):
    folder.mkdir()
    for k, pose in enumerate(POSES):
        writers.textured_room(pose).save(folder / f"photo {k}.jpg", quality=95)
    return folder


def test_a_still_video_keeps_its_rotation_and_only_its_sharp_frames(tmp_path):
    sharp = [writers.textured_room(pose).rotate(90, expand=True) for pose in POSES]
    pictures = [each for picture in sharp for each in (picture.filter(ImageFilter.BoxBlur(4)), picture)]
    video = writers.video(tmp_path / "clip.mp4", pictures, rotation=-90)
    assert prepare(video, tmp_path / "scene", frames=8, moving=False).startswith("Placed 8 of 8 images.")
    assert_walk_is_recovered(scene := open_scene(tmp_path / "scene"))
    assert np.abs(np.asarray(Image.open(scene.train[0].path), int) - writers.textured_room(POSES[0])).mean() < 4


def test_a_folder_of_photos_opens_as_a_scene_and_says_how_many_were_placed(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Image.new("RGB", (320, 240)).save(photos(tmp_path / "photos") / "lens cap.jpg")
    told = []
    session = Session(Source(tmp_path / "photos", device="cpu"), tell=told.append)
    session.close()
    assert told[0].startswith("Placed 8 of 9 images.")
    assert_walk_is_recovered(session.trainer.scene)


def test_cancelling_or_failing_leaves_no_folder_and_no_process(tmp_path):
    def cancel(share):
        if share >= 0.1:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        prepare(photos(tmp_path / "photos"), tmp_path / "scene", cancel)
    assert not any("sfm_worker" in " ".join(child.cmdline()) for child in psutil.Process().children())
    for file in (tmp_path / "photos").iterdir():
        Image.new("RGB", (64, 64)).save(file)
    with pytest.raises(UserError, match="No cameras were found"):
        prepare(tmp_path / "photos", tmp_path / "scene")
    assert [path.name for path in tmp_path.iterdir()] == ["photos"]


def test_triangulated_points_lie_on_the_walls():
    shots = [(Camera(pose, 260, 260, 160, 120, 320, 240), np.asarray(writers.textured_room(pose))) for pose in POSES[::2]]
    points, _ = triangulate(shots)
    assert len(points) > 100 and np.median(np.abs(np.abs(points).max(1) - 6)) < 0.05


def test_turned_photos_keep_their_focal_length_and_their_masks(tmp_path):
    (tmp_path / "photos").mkdir()
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    exif.get_ifd(ExifTags.IFD.Exif)[ExifTags.Base.FocalLengthIn35mmFilm] = 28
    mask = Image.fromarray(np.broadcast_to(np.arange(320) >= 20, (240, 320)).copy())
    for k, pose in enumerate(POSES):
        writers.textured_room(pose).rotate(90, expand=True).save(tmp_path / f"photos/{k}.jpg", quality=95, exif=exif)
    mask.rotate(90, expand=True).save(tmp_path / "photos/2.jpg.mask.png")
    assert prepare(tmp_path / "photos", tmp_path / "scene") == "Placed 8 of 8 images."
    assert_walk_is_recovered(scene := open_scene(tmp_path / "scene"))
    solvers = pycolmap.infer_camera_from_image(scene.train[0].path)
    assert solvers.has_prior_focal_length and solvers.focal_length == pytest.approx(260, rel=0.02)
    np.testing.assert_array_equal(Image.open(scene.train[2].mask).convert("1"), mask)
