"""Kernel Tuner on one space, in a process of its own: peer.py SPACE [STRATEGY SEED TARGET_MS].

Prints its wall time, without the interpreter's start and imports, and its results, as JSON.
With a target it stops at the first config that fast. `peer.py SPACE only CONFIG` times one config.
"""

import json
import random
import sys
import time
from dataclasses import replace

import kernel_tuner
import numpy
from kernel_tuner.observers import BenchmarkObserver
from spaces import NAMED

GIVE_UP_S = 300


class Finish(BaseException):
    pass


class Stopwatch(BenchmarkObserver):
    """Reads the times that Kernel Tuner's own observer took."""

    def __init__(self, target_ms):
        self.target_ms, self.times, self.trials, self.reached = target_ms, [], 0, False
        self.start = time.time()

    def after_finish(self):
        from cuda.bindings import runtime

        self.times.append(runtime.cudaEventElapsedTime(self.dev.start, self.dev.end)[1])

    def get_results(self):
        self.trials += 1
        self.reached = numpy.median(self.times) <= self.target_ms
        self.times = []
        if self.reached or time.time() - self.start > GIVE_UP_S:
            raise Finish
        return {}


def tune(space, arrays, **options):
    divisors = {f"grid_div_{axis}": [part] for axis, part in zip("xyz", space.per_block)}
    results, _ = kernel_tuner.tune_kernel(
        space.kernel,
        space.source,
        tuple(space.extent),
        arrays,
        dict(space.params),
        restrictions=list(space.require) or None,
        block_size_names=list(space.block),
        compiler_options=["--std=c++17"],
        lang="nvcuda",
        quiet=True,
        **divisors,
        **options,
    )
    return results


def main(name, strategy=None, seed=None, target_ms=None):
    space = NAMED[name]
    arrays = space.arrays()
    start = time.time()
    if strategy is None:
        results = [r for r in tune(space, arrays) if isinstance(r.get("time"), float)]
        trials = [
            {"config": {key: r[key] for key in space.params}, "time_ms": r["time"]} for r in results
        ]
        return {
            "wall_s": time.time() - start,
            "trials": trials,
            "version": kernel_tuner.__version__,
        }
    if strategy == "only":
        lone = replace(
            space, params={key: [value] for key, value in json.loads(seed).items()}, require=[]
        )
        return float(numpy.median(tune(lone, arrays, iterations=31)[0]["times"]))
    random.seed(int(seed))
    numpy.random.seed(int(seed))
    watch = Stopwatch(float(target_ms))
    try:
        limits = {"max_fevals": len(space.configs())}
        tune(
            space,
            arrays,
            strategy=strategy,
            strategy_options=limits,
            observers=[watch],
            seed=int(seed),
        )
    except Finish:
        pass
    return {"wall_s": time.time() - start, "trials": watch.trials, "reached": bool(watch.reached)}


if __name__ == "__main__":
    print(json.dumps(main(*sys.argv[1:]), default=int))
