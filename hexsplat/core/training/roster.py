"""The views that a run was begun with. Their split and times are the run's, whatever becomes of the scene's folder."""

import json
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from dataclasses import astuple, dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
from PIL import Image
from scipy.spatial import KDTree

from ..camera import Camera
from ..errors import UserError
from ..scenes import open_scene
from ..scenes.images import decode
from ..scenes.scene import SPLITS, Scene, View, listing, matches
from .record import Record, read_newest

THUMBNAILS, THUMBNAIL_SIDE = 5, 24  # they tell apart two scenes that were taken by the same cameras
UNLIKE_LEVELS, UNLIKE_SHARE = 24, 0.01  # more than encoding a photo again changes, and the share of cells that may
MOVED = 0.03  # radians, or scene scales, that a camera of the same name may have been refined by
SAME_PLACE = 1e-4  # the same, for a view that is known only by its pose


def _thumbnail(view: View) -> np.ndarray | None:
    factor = max(min(view.camera.width, view.camera.height) // (16 * THUMBNAIL_SIDE), 1)
    with suppress(UserError):
        if (pixels := decode(replace(view, mask=None, lens=None if view.frame is None else view.lens), factor)) is not None:
            image = Image.fromarray(pixels).convert("RGBa").resize((THUMBNAIL_SIDE,) * 2, Image.Resampling.BOX)
            return np.asarray(image)[..., :3]
    return None


def _alike(one: np.ndarray, other: np.ndarray) -> bool:
    """But for their exposure."""
    gain = np.clip((one.mean((0, 1)) + 1) / (other.mean((0, 1)) + 1), 0.5, 2)
    return bool((np.abs(one - gain * other).max(2) > UNLIKE_LEVELS).mean() <= UNLIKE_SHARE)


@dataclass(frozen=True, eq=False)
class Roster:
    splits: dict[str, list[View]]  # of which only the names, cameras and times count. Runs before format 3 have no names.
    thumbnails: dict[int, np.ndarray]  # by place in the training split

    @classmethod
    def of(cls, scene: Scene) -> Self:
        return cls({split: getattr(scene, split) for split in SPLITS}, {})._with_thumbnails(dict(enumerate(scene.train)))

    def _with_thumbnails(self, train: dict[int, View]) -> Self:
        places = list(train)[:: -(-len(train) // THUMBNAILS)]
        made = {place: _thumbnail(train[place]) for place in places}
        return replace(self, thumbnails={place: each for place, each in made.items() if each is not None})

    def arrays(self) -> dict[str, np.ndarray]:
        """As docs/runs.md has them."""

        def row(view: View) -> list[float]:
            pose, *lens = astuple(view.camera)
            return [*pose.ravel().tolist(), *lens, view.time]

        names = json.dumps({split: [view.name for view in views] for split, views in self.splits.items()})
        return {f"views.{split}": np.array(list(map(row, views)), float) for split, views in self.splits.items()} | {
            "views.names": np.frombuffer(names.encode(), np.uint8).copy(),
            "views.thumbnailed": np.array(list(self.thumbnails), np.int64),
            "views.thumbnails": np.array(list(self.thumbnails.values()), np.uint8),
        }

    @classmethod
    def of_arrays(cls, keys: Any, get: Callable[[str], np.ndarray]) -> Self:
        def view(name: str, row: list[float]) -> View:
            fx, fy, cx, cy, width, height, time = row[16:]
            return View(name, Path(), Camera(np.reshape(row[:16], (4, 4)), fx, fy, cx, cy, int(width), int(height)), time)

        rows = {split: get(f"views.{split}").tolist() for split in SPLITS}
        if "views.names" not in keys:
            return cls({split: [view("", row) for row in rows[split]] for split in SPLITS}, {})
        names = json.loads(get("views.names").tobytes())
        thumbnails = dict(zip(get("views.thumbnailed").tolist(), get("views.thumbnails"), strict=True))
        return cls({split: list(map(view, names[split], rows[split])) for split in SPLITS}, thumbnails)

    @classmethod
    def read(cls, folder: Path) -> Self:
        return read_newest(folder, lambda opened, record: cls.of_arrays(opened.keys(), opened.get_tensor))[0]

    def _label(self, split: str, place: int) -> str:
        return self.splits[split][place].name or f"{split} {place}"

    def cameras(self, record: Record) -> Scene:
        """The views without their photos."""
        train, val, test = (
            [replace(view, name=self._label(split, place)) for place, view in enumerate(self.splits[split])]
            for split in SPLITS
        )
        return Scene(Path(record.scene), "cameras", train, val, test)

    def find(self, record: Record) -> tuple[Scene, Self]:
        """The run's views as its scene now has them, and the roster with what an older format left out."""
        if not Path(record.scene).is_dir():
            raise UserError(f"This run's scene is no longer at {record.scene}; point to it with --scene.")
        scene = open_scene(record.scene, None, record.extent.origin)
        found = self._matched(scene.views, record.extent.scale)
        train = {place: found[view] for place, view in enumerate(self.splits["train"]) if view in found}
        other = f"{record.scene} is not the scene that this run was trained on"
        if not train or 2 * len(found) < min(len(scene.views), sum(map(len, self.splits.values()))):
            raise UserError(f"{other}: its cameras are elsewhere.")
        now = {place: _thumbnail(train[place]) for place in self.thumbnails.keys() & train.keys()}
        alike = [_alike(self.thumbnails[place], each) for place, each in now.items() if each is not None]
        if 2 * sum(alike) < len(alike):
            raise UserError(f"{other}: its photos show something else.")

        splits = {
            split: [replace(found[view], time=view.time) for view in views if view in found]
            for split, views in self.splits.items()
        }
        lost = [self._label(split, k) for split in SPLITS for k, view in enumerate(self.splits[split]) if view not in found]
        notes = scene.notes
        added = {view.name for view in scene.views}.difference(lost, (view.name for view in found.values()))
        if added := {name for name in added if not any(matches(name, each) for each in record.settings.exclude)}:
            notes = [*notes, f"Left out {listing(added)}: a run keeps the photos that it began with."]
        scene = replace(scene, train=splits["train"], val=splits["val"], test=splits["test"], skipped=lost, notes=notes)
        named = {
            split: [replace(view, name=found[view].name) if view in found else view for view in views]
            for split, views in self.splits.items()
        }
        roster = replace(self, splits=named)
        return scene, roster if self.thumbnails else roster._with_thumbnails(train)

    def _matched(self, present: list[View], scale: float) -> dict[View, View]:
        """The present view for each of its own that has one: by name or, if there is no such name, by pose."""

        def pose(view: View) -> np.ndarray:
            return (view.camera.world_from_camera[:3] / (1, 1, 1, scale)).ravel()

        own = [view for views in self.splits.values() for view in views]
        by_name = defaultdict(list)
        for view in present:
            by_name[view.name].append(view)
        found = {}
        for view in own:
            nearest = min(by_name.get(view.name, ()), key=lambda each: np.abs(pose(each) - pose(view)).max(), default=None)
            if nearest and np.abs(pose(nearest) - pose(view)).max() < MOVED:
                found[view] = nearest

        names = {view.name for view in own}
        if not (spare := [view for view in present if view.name not in names]):
            return found
        places = np.unique(list(map(pose, spare)), axis=0)
        tree = KDTree(places)
        at_place: dict[int, tuple[list[View], list[View]]] = defaultdict(lambda: ([], []))
        for side, views in enumerate(([view for view in own if view.name not in by_name], spare)):
            for view in sorted(views, key=lambda view: view.time):
                at_place[int(tree.query(pose(view), p=np.inf, distance_upper_bound=SAME_PLACE)[1])][side].append(view)
        for wanted, there in at_place.values():  # a fixed camera has many views at one pose
            by_time = {round(view.time, 9): view for view in there}
            for order, view in enumerate(wanted):
                if match := there[order] if len(there) == len(wanted) else by_time.get(round(view.time, 9)):
                    found[view] = match
        return found
