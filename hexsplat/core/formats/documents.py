"""JSON and NumPy files that describe a capture."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tokenize import TokenError
from typing import Any

import numpy as np

from ..camera import Array
from ..errors import UserError


def read_text(file: Path) -> str:
    try:
        return file.read_text("utf-8-sig")
    except UnicodeError:
        raise UserError(f"{file} is not UTF-8 text; save it as that.") from None


def read_json(file: Path) -> Any:
    try:
        return json.loads(file.read_bytes())
    except (ValueError, RecursionError) as error:
        raise UserError(f"{file} is not valid JSON ({error}).") from None


def read_array(file: Path, columns: int | None = None) -> Array:
    try:
        rows = np.load(file, mmap_mode="r", allow_pickle=False)
        rows = rows[..., 0] if rows.shape[2:] == (1,) else rows
        if rows.ndim != 2 or columns not in (None, rows.shape[1]):
            raise ValueError(f"its shape is {rows.shape}")
        return np.array(rows, np.float64)
    except (ValueError, EOFError, AttributeError, TypeError, TokenError) as error:
        raise UserError(f"{file} is not rows of {f'{columns} ' if columns else ''}numbers ({error}).") from None


@contextmanager
def reading(place: str, layout: str) -> Iterator[None]:
    """Names the place where a key is missing or a value is of the wrong kind."""
    try:
        yield
    except KeyError as error:
        raise UserError(f"{place} has no {error}.") from None
    except (TypeError, ValueError, AttributeError, IndexError, ArithmeticError) as error:
        raise UserError(f"{place} does not follow the {layout} layout ({error}).") from None
