from queue import Queue
from time import monotonic, sleep

import numpy as np
import pytest

from hexsplat.core.errors import UserError
from hexsplat.core.scenes import DEMO
from hexsplat.core.training.engine import Engine
from hexsplat.core.training.messages import Request
from hexsplat.core.training.pacing import FRAME_BUDGET, SETTLE, TRAINING_SHARE, Pacer
from hexsplat.core.training.plan import Source
from hexsplat.core.training.record import Record
from tests.samples import QUICK, odd_camera


def test_the_newest_request_is_answered_sharp_while_training_goes_on(tmp_path):
    frames = Queue()
    engine = Engine(Source(DEMO, tmp_path, QUICK | {"steps": 10**6}, "cpu"), frames.put)
    try:
        for k in range(50):
            engine.request(last := Request(odd_camera(), k / 50))
        first = frames.get(timeout=300)
        while (later := frames.get(timeout=300)).pixels.shape != (35, 45, 4) or np.array_equal(first.pixels, later.pixels):
            pass
    finally:
        engine.close()
    assert first.request is later.request is last
    assert Record.read(tmp_path).step > 0 and not engine.failure


def test_a_failure_is_a_notice_and_the_engine_serves_on(moving_run):
    engine = Engine(Source(moving_run, device="cpu"), print)
    failed, count = engine.call(lambda session: 1 / 0), engine.call(lambda session: session.model.count)
    engine.close()
    assert failed.cancelled() and count.result() == Record.read(moving_run).gaussians
    assert [(notice.failed, "division by zero" in notice.text) for notice in engine.notices] == [(True, True)]


def test_a_source_that_cannot_be_opened_ends_the_engine_with_the_cause(tmp_path):
    engine = Engine(Source(tmp_path, device="cpu"), print)
    engine.close()
    assert isinstance(engine.failure, UserError) and "no known layout" in str(engine.failure)


def test_a_moving_view_shrinks_until_it_fits_the_budget_and_grows_back():
    pacer = Pacer()
    for full_size, expected in ((9 * FRAME_BUDGET, 1 / 3), (FRAME_BUDGET / 2, 1)):
        for _ in range(20):
            pacer.drew(0, full_size * pacer.scale**2, pacer.scale)
        assert pacer.scale == pytest.approx(expected, rel=0.01)


def test_a_still_view_leaves_training_its_share():
    pacer, wait = Pacer(), TRAINING_SHARE / (1 - TRAINING_SHARE)
    pacer.drew(10, 1.0, 1.0)
    assert not pacer.refresh_due(10 + 0.99 * wait) and pacer.refresh_due(10 + 1.01 * wait)


def test_long_steps_wait_for_the_hand_but_not_for_playback():
    pacer = Pacer()
    for _ in range(30):
        pacer.stepped(0, 0.2)
    pacer.requested(1)
    assert not pacer.may_step(1, playing=False)
    assert pacer.may_step(1, playing=True) and pacer.may_step(1 + 2 * SETTLE, playing=False)


def test_a_radiance_field_is_drawn_coarse_and_then_filled_in_to_the_whole_picture(field_run, monkeypatch):
    monkeypatch.setattr("hexsplat.core.training.presenter.SHOW_EVERY", 0)
    frames, request = Queue(), Request(odd_camera(240, 200), 0.5)
    engine = Engine(Source(field_run, device="cpu"), frames.put)
    try:
        whole = engine.call(lambda session: session.renderer.picture(request, request.camera).pixels()).result(300)
        engine.request(request)
        seen = [frames.get(timeout=300).pixels]
        while seen[-1].shape != whole.shape or np.abs(seen[-1].astype(int) - whole).max() > 1:
            seen.append(frames.get(timeout=300).pixels)
    finally:
        engine.close()
    assert len(seen[0]) < 100 and (len(seen) > 2 or engine._pacer.scale > 0.5)


def test_what_is_open_stays_if_another_cannot_be_opened(moving_run, tmp_path):
    engine = Engine(Source(moving_run, device="cpu"), print)
    engine.open(Source(tmp_path / "absent", device="cpu"))
    path = engine.call(lambda session: session.source.path)
    engine.close()
    assert path.result() == moving_run and "does not exist" in engine.notices[0].text


def test_endless_playback_does_not_starve_training(tmp_path):
    def ask_again(frame):
        engine.request(Request(odd_camera(), 0.5, playing=True))

    engine = Engine(Source(DEMO, tmp_path, QUICK | {"steps": 10**6}, "cpu"), ask_again)
    try:
        ask_again(None)
        deadline = monotonic() + 120
        while engine.call(lambda session: session.record.step).result(300) < 5:
            assert monotonic() < deadline
            sleep(0.05)
    finally:
        engine.close()
