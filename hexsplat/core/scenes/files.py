"""Finding the file that a capture means, after it has passed through other systems and tools."""

import os
import re
import unicodedata
from collections import defaultdict
from contextlib import suppress
from pathlib import Path, PurePosixPath

from ..errors import UserError
from ..formats.photos import EXR, EXTENSIONS

LITTER = (".db", ".ini")  # Windows' Thumbs.db and desktop.ini
SNIFFED = 4096  # bytes
DEEPEST = 3  # folders below a scene's in which a photo is looked for by its name


def files_that_start(folder: Path, extension: str, pattern: bytes) -> list[Path]:
    """Those with that near their start, in any encoding; cameras.EXTENSION first."""

    def starts(file: Path) -> bool:
        with suppress(OSError), file.open("rb") as opened:
            return bool(re.search(pattern, opened.read(SNIFFED).replace(b"\0", b""), re.DOTALL | re.IGNORECASE))
        return False

    files = sorted(folder.glob(f"[!.]*.{extension}", case_sensitive=False), key=lambda file: (file.stem != "cameras", file))
    return list(filter(starts, files))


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
    return next(
        (folder for folder in candidates if any(path.suffix.lower() not in LITTER for path in folder.glob("[!.]*"))), images
    )


class Photos:
    """The photos below a folder, for a tool that gives only their names, perhaps without extension."""

    def __init__(self, folder: Path) -> None:
        found = (path for depth in range(DEEPEST + 1) for path in sorted(folder.glob("[!.]*/" * depth + "[!.]*")))
        self._names: dict[str, list[PurePosixPath]] = defaultdict(list)
        for path in (path for path in found if path.suffix.lower() in (*EXTENSIONS, EXR)):
            relative = PurePosixPath(path.relative_to(folder).as_posix())
            if not any(word in plain(part) for part in relative.parent.parts for word in ("mask", "depth", "segmentation")):
                self._names[plain(path.stem)].append(relative)

    def name_of(self, label: str) -> str:
        """Its path from that folder, or the label if there is none."""
        wanted = PurePosixPath(label.replace("\\", "/"))
        found = self._names.get(plain(wanted.name)) or self._names.get(plain(wanted.stem), [])
        found = [path for path in found if path.parent.name == wanted.parent.name != ""] or found
        found = [path for path in found if plain(path.name) == plain(wanted.name)] or found
        least = min((reduction_of(Path(path.parent)) for path in found), default=1)
        found = [
            path for path in found if plain(path.parts[0]).startswith("images") and reduction_of(Path(path.parent)) == least
        ] or found
        if len({path.parent for path in found}) > 1:
            raise UserError(f"The photo {label} may be {found[0]} or {found[-1]}; give the photos names of their own.")
        return str(found[0]) if found else label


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
