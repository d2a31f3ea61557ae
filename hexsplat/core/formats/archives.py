"""ZIP files that hold splats."""

import json
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

from PIL import Image

from ..errors import UserError
from .documents import reading

LONGEST_META = 1 << 24
DAMAGE = (zipfile.BadZipFile, zlib.error, OSError, EOFError, SyntaxError, RuntimeError, Image.DecompressionBombError)


@contextmanager
def unpacking(path: Path, kind: str) -> Iterator[Path | zipfile.Path]:
    """The folder of an archive, or that of a loose meta.json. Whatever is wrong inside is told of the path."""
    path.stat()
    try:
        with reading(str(path), kind):
            if path.suffix == ".json":
                yield path.parent
            else:
                with zipfile.ZipFile(path) as archive:
                    yield zipfile.Path(archive)
    except DAMAGE as error:
        raise UserError(f"{path} is cut short or damaged ({error}).") from None


def meta_in(folder: Path | zipfile.Path, name: str = "meta.json") -> Any:
    with (folder / name).open("rb") as file:
        return json.loads(file.read(LONGEST_META))


def pack(file: BinaryIO, meta: dict[str, Any], members: Mapping[str, bytes], compression: int) -> None:
    """The same contents give the same bytes."""
    with zipfile.ZipFile(file, "w") as archive:
        for name, data in {"meta.json": json.dumps(meta, separators=(",", ":")).encode(), **members}.items():
            archive.writestr(zipfile.ZipInfo(name), data, compression, 7)
