"""File names, and the numbers that C libraries print."""

import re
from collections.abc import Iterable
from pathlib import Path

# Microsoft's spellings of what is not finite, such as -nan(ind), 1.#QNAN and -1.#IND00.
_NOT_FINITE = re.compile(r"(nan\(\w*\)|1\.#[A-Z]+\d*(e[-+]\d+)?)(?!\S)")


def in_natural_order(paths: Iterable[Path]) -> list[Path]:
    return sorted(paths, key=lambda path: re.sub(r"\d+", lambda digits: digits[0].zfill(20), path.as_posix()))


def with_plain_nans(text: str) -> str:
    return _NOT_FINITE.sub("nan", text)
