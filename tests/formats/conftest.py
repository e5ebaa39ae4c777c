"""Runs tunectl in a home of its own, on a cache of fixtures/export/ramp.c."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

FIXTURES = Path(__file__).parents[1] / "fixtures"


@pytest.fixture(scope="session")
def home(tmp_path_factory):
    folder = tmp_path_factory.mktemp("home")
    shutil.copy(FIXTURES / "export/ramp.c", folder)
    shutil.copy(FIXTURES / "cache/wide.c", folder)
    for name in ("variants.c", "add.c"):
        shutil.copy(FIXTURES / "features" / name, folder)
    return folder


@pytest.fixture(scope="session")
def run(home):
    def run(*argv):
        env = {"HOME": str(home), "PATH": os.environ["PATH"]}
        return subprocess.run(
            argv, cwd=home, env=env, check=True, text=True, stdout=subprocess.PIPE
        ).stdout

    return run


@pytest.fixture(scope="session")
def tunectl(run):
    def tunectl(*args, cache="cache"):
        return run(os.environ["TUNECTL_BIN"], *args, "--cache", cache)

    tunectl("run", "-q", "ramp.c")
    return tunectl
