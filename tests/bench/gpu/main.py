"""tunectl beside Kernel Tuner on this machine's GPU. docs/performance.md describes the method."""

import argparse
import csv
import json
import os
import shutil
import statistics
import subprocess
import sys
import time
from dataclasses import replace

from spaces import NAMED, SWEEPS, TINY, WIDE
from tools import HERE, HOST, fresh_kernel, output_of, script, sweep, tunectl

PEER_STRATEGY = "adaptive_tabu_greywolf"


def say(label, text):
    print(f"  {label:<34}{text}", flush=True)


def percent(time_ms, base_ms):
    return f"{100 * (time_ms / base_ms - 1):+.2f}%"


def retime(name, winners, trials, most):
    """The referee's time for each winner, and for the best of them and of the leading trials."""
    configs = []
    for config in winners + [t["config"] for t in sorted(trials, key=lambda t: t["time_ms"])]:
        if config not in configs and len(configs) < most:
            configs.append(config)
    times = script("referee.py", "time", name, json.dumps(configs))
    return [times[configs.index(config)] for config in winners], min(times)


def profile(name, config):
    """Nsight Compute's median time in ms and SM clock in MHz, or None without it."""
    if not shutil.which("ncu"):
        return None
    metrics = ["gpu__time_duration.sum", "sm__cycles_elapsed.avg.per_second"]
    command = ["ncu", "--clock-control", "none", "--csv", "--print-units", "base"]
    command += ["--metrics", ",".join(metrics), sys.executable, HERE / "referee.py"]
    done = subprocess.run(
        [*command, "launch", name, json.dumps([config])], capture_output=True, text=True
    )
    rows = list(csv.DictReader(line for line in done.stdout.splitlines() if line.startswith('"')))
    values = [[row["Metric Value"] for row in rows if row["Metric Name"] == m] for m in metrics]
    return rows and [
        statistics.median(float(v.replace(",", "")) for v in each) / 1e6 for each in values
    ]


def report_floor(name, run, wall_s):
    plain_s = script("referee.py", "compile", name)
    arch = os.environ["BENCH_ARCH"].rstrip("a")
    batched_s = tunectl("check", fresh_kernel(NAMED[name]), "--all", "--arch", arch).wall_s
    launches_s = sum(trial["time_ms"] for trial in run.timed) / 1e3
    say("compiling alone, a program each", f"{plain_s:.2f} s")
    say("compiling alone, `check --all`", f"{batched_s:.2f} s")
    say("one launch of each config", f"{launches_s:.2f} s")
    plain, batched = (wall_s / max(seconds, launches_s) for seconds in (plain_s, batched_s))
    say("tunectl over the floor", f"{plain:.2f}x; {batched:.2f}x with batched compiles")


def report_quality(name, runs, peer_trials):
    winners = [run.best["config"] for run in runs]
    leading = sorted(peer_trials, key=lambda t: t["time_ms"])[:8]
    theirs = [trial["config"] for trial in leading]
    times, best_ms = retime(name, winners + theirs, runs[0].timed, 24 if name == "long" else 48)
    say(
        "tunectl's winners over the best", " ".join(percent(t, best_ms) for t in times[: len(runs)])
    )
    if theirs:
        say("the peer's winner over the best", percent(times[len(runs)], best_ms))
    own_ms, profiled = runs[0].best["time_ms"], profile(name, winners[0])
    say("the winner's time", f"{own_ms:.5f} ms; the referee {times[0]:.5f} ms")
    if profiled:
        ncu_ms, clock_mhz = profiled
        say(
            "beside Nsight Compute",
            f"{percent(own_ms, ncu_ms)} ({ncu_ms:.5f} ms at {clock_mhz:.0f} MHz)",
        )


def bench_sweep(name, options):
    space = SWEEPS[name]
    count = len(space.configs())
    print(f"{name}: {space.kernel}.cu, {count} configs")
    runs = []
    for seed in range(options.rounds):
        kernel = fresh_kernel(space)
        runs.append(sweep(kernel, "--seed", seed))
        assert len(runs[-1].timed) == count, runs[-1].log
    wall_s = statistics.median(run.wall_s for run in runs)
    times = [trial["time_ms"] for trial in runs[0].timed]
    print("\n".join("    | " + line for line in runs[-1].log.splitlines()))
    say(
        "tunectl", f"{wall_s:.2f} s, the median of " + " ".join(f"{run.wall_s:.2f}" for run in runs)
    )
    say("its configs take", f"{min(times):.4f} to {max(times):.4f} ms")
    say(
        "first trial after",
        f"{statistics.median(run.timed[0]['at'] - run.began for run in runs):.2f} s",
    )
    say("a cached repeat", f"{statistics.median(sweep(kernel).wall_s for _ in range(3)):.3f} s")
    if options.quick:
        return None
    report_floor(name, runs[0], wall_s)
    peer = {"trials": []} if options.alone else script("peer.py", name)
    report_quality(name, runs, peer["trials"])
    if options.alone:
        return None
    say(
        f"Kernel Tuner {peer['version']}",
        f"{peer['wall_s']:.1f} s for {len(peer['trials'])} configs",
    )
    say("tunectl is faster by", f"{peer['wall_s'] / wall_s:.1f}x")
    return peer["wall_s"] / wall_s


