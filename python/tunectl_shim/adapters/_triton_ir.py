"""What a Triton kernel does with each of its pointers, from the text of its first IR.

Values are the nodes of a graph whose edges say "is computed from". A call is followed into its
function, so that a helper does not mix up the pointers of its callers.
"""

from __future__ import annotations

import collections
import itertools
import re
from collections.abc import Iterable
from dataclasses import dataclass, field

from ..kernel import PRECISIONS, Use

VALUE = re.compile(r"%[\w.$-]+(?:#\d+)?")
DECLARED = re.compile(r"(%[\w.$-]+): (\S+)")
ASSIGNED = re.compile(r"(%[\w.$-]+) = (%[\w.$-]+(?:#\d+)?)")
OPERATION = re.compile(r'(?:(%[^=]+) = )?"?([a-z_]+\.[\w.]+)"?(.*)')
SYMBOL = re.compile(r'@("[^"]+"|[^\s(]+)')
SUCCESSOR = re.compile(r"(\^\w+)\(([^)]*)")
REAL = re.compile(r"(?<![a-wyz_%])(bf16|f16|f32|f64|f8E4M3|f8E5M2)")
REAL_NAMES = {"f8E4M3": "e4m3", "f8E5M2": "e5m2"}

LOADS = {"tt.load", "tt.descriptor_load", "tt.descriptor_gather"}
STORES = {"tt.store", "tt.descriptor_store", "tt.descriptor_scatter"}
UPDATES = {"tt.atomic_rmw", "tt.atomic_cas", "tt.descriptor_reduce"}
ROUNDS = re.compile(r"arith\.(trunc|add|sub|mul|div)f|math\.|tt\.fp_to_fp")
ONLY_COMPUTES = re.compile(r"(arith|math|ub|tt)\.(?!elementwise_inline_asm|extern_elementwise)")


@dataclass
class Access:
    operation: str
    operands: list[int]
    results: list[int]


@dataclass
class Nest:
    """An operation whose regions are being read."""

    operation: str
    operands: list[int]
    results: list[int]
    carried: list[int] = field(default_factory=list)


@dataclass
class Frame:
    """One call of a function."""

    names: dict[str, int]
    results: list[int]
    nests: list[Nest] = field(default_factory=list)


