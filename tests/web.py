"""The JavaScript tools in web/, which .ci/setup installs."""

import json
import os
import shutil
import subprocess

import pytest

from tests.samples import MAIN

WEB = MAIN.with_name("web")


def node(script, *arguments):
    """What it prints."""
    if not (shutil.which("node") and (WEB / "node_modules").is_dir()):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("this needs Node.js, and npm install in web/")
    result = subprocess.run(["node", WEB / script, *map(str, arguments)], capture_output=True, text=True, timeout=600)
    assert not result.returncode, result.stderr
    return result.stdout


def splat_transform(*arguments):
    node("node_modules/@playcanvas/splat-transform/bin/cli.mjs", "-q", "-g", "cpu", *arguments)


def look_at(page, folder, size, *times):
    if not (chromium := shutil.which(os.environ.get("CHROMIUM", "chromium"))):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("this needs Chromium; the variable CHROMIUM may name it")
    return json.loads(node("look.js", chromium, page, folder, *size, *times))
