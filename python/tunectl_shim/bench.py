"""Launches, checks and times one kernel's configs, each from the same starting state."""

from __future__ import annotations

import copy
from collections.abc import Callable
from typing import Any

from . import device
from .builders import failure
from .kernel import Config, Json, Kernel, config_key
from .memory import Memory, Rules


class NotCompiled(Exception):
    """Holds the compiler's error."""


class Bench:
    """Each public method gives the reply to the runner's order of that name."""

    def __init__(self, kernel: Kernel, order: Json, say: Callable[..., None]) -> None:
        self.kernel, self.order, self.say = kernel, order, say
        self.memory = Memory(kernel.arguments)
        self.stopwatch: device.Stopwatch | None = None
        self.launchers: dict[str, Callable[[], Any]] = {}
        self.is_checked = kernel.is_checked and not order["verify"].get("off")
        self.expected: Any = None

    @property
    def watch(self) -> device.Stopwatch:
        """Made late, so that it overlaps the first compiles."""
        self.stopwatch = self.stopwatch or device.Stopwatch()
        return self.stopwatch

    def attempt(self, work: Callable[[], Json]) -> Json:
        try:
            return {"status": "ok", **work()}
        except NotCompiled as error:
            return failure(error.args[0], "compile_error")
        except Exception as error:
            try:
                self.watch.wait()
            except Exception:  # a faulted context fails for good
                return failure(error, "crash")
            return failure(error, "launch_error")

    def load(self, config: Config) -> Callable[[], Any]:
        key = config_key(config)
        if key not in self.launchers:
            self.say("compile")  # as a rule it only reads what a worker has compiled
            try:
                self.kernel.load(config)
            except Exception as error:
                raise NotCompiled(error) from None
            self.say("landed")
            self.launchers[key] = self.kernel.launcher(config)
        return self.launchers[key]

    def run_once(self, config: Config, judge: Callable[[Any], Json]) -> Json:
        launch = self.load(config)
        self.memory.restore()
        with self.kernel.staged(config):
            self.watch.wait()
            self.say("launch")
            output = launch()
            self.watch.wait()
            self.say("landed")
            verdict = judge(output)
        self.memory.spoil(output)
        return verdict

    def learn(self, output: Any) -> Json:
        dtypes = {str(dtype).removeprefix("torch.") for dtype in self.memory.dtypes.values()}
        if self.kernel.uses_tf32:
            dtypes.add("float16")  # TF32 has as many digits
        halves: list[str] = [name for name in ("float16", "bfloat16") if name in dtypes]
        rules = Rules(self.order, self.kernel.tolerance, halves)
        has_trace = self.memory.learn(output, rules)
        if self.kernel.compare:
            self.expected = copy.deepcopy(output)
        kind = "reference" if self.kernel.baseline else "default"
        return {"verified": kind if self.is_checked and has_trace else "off"}

    def judge(self, output: Any) -> Json:
        complaint = None
        if self.is_checked and self.kernel.compare:
            try:
                self.kernel.compare(output, self.expected)
            except AssertionError as error:
                complaint = str(error)[:1000] or "the kernel's own accuracy check failed"
        elif self.is_checked:
            complaint = self.memory.complaint(output)
        return {"status": "wrong_result", "message": complaint} if complaint else {}

    def reference(self, order: Json) -> Json:
        if not self.kernel.baseline:
            return self.run_once(order["config"], self.learn)
        self.memory.restore()
        return self.learn(self.kernel.baseline())

    def check(self, order: Json) -> Json:
        return self.run_once(order["config"], self.judge)

    def time(self, order: Json) -> Json:
        launch = self.load(order["config"])
        self.memory.restore(only_written=True)
        with self.kernel.staged(order["config"]):
            self.say("launch")
            time_ms, output = self.watch.time(launch)
        self.memory.spoil(output)
        return {"time_ms": time_ms, "trusted": time_ms >= 0}

    def native(self, order: Json) -> Json:
        return {"native": self.kernel.native_files(order["config"], order["time_ms"])}