class Flow:
    def __init__(self, text: str) -> None:
        self.numbers = itertools.count()
        self.sources: dict[int, list[int]] = collections.defaultdict(list)
        self.accesses: list[Access] = []
        self.steering: list[int] = []
        self.opaque: list[int] = []
        self.rounded: dict[int, str] = {}
        self.functions: dict[str, list[str]] = {}
        for body in re.split(r"\n  (?=tt\.func )", text)[1:]:
            lines = body.split("\n  }")[0].splitlines()
            self.functions[SYMBOL.findall(lines[0])[0]] = [line.strip() for line in lines]
        entry = next(f for f in self.functions.values() if f[0].startswith("tt.func public"))
        kinds = [kind for _, kind in DECLARED.findall(entry[0])]
        parameters = [next(self.numbers) for _ in kinds]
        self.pointers = [node for node, kind in zip(parameters, kinds) if kind.startswith("!tt")]
        self.call(entry, parameters, [])

    def node(self, sources: Iterable[int] = ()) -> int:
        number = next(self.numbers)
        self.sources[number].extend(sources)
        return number

    def join(self, targets: list[int], sources: list[int]) -> None:
        for target, source in zip(targets, sources):
            self.sources[target].append(source)

    def call(self, lines: list[str], arguments: list[int], results: list[int]) -> None:
        names = [name for name, _ in DECLARED.findall(lines[0])]
        frame = Frame(dict(zip(names, arguments)), results)
        for line in lines[1:]:
            if not line.endswith("{") and not line.startswith("^"):
                line = line.rsplit(" loc(", 1)[0]
            if line.startswith("}"):
                if not line.endswith("{"):
                    frame.nests.pop()
            elif match := OPERATION.match(line):
                self.take_operation(frame, match[1] or "", match[2], match[3])
            else:
                self.take_label(frame, line)

    def values(self, frame: Frame, text: str) -> list[int]:
        return [frame.names[name] for name in VALUE.findall(text)]

    def block_argument(self, frame: Frame, label: str, index: int) -> int:
        return frame.names.setdefault(f"{label}/{index}", next(self.numbers))

    def take_label(self, frame: Frame, line: str) -> None:
        nest = frame.nests[-1] if frame.nests else None
        for index, (name, _) in enumerate(DECLARED.findall(line)):
            if nest is None:
                frame.names[name] = self.block_argument(frame, line.split("(")[0], index)
            elif nest.operation == "scf.while":
                frame.names[name] = nest.results[index]
            else:
                frame.names[name] = self.node(nest.operands)
        if line.endswith("{"):
            frame.nests.append(nest or Nest("", [], []))

    def define(self, frame: Frame, text: str) -> list[int]:
        results = []
        for name, count in re.findall(r"(%[\w.$-]+)(?::(\d+))?", text):
            for label in [f"{name}#{i}" for i in range(int(count))] if count else [name]:
                frame.names[label] = self.node()
                results.append(frame.names[label])
        return results

    def take_operation(self, frame: Frame, defined: str, operation: str, rest: str) -> None:
        results = self.define(frame, defined)
        if operation in ("scf.for", "scf.while"):
            frame.nests.append(self.take_loop(frame, operation, rest, results))
            return
        code = re.sub(r'"(?:[^"\\]|\\.)*"', "", rest)
        operands = self.values(frame, code)
        if operation == "tt.call":
            self.call(self.functions[SYMBOL.findall(rest)[0]], operands, results)
        elif operation == "tt.return":
            self.join(frame.results, operands)
        elif operation.startswith("cf."):
            for label, passed in SUCCESSOR.findall(code):
                for index, value in enumerate(self.values(frame, passed)):
                    self.sources[self.block_argument(frame, label, index)].append(value)
        elif operation.endswith(("yield", "return", "condition")):
            self.take_terminator(frame.nests[-1], operation, operands)
        elif operation in LOADS | STORES | UPDATES:
            self.accesses.append(Access(operation, operands, results))
        else:
            self.take_computation(operation, code, operands, results)
        if rest.endswith("{"):
            frame.nests.append(Nest(operation, operands, results))

    def take_loop(self, frame: Frame, operation: str, rest: str, results: list[int]) -> Nest:
        head, _, carried = rest.partition("iter_args") if operation == "scf.for" else ("", "", rest)
        if head:
            counter, *bounds = VALUE.findall(head)
            self.steering.extend(frame.names[name] for name in bounds)
            frame.names[counter] = self.node()
        nest = Nest(operation, [], results)
        for name, initial in ASSIGNED.findall(carried):
            frame.names[name] = self.node([frame.names[initial]])
            nest.carried.append(frame.names[name])
        if head:
            self.join(results, nest.carried)
        return nest

    def take_terminator(self, nest: Nest, operation: str, operands: list[int]) -> None:
        if operation == "scf.condition":
            self.steering.append(operands[0])
            self.join(nest.results, operands[1:])
        else:
            self.join(nest.carried or nest.results, operands)

    def take_computation(
        self, operation: str, code: str, operands: list[int], results: list[int]
    ) -> None:
        for result in results:
            self.sources[result].extend(operands)
        if operation == "tt.gather":
            self.steering.append(operands[1])
        elif not ONLY_COMPUTES.match(operation):
            self.opaque.extend(operands)
        is_dot = operation.startswith("tt.dot")
        if (is_dot or ROUNDS.match(operation)) and (types := REAL.findall(code.split(" : ")[-1])):
            # Matrix units add with few digits, and TF32 has as many as f16.
            exact = types[-1] == "f64" or not is_dot
            kind = types[-1] if exact else "bf16" if "bf16" in types else "f16"
            self.rounded[results[0]] = REAL_NAMES.get(kind, kind)

    def behind(self, nodes: Iterable[int]) -> set[int]:
        """Those, and all that they are computed from."""
        seen = set(nodes)
        waiting = list(seen)
        while waiting:
            fresh = set(self.sources[waiting.pop()]) - seen
            seen |= fresh
            waiting.extend(fresh)
        return seen

    def uses(self) -> list[Use]:
        """One for each pointer among the kernel's parameters."""
        uses = {pointer: Use() for pointer in self.pointers}
        for pointer in self.behind(self.opaque) & uses.keys():
            uses[pointer].reads = uses[pointer].may_write = True
        targets = [self.behind(each.operands[:1]) & uses.keys() for each in self.accesses]
        contents = {pointer: self.node() for pointer in uses}
        for access, pointers in zip(self.accesses, targets):
            has_indexes = "descriptor" in access.operation
            end = 1 if not has_indexes else None if access.operation in LOADS else -1
            self.steering.extend(access.operands[:end])
            for result in access.results:
                self.sources[result].extend(access.operands + [contents[p] for p in pointers])
            for pointer in pointers:
                uses[pointer].reads |= access.operation not in STORES
                if access.operation not in LOADS:
                    uses[pointer].writes = uses[pointer].may_write = True
                    self.sources[contents[pointer]].extend(access.operands[1:])
        steering = self.behind(self.steering)
        for pointer, use in uses.items():
            use.steers = contents[pointer] in steering
            kinds = [
                self.rounded[n] for n in self.behind([contents[pointer]]) & self.rounded.keys()
            ]
            use.precision = max(kinds, key=PRECISIONS.index, default=use.precision)
        return list(uses.values())


def uses_in(text: str, count: int) -> list[Use]:
    """An IR that cannot be followed may do anything."""
    try:
        uses = Flow(text).uses()
    except (LookupError, StopIteration, RecursionError):
        uses = []
    if len(uses) != count:
        return [Use.unknown() for _ in range(count)]
    for use in uses:
        use.by_address = "tt.int_to_ptr" in text or "tt.ptr_to_int" in text
    return uses
