"""JSON files that describe a capture."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from ..errors import UserError


def read_json(file: Path) -> Any:
    try:
        return json.loads(file.read_bytes())
    except (ValueError, RecursionError) as error:
        raise UserError(f"{file} is not valid JSON ({error}).") from None


@contextmanager
def reading(place: str, layout: str) -> Iterator[None]:
    """Names the place where a key is missing or a value is of the wrong kind."""
    try:
        yield
    except KeyError as error:
        raise UserError(f"{place} has no {error}.") from None
    except (TypeError, ValueError, AttributeError, IndexError, ArithmeticError) as error:
        raise UserError(f"{place} does not follow the {layout} layout ({error}).") from None
