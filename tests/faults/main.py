"""Runs seeded rounds of faults against real sshds on loopback, as docs/jobs.md describes."""

import argparse
import os
import signal
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path


def find_mount_namespace():
    """The words that give a command mounts of its own, or none where that is not allowed."""
    words = ["unshare", "--mount"]
    if os.geteuid():
        words += ["--map-current-user", "--keep-caps"]
    with tempfile.TemporaryDirectory() as folder:
        trial = [*words, "mount", "-t", "tmpfs", "none", folder]
        return [] if subprocess.run(trial, capture_output=True, check=False).returncode else words


def run_round(tunectl, seed, namespace):
    start = time.monotonic()
    script = Path(__file__).with_name("one_round.py")
    disks = "mounts" if namespace else "limits"
    result = subprocess.run(
        [*namespace, sys.executable, "-B", script, tunectl, str(seed), disks],
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        start_new_session=True,  # Linux then gives it as much of a busy core as it gives a host
        check=False,
    )
    report = f"seed {seed} ({time.monotonic() - start:.0f} s): {result.stdout.strip()}"
    if result.returncode:
        print(f"FAILED  {report}\nreplay: make test-faults SEED={seed} ROUNDS=1", flush=True)
    else:
        print(f"ok      {report}", flush=True)
    return not result.returncode


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tunectl", type=os.path.abspath)
    parser.add_argument("--seed", type=int, default=1, help="of the first round")
    parser.add_argument("--rounds", type=int, default=20)
    parser.add_argument("--jobs", type=int, default=2 * len(os.sched_getaffinity(0)))
    parser.add_argument("--no-mounts", action="store_true", help="limit file sizes instead")
    args = parser.parse_args()
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # the rounds then clean up and end
    namespace = [] if args.no_mounts else find_mount_namespace()
    if not namespace:
        print("nothing is mounted, so a limit on file sizes plays the full disk")
    seeds = range(args.seed, args.seed + args.rounds)
    with ThreadPoolExecutor(args.jobs) as pool:
        passed = sum(pool.map(lambda seed: run_round(args.tunectl, seed, namespace), seeds))
    print(f"{passed} passed, {args.rounds - passed} failed")
    return passed < args.rounds or not passed


if __name__ == "__main__":
    sys.exit(main())
