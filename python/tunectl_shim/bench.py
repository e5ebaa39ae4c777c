"""Carries out the runner's orders for one call: the steps of measure/executor.h."""

from __future__ import annotations

import copy
from collections.abc import Callable
from typing import Any

from . import device, tally
from .builders import failure
from .kernel import PRECISIONS, Config, Json, Kernel, config_key
from .launches import Launches, Wrong
from .memory import Buffer, Memory
from .rules import Rules
from .tally import Answer, Difference, Written
from .tensors import fetch, with_tensors

MAX_OUTPUTS = 64
MAX_COMPLAINT = 1000
# Stands for all outputs where the kernel's own function judges them.
OPAQUE_OUTPUT = {"name": "output", "type": "i64", "precision": "i64", "count": 1}


class NotCompiled(Exception):
    """Holds the compiler's error."""


class Bench:
    """Each method that takes an order gives the reply to the order of its name."""

    def __init__(self, kernel: Kernel, order: Json, say: Callable[..., None]) -> None:
        self.kernel, self.say = kernel, say
        self.memory = Memory(kernel.arguments)
        kernel.watched = self.memory.watched
        self.rules = Rules(order["verify"], kernel.name)
        self.is_checked = kernel.is_checked and not order["verify"].get("off")
        self.launches = Launches(kernel, self.memory, self.rules, say, self.wait)
        self.stopwatch: device.Stopwatch | None = None
        self.launchers: dict[str, Callable[[], Any]] = {}
        self.slots: dict[int, Any] = {}

    def close(self) -> None:
        """Puts the arguments back. The copies go now, and not at the next collection."""
        self.launches.finish()
        self.memory.close()
        del self.kernel.watched
        vars(self.launches).clear()
        vars(self).clear()

    @property
    def watch(self) -> device.Stopwatch:
        """Made late, so that it overlaps the first compiles."""
        self.stopwatch = self.stopwatch or device.Stopwatch()
        return self.stopwatch

    def wait(self) -> None:
        self.watch.wait()

    def warm_up(self) -> None:
        for buffer in self.memory.buffers if self.is_checked else []:
            if device.holds(buffer.bits):
                tally.warm_up(buffer.bits.device, buffer.dtype)

    def attempt(self, order: Json) -> Json:
        try:
            return {"status": "ok", **(getattr(self, order["op"])(order) or {})}
        except NotCompiled as error:
            return failure(error.args[0], "compile_error")
        except Wrong as wrong:
            return {"status": "wrong_result", "message": str(wrong), "spoiled": wrong.is_for_good}
        except Exception as error:
            try:
                self.wait()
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

    def config_for(self, order: Json) -> Config:
        """The one that an order needs compiled."""
        is_default = "reference" in order and not self.kernel.baseline
        return dict(order["reference" if is_default else "config"])

    def loaded(self, order: Json) -> Config | None:
        """What the order would have launched. None is the baseline."""
        self.load(config := self.config_for(order))
        return None if "reference" in order and self.kernel.baseline else config

    def learn(self, order: Json) -> Json:
        kernel = self.kernel
        count = self.launches.learn(self.config_for(order), self.loaded(order))
        self.is_checked &= bool(count or kernel.compare)
        if self.is_checked and not kernel.compare and count > MAX_OUTPUTS:
            raise ValueError(f"at most {MAX_OUTPUTS} outputs can be checked; add --verify off")
        kind = "reference" if kernel.baseline else "default"
        return {
            "kernel": kernel.name,
            "verified": kind if self.is_checked else "off",
            "judges_itself": bool(kernel.compare),
            "rtol": kernel.rtol,
            "atol": kernel.atol,
        }

    def arrange(self, order: Json) -> Json:
        inputs = self.launches.inputs
        return {
            "is_possible": self.launches.arrange(order["scene"]),
            "edge_count": 2 * len(inputs.varied),
            "has_zeros": inputs.has_zeros and order["scene"]["input"] in ("sparse", "edges"),
        }

    def launch(self, order: Json) -> None:
        self.launches.run(self.loaded(order))
        self.check_inputs(order)

    def check_inputs(self, order: Json) -> None:
        if self.is_checked:
            self.launches.check_inputs()

    def rule_for(self, written: Written) -> tuple[str, str]:
        elements = written.elements
        return self.rules.find(elements.names if isinstance(elements, Buffer) else [written.name])

    def describe(self, written: Written) -> Json:
        elements, comparison = written.elements, self.rule_for(written)[0]
        use = elements.use if isinstance(elements, Buffer) else self.launches.of_made
        precision = elements.type
        if elements.is_real:
            precision = max(precision, use.precision, key=PRECISIONS.index)
        return {
            "name": written.name,
            "type": elements.type,
            "precision": precision,
            "comparison": comparison,
            "is_inout": written.poison is None,
            "from_reals": any(b.is_real and b.use.reads for b in self.memory.buffers),
            "from_default": not self.kernel.baseline,
            "longest_input": max((b.count for b in self.memory.buffers if b.use.reads), default=0),
            "count": elements.count,
            **(tally.survey(written) if comparison != "ignore" else {}),
        }

    def for_own_judge(self) -> list[Any]:
        """What Helion would hand it: what is returned, and the arguments if any is written."""
        arguments = [tuple(self.kernel.arguments.values())] if self.memory.outputs else []
        return [self.launches.returned, *arguments]

    def survey(self, order: Json) -> Json:
        slot = order["slot"]
        self.forget(order)
        if self.kernel.compare:
            returned, *arguments = self.for_own_judge()
            copies = with_tensors(arguments, lambda tensor: tensor.detach().clone())
            self.slots[slot] = [copy.deepcopy(returned), *copies]
            return {"outputs": [OPAQUE_OUTPUT]}
        outputs = self.launches.written()
        if slot >= 0:
            is_kept = [self.rule_for(each)[0] != "ignore" for each in outputs]
            self.slots[slot] = {w.name: Answer(w) if k else None for w, k in zip(outputs, is_kept)}
        return {"outputs": [self.describe(each) for each in outputs]}

    def forget(self, order: Json) -> None:
        self.slots.pop(order["slot"], None)

    def ask_own_judge(self, judge: Callable[[Any, Any], None], kept: list[Any]) -> Json:
        try:
            for got, expected in zip(self.for_own_judge(), kept):
                judge(got, expected)
        except AssertionError as error:
            complaint = str(error)[:MAX_COMPLAINT] or "the kernel's own accuracy check failed"
            raise Wrong(complaint) from None
        return {"differences": [{}]}

    def scores_for(self, written: Written) -> Any:
        comparison, name = self.rule_for(written)
        if comparison != "ties":
            return None
        for buffer in self.memory.buffers:
            if name in buffer.names and not written.elements.is_real:
                return buffer.tensor
        raise ValueError(f"--verify ties needs integers in '{written.name}' and a tensor '{name}'")

    def compare(self, order: Json) -> Json:
        answers = self.slots[order["slot"]]
        if self.kernel.compare:
            return self.ask_own_judge(self.kernel.compare, answers)
        outputs = {each.name: each for each in self.launches.written()}
        if outputs.keys() != answers.keys():
            raise Wrong(f"its outputs are {', '.join(outputs)}, expected {', '.join(answers)}")
        sticks = dict(zip(answers, order["yardsticks"]))
        used = [name for name, answer in answers.items() if answer and sticks[name]["is_used"]]
        found = {n: {"misfit": why} for n in used if (why := answers[n].misfit(outputs[n]))}
        alike = [name for name in used if name not in found]
        flags = {
            name: answers[name].copy.differences(outputs[name].elements.bits) for name in alike
        }
        fetched = iter(fetch([flag for each in flags.values() for flag in each]))
        for name in alike:
            if any(differs := [next(fetched) for _ in flags[name]]):
                scores = self.scores_for(outputs[name])
                difference = Difference(outputs[name], answers[name], sticks[name], scores)
                found[name] = difference.measure(differs)
        return {"differences": [found.get(name, {}) for name in answers]}

    def find_ties(self, order: Json) -> Json:
        name, answer = list(self.slots[order["slot"]].items())[order["output"]]
        written = next(each for each in self.launches.written() if each.name == name)
        inputs = [b for b in self.memory.buffers if b.use.reads and not b.is_output and b.count > 1]
        for buffer in sorted(inputs, key=lambda each: -each.count):
            if not answer.misfit(written) and tally.are_ties(written, answer, buffer.tensor):
                return {"scores": buffer.name}
        return {}

    def time(self, order: Json) -> Json:
        launch = self.load(order["config"])
        self.launches.finish()
        self.memory.restore_for_timing()
        with self.kernel.staged(order["config"]):
            self.say("launch")
            time_ms, _ = self.watch.time(launch)
        return {"time_ms": time_ms, "trusted": time_ms >= 0}

    def native(self, order: Json) -> Json:
        return {"native": self.kernel.native_files(order["config"], order["time_ms"])}
