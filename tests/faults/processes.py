"""The processes of one round: this one's descendants, and no others."""

import contextlib
import ctypes
import os
import signal
import time
from dataclasses import dataclass
from pathlib import Path

PR_SET_CHILD_SUBREAPER = 36
PATIENCE_S = 120


class Failure(Exception):
    """A promise was broken."""


def eventually(condition, complaint, patience_s=PATIENCE_S):
    deadline = time.monotonic() + patience_s
    while not (result := condition()):
        if time.monotonic() > deadline:
            raise Failure(complaint() if callable(complaint) else complaint)
        time.sleep(0.01)
    return result


@dataclass
class Process:
    pid: int
    parent: int
    name: str
    argv: list[str]
    home: str  # tells whose it is; empty for an sshd, which overwrites its environment
    folder: str

    def signal(self, number):
        """Gives whether it was still there."""
        with contextlib.suppress(ProcessLookupError):
            os.kill(self.pid, number)
            return True
        return False


def read_process(pid):
    """None if it is gone, or only waits to be reaped."""
    base = Path(f"/proc/{pid}")
    try:
        name, _, rest = (
            (base / "stat").read_text(errors="replace").partition("(")[2].rpartition(")")
        )
        state, parent = rest.split()[:2]
        argv = (base / "cmdline").read_text(errors="replace").split("\0")
    except (OSError, ValueError):
        return None
    process = Process(pid, int(parent), name, argv, "", "")
    with contextlib.suppress(OSError):
        for entry in (base / "environ").read_text(errors="replace").split("\0"):
            if entry.startswith("HOME="):
                process.home = entry.removeprefix("HOME=")
        process.folder = os.readlink(base / "cwd")
    return None if state in "ZX" else process


class Family:
    def __init__(self):
        # Detached processes then become our children rather than init's, so none can hide.
        if ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0):
            raise OSError("cannot adopt orphans")
        self.strangers = set()  # not read again, which keeps a scan cheap

    def members(self):
        pids = {int(name) for name in os.listdir("/proc") if name.isdigit()}
        self.strangers &= pids
        unknown = [p for p in map(read_process, pids - self.strangers - {os.getpid()}) if p]
        ours = descendants(unknown, {os.getpid()})
        # One whose parent ended during the scan is judged by the next.
        self.strangers |= {p.pid for p in descendants(unknown, self.strangers | {0})}
        return ours

    def kill(self, chosen):
        """Ends all that `chosen` gives, which may fork meanwhile."""

        def none_is_left():
            return not [process.signal(signal.SIGKILL) for process in chosen()]

        eventually(none_is_left, "some processes cannot be killed")


def descendants(processes, ancestors):
    found = []
    while generation := [p for p in processes if p.parent in ancestors]:
        found += generation
        ancestors = {p.pid for p in generation}
    return found
