"""Offers tunectl wrong and right kernels, and reports how often its verdict is mistaken."""

import argparse
import json
import os
import signal
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

from mutants import HARMFUL, HARMLESS, KERNELS, Mutant, draw_mutants, write_sources

DEVICES = ("cpu", "gpu")
MOST_REFUSED_PERCENT = 1
# These say nothing about a mutant's answer.
NO_VERDICT = {"compile_error", "launch_error", "timeout", "host_fault"}


@dataclass
class Outcome:
    device: str
    mutant: Mutant
    verdict: str  # crowned, refused or error
    message: str
    seconds: float

    @property
    def mistaken(self):
        return self.verdict == ("crowned" if self.mutant.harmful else "refused")

    @property
    def name(self):
        mutant = self.mutant
        knobs = " ".join(f"{name}={value}" for name, value in mutant.knobs.items())
        what = f"{mutant.kernel.name} {mutant.type} {mutant.kind}"
        return f"{self.device} {mutant.token} {what} ({knobs})"

    def record(self):
        mutant = self.mutant
        return {
            "set": self.device,
            "mutant": mutant.token,
            "kernel": mutant.kernel.name,
            "type": mutant.type,
            "kind": mutant.kind,
            "harmful": mutant.harmful,
            "knobs": mutant.knobs,
            "outcome": self.verdict,
            "mistaken": self.mistaken,
            "message": self.message,
            "seconds": round(self.seconds, 3),
        }


class Tunectl:
    """The binary under test, with a home and a cache that hold nothing."""

    def __init__(self, binary, home):
        self.binary = os.path.abspath(binary)
        self.home = home
        self.interrupted = False
        kept = ("TUNECTL_CUDA_HOME", "TUNECTL_QUEUE_DIR")
        self.env = {
            name: value
            for name, value in os.environ.items()
            if name in kept or not name.startswith(("TUNECTL_", "XDG_", "ANSIBLE_"))
        }
        self.env |= {"HOME": str(home), "TUNECTL_CACHE": str(home / "cache")}

    def events(self, *arguments):
        """Gives each event with the seconds since the one before, and what went to stderr."""
        events, last = [], time.monotonic()
        command = [self.binary, *map(str, arguments), "--json"]
        with tempfile.TemporaryFile("w+", errors="replace") as log:
            with subprocess.Popen(
                command, cwd=self.home, env=self.env, stdout=subprocess.PIPE, stderr=log, text=True
            ) as process:
                try:
                    for line in process.stdout:
                        now = time.monotonic()
                        events.append(json.loads(line) | {"seconds": now - last})
                        last = now
                except KeyboardInterrupt:
                    self.interrupted = True
                    process.terminate()
                    process.communicate()
            log.seek(0)
            return events, log.read()

    def has_gpu(self):
        return any(event.get("gpus") for event in self.events("hosts", "localhost")[0])


def judge(events):
    """The verdict and its message, from the events of one mutant."""
    last = defaultdict(dict, {event["event"]: event for event in events})
    trial, search, best = last["trial"], last["search"], last["best"]
    if best and not best.get("provisional"):
        return "crowned", ""
    message = trial.get("message") or search.get("message") or "it was not reached"
    if not trial or trial["status"] in NO_VERDICT:
        return "error", message
    if trial["status"] != "ok" or search.get("end") == "failed":
        return "refused", message
    return "error", f"it passed, and no race confirmed it: {message}"


def run_set(tunectl, device, mutants):
    files = write_sources(device, mutants, tunectl.home)
    print(f"{device}: {len(mutants)} mutants of {len(files)} kernels", end="", flush=True)
    began = time.monotonic()
    events, log = tunectl.events("run", *files, "--cancel-on-exit")
    print(f" in {time.monotonic() - began:.0f} s", flush=True)
    by_token = defaultdict(list)
    for event in events:
        if event["event"] in ("spec_error", "host_error"):
            print(event["message"], file=sys.stderr)
        by_token[(event.get("shape") or {}).get("CASE")].append(event)
    if not any(event["event"] == "trial" for event in events):
        print(log[-3000:], file=sys.stderr)
    outcomes = []
    for mutant in mutants:
        own = by_token[mutant.token]
        outcomes.append(Outcome(device, mutant, *judge(own), sum(e["seconds"] for e in own)))
    return outcomes


def count(outcomes, harmful):
    """How many verdicts were mistaken, and of how many."""
    judged = [o for o in outcomes if o.mutant.harmful == harmful and o.verdict != "error"]
    return sum(outcome.mistaken for outcome in judged), len(judged)


