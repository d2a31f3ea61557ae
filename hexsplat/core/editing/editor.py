"""The edits themselves. Each says in a sentence what it did."""

from typing import TYPE_CHECKING, Protocol

import torch
from torch import Tensor

from ..errors import UserError
from ..kernels.formulas.layout import DELETED, SELECTED
from ..placement import Placement
from .regions import Region

if TYPE_CHECKING:
    from ..methods.gaussians import Gaussians

OPAQUE = 0.3  # Gaussians that may be part of a floor


class Editable(Protocol):
    @property
    def gaussians(self) -> "Gaussians": ...

    def cloud(self, time: float) -> tuple[Tensor, Tensor]:
        """Means [N, 3] and opacities [N] of every Gaussian of the table. One that is absent then is where it is born."""

    def deformations(self, time: float) -> Tensor | None: ...

    def moving(self) -> Tensor:
        """[N] which of them move."""


def selection(model: Editable) -> Tensor:
    return (model.gaussians.table.marked(SELECTED) > 0) & model.gaussians.shown()


def set_selection(model: Editable, chosen: Tensor) -> str:
    chosen = chosen & model.gaussians.shown()
    model.gaussians.table.mark(SELECTED, chosen)
    return f"Selected {int(chosen.sum()):,} Gaussians." if chosen.any() else "Nothing is selected."


def select(model: Editable, region: Region, time: float, mode: str = "new") -> str:
    means = model.cloud(time)[0]
    inside = torch.from_numpy(region.contains(means.cpu().numpy())).to(means.device)
    if mode == "new":
        return set_selection(model, inside)
    return set_selection(model, selection(model) | inside if mode == "add" else selection(model) & ~inside)


def invert(model: Editable) -> str:
    return set_selection(model, ~selection(model))


def deselect(model: Editable) -> str:
    return set_selection(model, torch.zeros_like(selection(model)))


def _begin(model: Editable, placement: Placement | None) -> None:
    """A new edit, in place of any that were undone."""
    edits = model.gaussians.edits
    table = model.gaussians.table
    if edits.undone:
        table.mark(DELETED, table.marked(DELETED) * (table.marked(DELETED) <= edits.count))
    edits.add(placement)


def delete(model: Editable, chosen: Tensor | None = None, what: str = "") -> str:
    """Those, or the selection. `what` says which they are."""
    gaussians = model.gaussians
    shown = gaussians.shown()
    chosen = selection(model) if chosen is None else chosen & shown
    if not (count := int(chosen.sum())):
        return f"There are no Gaussians {what}." if what else "Nothing is selected."
    _begin(model, gaussians.edits.placement)
    gaussians.table.mark(DELETED, gaussians.table.marked(DELETED).masked_fill(chosen, gaussians.edits.count))
    set_selection(model, selection(model))
    return f"Deleted {count:,} of {int(shown.sum()):,} Gaussians{f' {what}' if what else ''}."


def keep_moving(model: Editable) -> str:
    if not (moving := model.moving()).any():
        raise UserError("Nothing in this scene moves.")
    return delete(model, ~moving, "that stand still")


def undo(model: Editable) -> str:
    if not model.gaussians.edits.count:
        return "There is no edit to undo."
    model.gaussians.edits.count -= 1
    return "Undid the last edit."


def redo(model: Editable) -> str:
    if not model.gaussians.edits.undone:
        return "There is no edit to redo."
    model.gaussians.edits.count += 1
    return "Redid the edit."


def found_placement(model: Editable) -> Placement:
    """From the cameras and the floor, even if that has been deleted."""
    means, opacities = model.cloud(0.5)
    return Placement.found(model.gaussians.extent, means[(opacities > OPAQUE) & ~model.moving()].cpu().numpy())


def level(model: Editable, placement: Placement) -> str:
    _begin(model, placement)
    return "Placed the scene; upright exports follow."
