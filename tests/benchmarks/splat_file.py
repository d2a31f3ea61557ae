"""Opening and exporting a PLY of a million splats of degree 3: time, and memory beyond that of the idle program.

python -m tests.benchmarks.splat_file
"""

import resource
import subprocess
import sys
import tempfile
from pathlib import Path
from time import perf_counter

import psutil

from hexsplat.core.training.results import export
from hexsplat.core.training.session import Session
from tests.samples import random_splats, save_splats


def measure(file):
    idle, start = psutil.Process().memory_info().rss, perf_counter()
    session = Session.of_saved(file, "cpu")
    opened = perf_counter()
    list(export(session, file.with_name("out.ply")))
    peak = 1024 * resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - idle
    print(f"open {opened - start:.2f} s, export {perf_counter() - opened:.2f} s, {peak / file.stat().st_size:.2f}× the file")


if __name__ == "__main__":
    if len(sys.argv) == 1:
        with tempfile.TemporaryDirectory() as folder:
            for task in ("write", "measure"):  # each in its own process, whose peak is its own
                subprocess.run([sys.executable, "-m", __spec__.name, task, Path(folder, "million.ply")], check=True)
    elif sys.argv[1] == "write":
        save_splats(Path(sys.argv[2]), random_splats(10**6, size=0.003))
    else:
        measure(Path(sys.argv[2]))
