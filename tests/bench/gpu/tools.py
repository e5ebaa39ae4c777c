"""Runs tunectl, the peer and the referee, each in its own process."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

HERE = Path(__file__).parent
TUNECTL = os.environ["TUNECTL_BIN"]
HOST = ["-i", os.environ["INVENTORY"], "--hosts", "gpubox"]


def output_of(*command):
    done = subprocess.run([str(word) for word in command], capture_output=True, text=True)
    if done.returncode:
        sys.exit(f"{' '.join(map(str, command))[:200]} failed:\n{done.stderr[-3000:]}")
    return done


def script(name, *arguments):
    return json.loads(output_of(sys.executable, HERE / name, *arguments).stdout.splitlines()[-1])


@dataclass
class Run:
    began: float
    wall_s: float
    events: list
    log: str

    def all(self, name):
        return [event for event in self.events if event["event"] == name]

    @property
    def best(self):
        return self.all("best")[0]

    @property
    def timed(self):
        return [trial for trial in self.all("trial") if trial["status"] == "ok"]


def tunectl(*arguments):
    began = time.time()
    done = output_of(TUNECTL, *arguments, "--json", "-v")
    events = [json.loads(line) for line in done.stdout.splitlines()]
    return Run(began, time.time() - began, events, done.stderr)


def fresh_kernel(space):
    """Gives the kernel's path, with no results or compiled code of it anywhere."""
    folder = Path(tempfile.mkdtemp())
    os.environ["TUNECTL_CACHE"] = str(folder / "cache")
    os.environ["XDG_CACHE_HOME"] = str(folder / "local")
    removed = list(Path(os.environ["SSHD_DIR"], "gpubox/work").glob("**/build*"))
    for path in removed:
        shutil.rmtree(path, ignore_errors=True)
    return space.write(folder)


def sweep(kernel, *flags):
    return tunectl("run", kernel, *HOST, "--strategy", "exhaustive", *flags)
