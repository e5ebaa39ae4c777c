"""Triton's and Helion's own autotuners beside tunectl, on the examples of kernels/.

    frameworks.py [triton] [helion]

Each side starts with empty caches and one seed. "call" is the time of the kernel's first call,
which is all of the tuning; "command" adds the start of Python and PyTorch. A third process then
times both winners in turn, in the manner of Triton's do_bench.
"""

import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

SIZE = 4096
REFEREE_ROUNDS = 9


def triton_case() -> tuple[Callable[[], Any], Callable[[], Any], Callable[[Any], None]]:
    """Gives the call, and what reads and sets its config."""
    import torch
    from triton_matmul import CONFIGS, matmul, matmul_kernel

    a, b = torch.randn(2, SIZE, SIZE, device="cuda", dtype=torch.float16)

    def choose(text: str) -> None:
        matmul_kernel.configs = [config for config in CONFIGS if str(config) == text]

    return lambda: matmul(a, b), lambda: str(matmul_kernel.best_config), choose


def helion_case() -> tuple[Callable[[], Any], Callable[[], Any], Callable[[Any], None]]:
    import torch
    from helion_softmax import cooled, softmax

    arguments = torch.randn(8192, 1024, device="cuda"), cooled
    return (
        lambda: softmax(*arguments),
        lambda: dict(softmax.bind(arguments)._config),
        lambda config: softmax.bind(arguments).set_config(config),
    )


CASES = {"triton": triton_case, "helion": helion_case}


def first_call(case: str, report: str) -> None:
    import torch

    call, winner, _ = CASES[case]()
    torch.cuda.synchronize()
    start = time.perf_counter()
    call()
    torch.cuda.synchronize()
    Path(report).write_text(json.dumps({"call": time.perf_counter() - start, "config": winner()}))


def time_on_gpu(call: Callable[[], Any]) -> float:
    """do_bench times Python once a call takes longer to queue than its flush takes to run.
    Here the GPU idles first, until all is queued."""
    import torch

    ballast = torch.empty(256 << 20, dtype=torch.uint8, device="cuda")
    pairs = [[torch.cuda.Event(enable_timing=True) for _ in range(2)] for _ in range(100)]
    call()
    for start, end in pairs:
        torch.cuda._sleep(1_000_000)
        ballast.zero_()
        start.record()
        call()
        end.record()
    torch.cuda.synchronize()
    return statistics.median(start.elapsed_time(end) for start, end in pairs)


def referee(case: str, *reports: str) -> None:
    import torch

    call, _, choose = CASES[case]()
    sides = {Path(path).stem: json.loads(Path(path).read_text()) for path in reports}
    times: dict[str, list[float]] = {name: [] for name in sides}
    for turn in range(REFEREE_ROUNDS):
        for name in list(sides)[:: 1 if turn % 2 else -1]:
            choose(sides[name]["config"])
            times[name].append(time_on_gpu(call))
    print(f"{case} on {torch.cuda.get_device_name()}, {len(os.sched_getaffinity(0))} cores")
    for name, side in sides.items():
        print(
            f"  {name:8} call {side['call']:6.2f} s  command {side['command']:6.2f} s  "
            f"winner {statistics.median(times[name]) * 1e3:8.2f} us  {side['config']}"
        )
    print(f"  tunectl's call is {sides['own']['call'] / sides['tunectl']['call']:.1f}x as fast")


def compare(case: str, folder: Path) -> None:
    program = shutil.copy(__file__, folder)
    for example in Path(__file__).resolve().parents[3].glob("kernels/*.py"):
        shutil.copy(example, folder)
    (folder / "hosts").write_text(f"localhost tunectl_python={sys.executable}\n")
    tunectl = [os.environ["TUNECTL_BIN"], "run", "-v", "-i", "hosts", "--cache", "cache"]
    commands = {"own": [sys.executable, program], "tunectl": [*tunectl, program, "--"]}
    for name, command in commands.items():
        report = folder / f"{name}.json"
        caches = ("TRITON_CACHE_DIR", "HELION_CACHE_DIR", "TORCHINDUCTOR_CACHE_DIR")
        env = os.environ | {variable: str(folder / name / variable) for variable in caches}
        env["HELION_AUTOTUNE_RANDOM_SEED"] = "0"
        start = time.perf_counter()
        done = subprocess.run(
            [*command, "--call", case, report], cwd=folder, env=env, capture_output=True, text=True
        )
        seconds = time.perf_counter() - start
        if done.returncode or os.environ.get("BENCH_VERBOSE"):
            print(done.stderr[-3000:], file=sys.stderr)
        done.check_returncode()
        report.write_text(json.dumps(json.loads(report.read_text()) | {"command": seconds}))
        print(f"{case}: {name} took {seconds:.1f} s", file=sys.stderr, flush=True)
    judging = [sys.executable, program, "--referee", case, "own.json", "tunectl.json"]
    subprocess.run(judging, cwd=folder, env=env, check=True)


if __name__ == "__main__":
    roles: dict[str, Callable[..., None]] = {"--call": first_call, "--referee": referee}
    if sys.argv[1:] and sys.argv[1] in roles:
        roles[sys.argv[1]](*sys.argv[2:])
    else:
        for case in sys.argv[1:] or CASES:
            with tempfile.TemporaryDirectory() as folder:
                compare(case, Path(folder))
