"""One web page that holds a scene and its player, and needs nothing else. `web/` has the player's source."""

import html
from base64 import b64encode
from io import BytesIO
from pathlib import Path
from string import Template

from ..errors import UserError, printable
from . import rows as r
from .atomic import replacing
from .compact import pack_compact

ASSETS = Path(__file__).parents[2] / "assets" / "page"
MOST_BYTES = 350_000_000  # as text they must fit one string of a browser's


def write_page(path: Path, stored: r.Stored, tell: r.Tell) -> None:
    """It is named after its own file, and says nothing of where it was made."""
    pack_compact(scene := BytesIO(), stored)
    if scene.tell() > MOST_BYTES:
        raise UserError(f"{len(stored.rows):,} splats are too many for a web page; crop them, or write .sog.")
    text = Template((ASSETS / "page.html").read_text("utf-8")).substitute(
        title=html.escape(printable(path.stem)),
        scene=b64encode(scene.getbuffer()).decode(),
        player=b64encode((ASSETS / "player.js.gz").read_bytes()).decode(),
    )
    with replacing(path) as file:
        file.write(text.encode())