def bench_timing():
    print("timing: axpy.cu on 16,384 elements")
    idle = [sweep(fresh_kernel(TINY)).best["time_ms"] for _ in range(3)]
    command = [sys.executable, HERE / "referee.py", "compile", "wide"]
    with subprocess.Popen(command, start_new_session=True) as compilers:
        time.sleep(1)
        busy = [sweep(fresh_kernel(TINY)).best["time_ms"] for _ in range(3)]
        assert compilers.poll() is None, "the compilers finished before the measurement"
        os.killpg(compilers.pid, 9)
    say("with idle cores", " ".join(f"{t * 1e3:.3f}" for t in idle) + " us")
    say("with every core compiling", " ".join(f"{t * 1e3:.3f}" for t in busy) + " us")
    say("the medians differ by", percent(statistics.median(busy), statistics.median(idle)))

    def wall_with(faults):
        params = {"BLOCK": [256], "FAULT": list(range(0, -40, -1)) + faults}
        run = sweep(fresh_kernel(replace(TINY, params=params)))
        assert sum(t["status"] == "crash" for t in run.all("trial")) == len(faults), run.log
        return run.wall_s

    say("a config that crashes costs", f"{(wall_with([1, 2, 3, 4, 5]) - wall_with([])) / 5:.2f} s")


def bench_search(options):
    print(f"search: hgemm.cu, {len(WIDE.configs())} configs")
    everything = sweep(fresh_kernel(WIDE))
    target_ms = everything.best["time_ms"] / 0.95
    near = [trial["config"] for trial in everything.timed if trial["time_ms"] <= target_ms]
    say("an exhaustive sweep", f"{everything.wall_s:.1f} s; {len(near)} configs within 5%")
    ours = []
    for seed in range(options.seeds):
        run = tunectl("run", fresh_kernel(WIDE), *HOST, "--strategy", "model", "--seed", seed)
        trials = run.all("trial")
        hit = next((n for n, trial in enumerate(trials) if trial["config"] in near), None)
        ours.append(float("inf") if hit is None else trials[hit]["at"] - run.began)
        say(
            f"tunectl, seed {seed}",
            f"within 5% after {ours[-1]:.2f} s, at trial {'-' if hit is None else hit + 1}; "
            f"done after {run.wall_s:.1f} s and {len(trials)}",
        )
    if options.alone:
        return
    # Its times include a launch's latency, so its target is scaled to its own view of the best.
    own_view = script("peer.py", "wide", "only", json.dumps(everything.best["config"]))
    theirs = []
    for seed in range(options.seeds):
        peer = script("peer.py", "wide", PEER_STRATEGY, seed, own_view / 0.95)
        theirs.append(peer["wall_s"])
        outcome = "within 5%" if peer["reached"] else "gave up"
        say(
            f"Kernel Tuner, seed {seed}",
            f"{outcome} after {peer['wall_s']:.1f} s, at trial {peer['trials']} ({PEER_STRATEGY})",
        )
    say("tunectl is faster by", f"{statistics.median(theirs) / statistics.median(ours):.1f}x")


def main():
    parts = [*SWEEPS, "timing", "search"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(parts)}; all by default")
    parser.add_argument("--alone", action="store_true", help="without Kernel Tuner")
    parser.add_argument("--quick", action="store_true", help="only tunectl's sweeps")
    parser.add_argument("--rounds", type=int, default=5, help="cold sweeps by tunectl")
    parser.add_argument("--seeds", type=int, default=3, help="searches by each tool")
    options = parser.parse_args()
    options.alone |= options.quick
    if set(options.parts) - set(parts):
        parser.error(f"the parts are {', '.join(parts)}")
    parts = options.parts or parts

    query = output_of(
        "nvidia-smi", "--query-gpu=name,compute_cap,driver_version", "--format=csv,noheader"
    )
    gpu, capability, version = query.stdout.splitlines()[0].split(", ")
    os.environ["BENCH_ARCH"] = "sm_" + capability.replace(".", "") + "a" * (float(capability) >= 9)
    print(f"{gpu}, driver {version}, {len(os.sched_getaffinity(0))} cores")
    tunectl("hosts", *HOST[:2], "gpubox")  # pushes the payload

    gains = [gain for name in parts if name in SWEEPS and (gain := bench_sweep(name, options))]
    if len(gains) > 1:
        print(f"geometric mean of the speed-ups: {statistics.geometric_mean(gains):.1f}x")
    if "timing" in parts:
        bench_timing()
    if "search" in parts:
        bench_search(options)


if __name__ == "__main__":
    main()
