"""What a run remembers of its training. Rows are only ever appended, so another thread may read them."""

import csv
import io
from dataclasses import dataclass, field
from pathlib import Path

from ..formats.atomic import replacing

STEP, SECONDS, LOSS, WORKLOAD, MEMORY = range(5)
# A stored event is its place here, so new ones go at the end.
EVENTS = ("continue", "change settings", "densify", "prune", "reset opacity", "update mask", "grow grid")
RECENT = 25  # rows over which the present speed is taken


@dataclass(frozen=True, eq=False)
class History:
    training: list[list[float]] = field(default_factory=list)  # step, seconds, loss, the model's workload, megabytes
    scores: list[list[float]] = field(default_factory=list)  # step, PSNR
    events: list[list[float]] = field(default_factory=list)  # step, place in EVENTS

    def speed(self) -> float:
        """Steps a second, lately."""
        rows = self.training[-RECENT:]
        seconds = rows[-1][SECONDS] - rows[0][SECONDS] if rows else 0
        return (rows[-1][STEP] - rows[0][STEP]) / seconds if seconds else 0.0

    def write_csv(self, file: Path, workload: str) -> None:
        """A row for each step at which anything was noted."""
        rows: dict[float, dict[str, object]] = {}
        before = [0.0, 0.0]
        for step, seconds, loss, level, megabytes in list(self.training):
            speed = (step - before[0]) / (seconds - before[1]) if seconds > before[1] else ""
            rows[step] = {
                "seconds": seconds,
                "loss": loss,
                workload: level,
                "steps_per_second": speed,
                "megabytes": megabytes,
            }
            before = [step, seconds]
        for step, score in list(self.scores):
            rows.setdefault(step, {})["psnr"] = score
        for step, event in list(self.events):
            row = rows.setdefault(step, {})
            row["event"] = f"{row.get('event', '')}; {EVENTS[int(event)]}".lstrip("; ")
        text = io.StringIO()
        writer = csv.DictWriter(
            text, ["step", "seconds", "loss", "psnr", workload, "steps_per_second", "megabytes", "event"]
        )
        writer.writeheader()
        writer.writerows({"step": int(step), **rows[step]} for step in sorted(rows))
        with replacing(file) as opened:
            opened.write(text.getvalue().encode())
