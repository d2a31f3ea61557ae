"""What a run says about itself, readable without PyTorch. docs/runs.md specifies the file."""

import json
from collections.abc import Callable
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any, Self

from safetensors import SafetensorError, safe_open

from ..errors import UserError
from ..extent import Extent
from ..schedule import Clock
from ..settings import Settings
from .migrations import migrated_settings

RUN_FILE, PREVIOUS_FILE = "run.safetensors", "previous.safetensors"
VERSION = 3
REOPENED = 0.75  # a longer run resumes no later in the schedule than this, so that its rates are of some use
UNHURRIED = 5000  # steps; a schedule fitted into fewer may have lost fast motion, or masked what it had not yet learned


def is_run(path: Path) -> bool:
    return (path / RUN_FILE).is_file() or (path / PREVIOUS_FILE).is_file()


@dataclass(frozen=True)
class Record:
    scene: str  # absolute path
    settings: Settings  # with the method resolved
    extent: Extent
    instants: list[float]  # the training views' distinct times
    has_test: bool  # if not, the live PSNR is of training views
    step: int = 0
    train_seconds: float = 0.0
    gaussians: int = 0
    resumed: tuple[float, float, float] = (0, 0, 0)  # step, seconds and progress at which the length was last set
    duration: float = 0.0  # seconds from time 0 to time 1, if the capture says

    @property
    def clock(self) -> Clock:
        first_step, first_second, first = self.resumed
        spans = ((self.step, first_step, self.settings.steps), (self.train_seconds, first_second, self.settings.seconds))
        share = max(1 if now >= end else max(now - start, 0) / max(end - start, 1e-9) for now, start, end in spans if end)
        return Clock(self.step, 1.0 if share == 1 else first + (1 - first) * share, self.settings.seed)

    def continued(self, **chosen: Any) -> Self:
        """With some settings changed. Under a new length, the rest of the schedule is fitted into what is left."""
        settings = self.settings.continued(**chosen)
        if (settings.steps, settings.seconds) == (self.settings.steps, self.settings.seconds):
            return replace(self, settings=settings)
        # The schedule goes back to where a run of that length would be, though not into a warm-up that had its time.
        spent = max(now / end for now, end in ((self.step, settings.steps), (self.train_seconds, settings.seconds)) if end)
        progress = self.clock.progress
        first_step, _, first = self.resumed
        hurried = self.step - first_step < UNHURRIED * (progress - first) or progress == first
        resumed = min(progress, REOPENED, spent if hurried else max(spent, settings.warm_until))
        return replace(self, settings=settings, resumed=(self.step, self.train_seconds, resumed))

    def metadata(self) -> dict[str, str]:
        return {"format": "hexsplat", "version": str(VERSION), "record": json.dumps(asdict(self))}

    @classmethod
    def of_metadata(cls, metadata: dict[str, str] | None, file: Path) -> Self:
        if not metadata or metadata.get("format") != "hexsplat":
            raise ValueError("it is not a hexsplat run")
        if (version := int(metadata["version"])) > VERSION:
            raise UserError(f"{file} is in format {version}, from a newer hexsplat; this one reads up to {VERSION}.")
        fields = json.loads(metadata["record"])
        try:
            settings = Settings(**migrated_settings(version, _tupled(fields["settings"])))
            extent = Extent(**_tupled(fields["extent"]))
        except UserError as error:
            raise ValueError(str(error).rstrip(".")) from None
        return cls(**fields | {"resumed": tuple(fields["resumed"]), "settings": settings, "extent": extent})

    @staticmethod
    def read(folder: Path) -> "Record":
        return read_newest(folder, lambda opened, record: record)[0]


def read_newest[Loaded](folder: Path, load: Callable[[Any, Record], Loaded]) -> tuple[Loaded, str]:
    """What `load` makes of the newest checkpoint that is whole, and a warning if a newer one was damaged."""
    if not is_run(folder):
        raise UserError(f"{folder} is not a run: it has no {RUN_FILE}." if folder.exists() else f"{folder} does not exist.")
    damage = ""
    for file in (folder / RUN_FILE, folder / PREVIOUS_FILE):
        try:
            with safe_open(file, "numpy") as opened:
                record = Record.of_metadata(opened.metadata(), file)
                return load(opened, record), damage and f"{damage}, so the save before it, at step {record.step:,}, is used."
        except FileNotFoundError:
            continue
        except (SafetensorError, KeyError, TypeError, ValueError, AttributeError, RuntimeError) as error:
            damage = damage or f"{file} is damaged ({error})"
    raise UserError(f"{damage or f'{folder} has no checkpoint'}.")


def _tupled(fields: dict[str, Any]) -> dict[str, Any]:
    return {name: tuple(value) if isinstance(value, list) else value for name, value in fields.items()}


def already_a_run(folder: Path) -> UserError:
    return UserError(f"{folder} already holds a run; give it as the path to continue it, or choose another --out.")
