"""Each test that opens a window runs in a process of its own, since Dear PyGui can be started only once cleanly."""

import os
import shutil
import subprocess
import sys
from contextlib import ExitStack

import pytest

from hexsplat.core.training.plan import Source

CHILD = "HEXSPLAT_TEST_DISPLAY"


@pytest.fixture(scope="session")
def display():
    if CHILD in os.environ:
        yield os.environ[CHILD]
        return
    if not (shutil.which("Xvfb") and shutil.which("xdotool")):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("window tests need Xvfb and xdotool")
    from tests.viewer.screen import xvfb

    with xvfb("2560x1600") as name:
        yield name


@pytest.fixture
def open_window(display, tmp_path, monkeypatch):
    """A function that opens the window on a path and gives a `Hand`."""
    monkeypatch.chdir(tmp_path)

    def open_(path, scale=1.0, **chosen):
        from hexsplat.viewer.display import Screen
        from hexsplat.viewer.window import Window
        from tests.viewer.screen import Hand

        hand = Hand(stack.enter_context(Window(Source(path, None, chosen, "cpu"), Screen(scale, (2560, 1600)))))
        hand.close = stack.close
        hand.until(lambda: hand.window.viewport.frame)
        return hand

    with ExitStack() as stack:
        yield open_


@pytest.hookimpl(tryfirst=True)
def pytest_pyfunc_call(pyfuncitem):
    if "open_window" not in pyfuncitem.fixturenames or CHILD in os.environ:
        return None
    name = pyfuncitem.funcargs["display"]
    command = [sys.executable, "-m", "pytest", "-q", "--tb=short", "-p", "no:cacheprovider", pyfuncitem.nodeid]
    environment = os.environ | {"DISPLAY": name, CHILD: name}
    child = subprocess.run(
        command, env=environment, cwd=pyfuncitem.config.rootpath, capture_output=True, text=True, timeout=600
    )
    if child.returncode:
        pytest.fail(child.stdout + child.stderr, pytrace=False)
    return True
