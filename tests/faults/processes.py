"""The processes of one round: this one's descendants, and no others."""

import contextlib
import ctypes
import os
import signal
import time
from dataclasses import dataclass
from functools import cached_property

PR_SET_PDEATHSIG = 1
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


def read_proc(pid, name):
    with contextlib.suppress(OSError), open(f"/proc/{pid}/{name}", "rb", buffering=0) as file:
        return file.read().decode(errors="replace")
    return ""


@dataclass
class Process:
    pid: int
    parent: int
    name: str

    @cached_property
    def argv(self):
        return read_proc(self.pid, "cmdline").split("\0")

    def has_home(self, folder):
        """Tells whose it is, but for an sshd, which overwrites its environment."""
        return f"HOME={folder}" in read_proc(self.pid, "environ").split("\0")

    def is_in(self, folder):
        with contextlib.suppress(OSError):
            return os.readlink(f"/proc/{self.pid}/cwd") == folder
        return False

    def signal(self, number):
        """Gives whether it was still there."""
        with contextlib.suppress(ProcessLookupError):
            os.kill(self.pid, number)
            return True
        return False


def read_process(pid):
    """None if it is gone, or only waits to be reaped."""
    name, _, rest = read_proc(pid, "stat").partition("(")[2].rpartition(")")
    fields = rest.split()
    return Process(pid, int(fields[1]), name) if fields and fields[0] not in "ZX" else None


def end_with_parent():
    ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, signal.SIGTERM, 0, 0, 0)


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
