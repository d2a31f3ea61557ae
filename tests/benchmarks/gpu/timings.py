"""Single frames and steps, beside the peers'."""

from functools import partial
from itertools import cycle
from queue import Queue
from time import perf_counter

import torch
from torch.profiler import ProfilerActivity, profile

from hexsplat.core.training.engine import Engine
from hexsplat.core.training.messages import Request
from hexsplat.core.training.plan import Source
from hexsplat.core.training.scores import psnr
from hexsplat.core.training.session import Session
from tests.benchmarks import field_step
from tests.benchmarks.gpu.checks import METHODS
from tests.benchmarks.gpu.peers import WHITE, FasterGs, Gsplat, PlainMotion
from tests.benchmarks.subjects import filling_view, first_view, resampled, stepper, still_model


def kernel_times(work, repeats):
    """Microseconds and launches a call, for each kernel, the longest first."""
    on_gpu = torch.cuda.is_available()
    with profile(activities=[ProfilerActivity.CUDA if on_gpu else ProfilerActivity.CPU], acc_events=True) as recorded:
        for _ in range(repeats):
            work()
        if on_gpu:
            torch.cuda.synchronize()
    times = [(each.device_time_total / repeats, each.count / repeats, each.key) for each in recorded.key_averages()]
    return sorted((each for each in times if each[0]), reverse=True)


def kernel_by_kernel(bench, name, work):
    seconds, times = bench.time(work), kernel_times(work, bench.sizes["repeats"])
    ours = [each for each in times if each[2].isidentifier()]
    others = [each for each in times if each not in ours]
    parts = [f"`{kernel}` {time:.0f}" for time, _, kernel in ours]
    parts.append(f"{sum(each[1] for each in others):.0f} of PyTorch's {sum(each[0] for each in others):.0f}")
    bench.row(
        name, f"{1e6 * seconds:.0f} µs; the device is busy for {sum(each[0] for each in times):.0f}: {', '.join(parts)}"
    )


def profile_steps(bench):
    for method in METHODS:
        trainer = bench.default_run(method)
        copy = bench.trainer(trainer.folder.path)  # the others score the model as it was
        kernel_by_kernel(bench, f"{method}: a step", stepper(copy.model, copy._frames))
        copy.close(save=False)


def agreement(ours, theirs):
    return f"{psnr((ours.clamp(0, 1) - theirs.clamp(0, 1)).square().mean().item()):.1f} dB"


@torch.no_grad()
def compare_frames(bench, name, record, extent, splats, camera):
    kernels, name = bench.kernels(), f"{name}, {len(splats):,} Gaussians"
    model = still_model(kernels, record, splats)
    model.extent = extent
    ours = partial(model.draw, camera, 0, WHITE)
    drawers = [("gsplat", Gsplat(kernels, extent, splats, packed).drawer(camera)) for packed in (False, True)]
    if FasterGs.draws:
        drawers.append(("Faster-GS", FasterGs(kernels, extent, splats).drawer(camera)))
    theirs = {}
    for peer, draw in drawers:
        theirs[peer] = min(bench.time(draw), theirs.get(peer, 1e9))
    for peer, draw in dict(drawers).items():
        bench.row(f"{name}: our picture against {peer}'s", agreement(ours().colour, draw()))
    bench.row(f"{name}: a frame", bench.time(ours), theirs)
    kernel_by_kernel(bench, f"{name}: that frame", ours)


def sets_of(bench, trainer):
    splats = trainer.model.contents(0)
    yield splats
    yield resampled(splats, bench.sizes["many"])


def frames(bench):
    trainer, size = bench.default_run("gaussians"), bench.sizes["size"]
    record = trainer.record
    for splats in sets_of(bench, trainer):
        compare_frames(bench, trainer.scene.folder.name, record, record.extent, splats, first_view(record.extent, *size))
    if file := bench.options.splats:
        model = Session.of_saved(file, "cpu").model
        compare_frames(bench, file.name, record, model.extent, model.contents(0), filling_view(model.extent, *size))
    for path in bench.options.also:
        other = bench.trained(path)
        camera = other._frames.cameras[0].resized(*size)
        compare_frames(bench, other.scene.folder.name, record, other.record.extent, other.model.contents(0.5), camera)


def compare_steps(bench, trainer, splats):
    frames, record, name = trainer._frames, trainer.record, f"{trainer.scene.folder.name}, {len(splats):,} Gaussians"

    def peer_step(kind, *arguments):
        peer, views = kind(bench.kernels(), record.extent, splats, *arguments), cycle(range(len(frames)))
        return lambda: peer.step(*frames.shot(next(views)))

    def own_step():
        return stepper(still_model(bench.kernels(), record, splats), frames)

    ours, gsplat = bench.peak(own_step), [bench.peak(partial(peer_step, Gsplat, packed)) for packed in (False, True)]
    theirs = {"gsplat": tuple(map(min, *gsplat))}
    if FasterGs.steps:
        theirs["Faster-GS"] = bench.peak(partial(peer_step, FasterGs))
    bench.row(f"{name}: a step", ours[0], {peer: each[0] for peer, each in theirs.items()})
    bench.row(f"{name}: peak memory", ours[1], {peer: each[1] for peer, each in theirs.items()}, "MB", 1e-6)
    kernel_by_kernel(bench, f"{name}: that step", own_step())


def still_steps(bench):
    trainer = bench.default_run("gaussians")
    for splats in sets_of(bench, trainer):
        compare_steps(bench, trainer, splats)
    for other in map(bench.trained, bench.options.also):
        if other.record.settings.method == "gaussians":
            compare_steps(bench, other, other.model.contents(0))


def moving_steps(bench):
    with bench.trainer(bench.default_run("hexplane").folder.path) as trainer:
        ours, theirs = field_step.compare(trainer, -(-bench.sizes["repeats"] // 10))
    bench.row("hexplane: a step", ours, {"plain PyTorch": theirs})

    with bench.trainer(bench.default_run("hexsplat").folder.path) as trainer:
        frames, peers = trainer._frames, [PlainMotion(trainer.model, packed) for packed in (False, True)]
        views, camera = cycle(range(len(frames))), frames.cameras[0]
        pictures = trainer.model.draw(camera, 0.5, WHITE).colour, peers[0].render(camera, 0.5)[0]
        bench.row("hexsplat: our picture against plain PyTorch and gsplat's", agreement(*pictures))

        def step(peer):
            peer.step(*frames.shot(view := next(views)), frames.times[view])

        theirs = min(bench.time(partial(step, peer), repeats=-(-bench.sizes["repeats"] // 5)) for peer in peers)
        bench.row("hexsplat: a step", bench.time(stepper(trainer.model, frames)), {"plain PyTorch and gsplat": theirs})


def scrub(bench):
    trainer, arrived = bench.default_run("hexsplat"), Queue()
    camera = first_view(trainer.record.extent, *bench.sizes["size"])
    engine = Engine(Source(trainer.folder.path, next(bench.runs), {"steps": 10**7}, bench.device), arrived.put)
    try:
        engine.train(True)
        for length in (bench.sizes["repeats"], 10 * bench.sizes["repeats"]):
            first, whole = engine.call(lambda session: session.record.step).result(600), 0
            start = perf_counter()
            for number in range(length):
                engine.request(Request(camera, number / length, playing=True))
                whole += arrived.get(timeout=600).pixels.shape[1] == camera.width
        seconds, steps = perf_counter() - start, engine.status.record.step - first
    finally:
        engine.close()
    bench.row("whole frames in host memory, scrubbing", f"{whole / seconds:.0f} a second, with {steps / seconds:.0f} steps")
