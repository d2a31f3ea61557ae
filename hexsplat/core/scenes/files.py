"""Finding the file that a capture means, after it has passed through other systems and tools."""

import os
import re
import unicodedata
from contextlib import suppress
from pathlib import Path, PurePosixPath

from ..formats.photos import EXTENSIONS


def plain(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()


def images_in(folder: Path) -> list[Path]:
    return sorted(path for path in folder.glob("[!.]*") if path.suffix.lower() in EXTENSIONS)


def reduction_of(folder: Path) -> int:
    """4 for images_4, 1 for images."""
    return int(found[1]) if (found := re.fullmatch(r".*_([1-9]\d?)", folder.name)) else 1


def fullest_folder(images: Path) -> Path:
    """The folder, or if it is missing or empty the least reduced of its copies, such as images_4."""
    candidates = [images, *sorted(images.parent.glob(f"{images.name}_[0-9]*/"), key=reduction_of)]
    return next((folder for folder in candidates if any(folder.glob("[!.]*"))), images)


class Finder:
    """Forgives backslashes, letter case, the form of accents, and an image's extension. Lists each folder once."""

    def __init__(self) -> None:
        self._listings: dict[Path, tuple[set[str], dict[str, str]]] = {}
        self._folders: dict[tuple[Path, PurePosixPath], Path] = {}

    def _listing(self, folder: Path) -> tuple[set[str], dict[str, str]]:
        if folder not in self._listings:
            names: list[str] = []
            with suppress(OSError, ValueError):
                names = sorted(os.listdir(folder))  # noqa: PTH208 - only the names are wanted
            self._listings[folder] = set(names), {plain(each): each for each in names}
        return self._listings[folder]

    def names_in(self, folder: Path) -> list[str]:
        return sorted(self._listing(folder)[0])

    def _entry(self, folder: Path, name: str) -> str | None:
        exact, forgiving = self._listing(folder)
        return name if name in exact else forgiving.get(plain(name))

    def folder(self, root: Path, name: str) -> Path:
        return self._folder(root, PurePosixPath(name))

    def _folder(self, root: Path, relative: PurePosixPath) -> Path:
        if (root, relative) not in self._folders:
            folder = root
            for part in relative.parts:
                folder /= self._entry(folder, part) or part
                if plain(part) in ("images", "masks", "depths"):
                    folder = fullest_folder(folder)
            self._folders[root, relative] = folder
        return self._folders[root, relative]

    def find(self, root: Path, name: str) -> Path | None:
        wanted = PurePosixPath(name.replace("\\", "/"))
        folder = self._folder(root, wanted.parent)
        stem = wanted.stem if wanted.suffix.lower() in EXTENSIONS else wanted.name
        names = [wanted.name] * (stem != wanted.name) + [stem + extension for extension in EXTENSIONS] + [wanted.name]
        return next((folder / entry for each in names if (entry := self._entry(folder, each))), None)