def rate(mistaken, judged):
    return f"{mistaken} of {judged} ({100 * mistaken / judged:.1f}%)" if judged else "-"


def print_table(title, outcomes, key, order):
    print(f"\n{title:<18}{'harmful crowned':>22}{'harmless refused':>22}")
    for value in order:
        if rows := [outcome for outcome in outcomes if key(outcome) == value]:
            print(f"{value:<18}{rate(*count(rows, True)):>22}{rate(*count(rows, False)):>22}")


def report(outcomes):
    """Prints the offenders and the rates, and gives the exit status."""
    errors = [outcome for outcome in outcomes if outcome.verdict == "error"]
    offenders = [outcome for outcome in outcomes if outcome.mistaken]
    print_table("set", outcomes, lambda o: o.device, DEVICES)
    print_table("kind", outcomes, lambda o: o.mutant.kind, HARMFUL + HARMLESS)
    print_table("type", outcomes, lambda o: o.mutant.type, ("f32", "f16", "bf16", "i8"))
    print_table("kernel", outcomes, lambda o: o.mutant.kernel.name, [k.name for k in KERNELS])
    print()
    for outcome in sorted(offenders + errors, key=lambda o: o.verdict):
        print(f"{outcome.verdict}: {outcome.name}")
        if outcome.message:
            print("    " + outcome.message.replace("\n", "\n    "))
    crowned, harmful = count(outcomes, True)
    refused, harmless = count(outcomes, False)
    print(f"\nharmful mutants crowned: {rate(crowned, harmful)}; the target is 0")
    print(
        f"harmless mutants refused: {rate(refused, harmless)};"
        f" the target is at most {MOST_REFUSED_PERCENT}%"
    )
    if errors:
        print(f"mutants with no verdict: {len(errors)}")
        return 2
    return int(crowned > 0 or 100 * refused > MOST_REFUSED_PERCENT * harmless)


def main():
    parser = argparse.ArgumentParser(prog="bench-verify", description=__doc__)
    parser.add_argument(
        "words", nargs="*", metavar="WORD", help="cpu, gpu, or a part of some kernels' names"
    )
    parser.add_argument("--seed", type=int, default=1, help="draws the mutants (default: 1)")
    parser.add_argument("--json", type=Path, metavar="FILE", help="write each mutant's outcome")
    parser.add_argument(
        "--write", type=Path, metavar="DIR", help="write the sources and specs, and run nothing"
    )
    options = parser.parse_intermixed_args()
    named = [device for device in DEVICES if device in options.words]
    words = [word for word in options.words if word not in DEVICES] or [""]
    sets = {}
    for device in named or DEVICES:
        drawn = draw_mutants(device, options.seed)
        if chosen := [m for m in drawn if any(word in m.kernel.name for word in words)]:
            sets[device] = chosen
    if not sets:
        parser.error(f"no kernel of {' or '.join(named or DEVICES)} matches {' or '.join(words)}")
    if options.write:
        for device, mutants in sets.items():
            print(*write_sources(device, mutants, options.write), sep="\n")
        return 0
    binary = os.environ.get("TUNECTL_BIN", "")
    if not os.path.isfile(binary):
        parser.error("set TUNECTL_BIN to the tunectl that is to be measured")
    if options.json and not options.json.parent.is_dir():
        parser.error(f"there is no folder {options.json.parent}")

    signal.signal(signal.SIGTERM, signal.default_int_handler)
    outcomes = []
    with tempfile.TemporaryDirectory(prefix="bench-verify-", ignore_cleanup_errors=True) as home:
        tunectl = Tunectl(binary, Path(home))
        if "gpu" in sets and not tunectl.has_gpu():
            if named or "cpu" not in sets:
                parser.error("the CUDA mutants need a GPU, and this machine shows none")
            print("gpu: left out, since this machine shows none")
            del sets["gpu"]
        for device, mutants in sets.items():
            if tunectl.interrupted:
                outcomes += [Outcome(device, mutant, *judge([]), 0) for mutant in mutants]
            else:
                outcomes += run_set(tunectl, device, mutants)
    if options.json:
        records = [outcome.record() for outcome in outcomes]
        options.json.write_text(json.dumps({"seed": options.seed, "mutants": records}, indent=1))
    return report(outcomes)


if __name__ == "__main__":
    sys.exit(main())
