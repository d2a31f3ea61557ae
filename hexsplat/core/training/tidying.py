"""The edits that need a session's cameras or photos. Long work is a generator of the share done."""

from collections.abc import Generator
from dataclasses import replace

from torch import Tensor

from ..editing import cleaning, editor
from ..editing.survey import survey
from .session import Session


def remove_floaters(session: Session, keep: bool = True) -> Generator[float, None, None]:
    """Unless it is to `keep`, the edit is not saved with the run."""
    surveyed = None
    scene = session.status().scene
    wrong: Tensor | bool = False
    if scene and (session.record or not session.instants):
        seen = (session.editable(0), scene.train, session.downscale, session.renderer.background)
        if scene.has_photos:
            surveyed, wrong = yield from cleaning.contradicted(*seen)
        else:
            surveyed = yield from survey(*seen)
    session.tell(
        session.edit(lambda model: editor.delete(model, cleaning.idle(model, surveyed) | wrong, "that float"), keep)
    )
    yield 1.0


def keep_subject(session: Session) -> str:
    views = session.cameras.train if session.cameras else []
    return session.edit(lambda model: editor.delete(model, ~cleaning.subject(model, views), "outside the subject"))


def level(session: Session) -> str:
    """From the cameras and the floor, at the scale that it has."""
    found = editor.found_placement(session.editable(0))
    scale = session.placement.scale if session.placement else 1.0
    return session.edit(lambda model: editor.level(model, replace(found, scale=scale)))
