"""The program's side of `tunectl exec`: looks configs up in the list that tunectl wrote."""

from __future__ import annotations

import json
import math
import sys
from typing import Any, NoReturn

from . import device
from .kernel import Choice, Chooser, Json, Kernel

EXIT_USAGE, EXIT_NOT_CACHED = 2, 4
UNVERIFIED = "which is not verified for this shape"
MISMATCH = 1000.0  # outweighs any difference in size


def value_distance(a: Any, b: Any) -> float:
    if a == b:
        return 0
    if not isinstance(a, int | float) or not isinstance(b, int | float):
        return MISMATCH
    return abs(math.log2(a / b)) if a > 0 and b > 0 else math.log2(1 + abs(a - b))


def shape_distance(a: Json, b: Json) -> float:
    return sum(value_distance(a.get(name), b.get(name)) for name in a.keys() | b.keys())


def words(assignments: Json) -> str:
    return " ".join(f"{name}={value}" for name, value in assignments.items())


def tell(message: str) -> None:
    printable = "".join(c if c.isprintable() else "?" for c in message)
    print(f"tunectl: {printable}", file=sys.stderr, flush=True)


class Winners(Chooser):
    def __init__(self, path: str, on_miss: str) -> None:
        self.on_miss = on_miss
        self.by_name: dict[str, list[Json]] = {}
        with open(path, encoding="utf-8") as lines:
            for winner in map(json.loads, lines):
                self.by_name.setdefault(winner["kernel"], []).append(winner)

    def refuse(self, message: str) -> NoReturn:
        tell(message)
        sys.exit(EXIT_USAGE)

    def pass_over(self, name: str, error: Exception) -> None:
        tell(f"{name} cannot be looked up: {type(error).__name__}: {error}")
        if self.on_miss == "fail":
            sys.exit(EXIT_NOT_CACHED)

    def choose(self, kernel: Kernel) -> Choice | None:
        model, lines = device.model(), self.by_name.get(kernel.name, [])

        def misfit(winner: Json) -> tuple[bool, bool, float, bool]:
            return (
                winner["code"] != kernel.code.digest,
                (winner["device"].get("name"), winner["device"].get("sm_count")) != model,
                shape_distance(winner["shape"], kernel.shape),
                winner["toolchain"] != kernel.toolchain,
            )

        winners = sorted((each for each in lines if each.get("config")), key=misfit)
        nearest = next((each for each in winners if kernel.admits(each["config"])), None)
        if nearest and not any(misfit(nearest)):
            return Choice(nearest["config"], nearest["times"])
        causes = ("its code", "the GPU", "the shape", "the framework's version or settings")
        differing = [c for c, differs in zip(causes, misfit(nearest)) if differs] if nearest else []
        why = f" (the nearest winner differs in {' and '.join(differing)})" if differing else ""
        what = f"{kernel.name} {words(kernel.shape)} is not tuned on {model[0]}{why}"
        if self.on_miss == "fail":
            tell(f"{what}; tune it with `tunectl run`, or allow --on-miss nearest")
            sys.exit(EXIT_NOT_CACHED)
        if self.on_miss == "tune":
            tell(f"{what}; autotuning it here")
            return None
        return self.substitute(kernel, winners, what)

    def substitute(self, kernel: Kernel, winners: list[Json], what: str) -> Choice:
        """Nothing serves that has failed on a tuned shape, or that holds only for its own."""
        lines = [w for w in self.by_name.get(kernel.name, []) if w["code"] == kernel.code.digest]
        barred = [config for each in lines for config in each.get("failed", [])]
        barred += [each["config"] for each in lines if each.get("own_shape_only")]
        for winner in winners:
            config = winner.get("stand_in")
            if config and kernel.admits(config) and config not in barred:
                which = "the winner" if config == winner["config"] else words(config)
                tell(f"{what}; using {which} of {words(winner['shape'])}, {UNVERIFIED}")
                return Choice(config)
        for config in kernel.configs:
            if config not in barred:
                which = "its default config" if config is kernel.configs[0] else words(config)
                tell(f"{what}; using {which}, {UNVERIFIED}")
                return Choice(config)
        tell(f"{what}, and each config has failed on some shape; tune it with `tunectl run`")
        sys.exit(EXIT_NOT_CACHED)
