"""The quality table of docs/performance.md: trains and scores each scene in a folder, one at a time.

    python -m tests.benchmarks.quality SCENES RUNS [TRAIN_FLAG…]

A video or a folder of photos is prepared first. Every eighth view is held out where a scene names no test views. A run
that is already in RUNS is continued, so the command can be repeated after an interruption.
"""

import sys
from contextlib import redirect_stdout
from pathlib import Path

from hexsplat.core.solving.prepare import prepare
from hexsplat.core.training.evaluation import evaluate
from hexsplat.core.training.lpips import Lpips
from hexsplat.core.training.plan import Source
from hexsplat.core.training.session import Session
from hexsplat.main import main
from tests.benchmarks import yardstick

HEADINGS = ("Scene", "Pixels", "Seconds", "Y", "Gaussians", "PSNR", "Moving pixels", "SSIM", "LPIPS")


def row_of(scene, runs, flags, lpips):
    run = runs / scene.stem
    if Source(scene).kind() == "footage":
        footage, scene = scene, runs / f"{scene.stem} scene"
        if not scene.exists():
            prepare(footage, scene)
    y = yardstick.measure() / 1e3
    start = [str(run)] if run.exists() else [str(scene), "--out", str(run), "--holdout", "8"]
    with redirect_stdout(sys.stderr):
        if status := main(["train", *start, *flags]):
            sys.exit(status)
    session = Session.of_saved(run)
    scores = evaluate(session, lpips=lpips)
    camera = session.cameras.test[0].camera.reduced(session.downscale)
    return (
        f"`{run.name}`",
        f"{camera.width}×{camera.height}",
        f"{scores['train_seconds']:,.0f}",
        f"{round(scores['train_seconds'] / y, -2):,.0f}",
        f"{scores['gaussians']:,}",
        f"{scores['psnr']:.2f}",
        f"{scores['moving_psnr']:.2f}" if "moving_psnr" in scores else "",
        f"{scores['ssim']:.3f}",
        f"{scores['lpips']:.3f}",
    )


if __name__ == "__main__":
    metric = Lpips(None)
    print("|", " | ".join(HEADINGS), "|\n" + "|---" * len(HEADINGS) + "|")
    for each in sorted(Path(sys.argv[1]).glob("[!.]*")):
        print("|", " | ".join(row_of(each, Path(sys.argv[2]), sys.argv[3:], metric)), "|", flush=True)
