"""Everything on a GPU: whether it works, where the time goes, and each figure beside its peers'.

    python -m tests.benchmarks.gpu --still SCENE --moving SCENE [--also SCENE…] [--splats FILE] [--out TABLE.md] [PART…]
    python -m tests.benchmarks.gpu --rehearse cuda

The first minute shows whether each method trains, and the second where a step's time goes. The still scene is raced to
gsplat's PSNR, and the moving one to standup's scores. A part that fails is reported and the rest go on.

A rehearsal needs no GPU: it runs the same code at toy size, in Triton's interpreter (cuda) or on the CPU's kernels (cpu),
and its figures mean nothing.
"""

import os
import tempfile
import traceback
from argparse import ArgumentParser
from contextlib import ExitStack
from pathlib import Path
from unittest.mock import patch

import torch

from hexsplat.core.scenes import DEMO
from tests.benchmarks.gpu import checks, races, timings
from tests.benchmarks.gpu.bench import Bench
from tests.benchmarks.gpu.peers import rasterization_without_cuda
from tests.kernels.tape import graphs_or_tapes

PARTS = {
    "trains": checks.each_method_trains,
    "profile": timings.profile_steps,
    "twins": checks.kernels_match_twins,
    "scores": races.default_runs,
    "frames": timings.frames,
    "steps": timings.still_steps,
    "motion": timings.moving_steps,
    "scrub": timings.scrub,
    "clock": races.by_the_wall_clock,
    "race": races.race_gsplat,
    "devices": checks.change_devices,
    "memory": checks.run_out_of_memory,
}


def main(arguments=None):
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"of {', '.join(PARTS)}; by default all")
    parser.add_argument("--also", type=Path, action="append", default=[], help="another scene, or a run, to train and score")
    for flag, default in (("--still", DEMO), ("--moving", DEMO), ("--splats", None), ("--out", None)):
        parser.add_argument(flag, type=Path, default=default)
    parser.add_argument("--rehearse", choices=("cuda", "cpu"))
    options = parser.parse_args(arguments)
    if options.rehearse == "cuda":
        os.environ["TRITON_INTERPRET"] = "1"
    with tempfile.TemporaryDirectory() as folder, ExitStack() as stack:
        bench = Bench(options, Path(folder))
        if bench.toy:
            stack.enter_context(patch("gsplat.rasterization", rasterization_without_cuda))
            stack.enter_context(graphs_or_tapes(torch.device("cpu")))
        for name in options.parts or PARTS:
            try:
                PARTS[name](bench)
            except Exception as error:
                traceback.print_exc()
                bench.row(name, f"FAILED: {type(error).__name__}")
            if options.out:
                options.out.write_text("\n".join(bench.rows) + "\n", "utf-8")
    return int(any("FAILED" in row for row in bench.rows))
