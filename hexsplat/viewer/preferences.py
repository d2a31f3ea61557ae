"""What the window remembers between launches."""

import json
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Self

from platformdirs import user_config_path

from hexsplat.core.formats.atomic import replacing

MOST_RECENT = 8
ZOOMS = (0.75, 1.0, 1.25, 1.5, 2.0)


def _file() -> Path:
    return user_config_path("hexsplat", appauthor=False) / "window.json"


@dataclass
class Preferences:
    width: int = 1600  # at 96 dots an inch
    height: int = 900
    zoom: float = 1.0  # on top of the screen's own scale
    ending: str = "loop"
    overlays: list[str] = field(default_factory=list)
    recent: list[str] = field(default_factory=list)

    @classmethod
    def load(cls) -> Self:
        """A missing or spoiled file gives the defaults: nothing in it is worth refusing to start for."""
        with suppress(OSError, ValueError, KeyError, TypeError, OverflowError):
            saved = json.loads(_file().read_bytes())
            zoom = min(ZOOMS, key=lambda each: abs(each - saved["zoom"]))
            overlays, recent = (list(map(str, saved[name])) for name in ("overlays", "recent"))
            return cls(int(saved["width"]), int(saved["height"]), zoom, str(saved["ending"]), overlays, recent)
        return cls()

    def save(self) -> None:
        with suppress(OSError), replacing(_file()) as file:
            file.write(json.dumps(asdict(self), indent=1).encode())

    def opened(self, path: Path) -> None:
        self.recent = list(dict.fromkeys([str(path.resolve()), *self.recent]))[:MOST_RECENT]
