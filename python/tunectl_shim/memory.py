"""The tensors that a kernel is given: saved, put back, and held against the reference's."""

from __future__ import annotations

import contextlib
import math
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from .kernel import Json

WHOLE_STORAGE_BYTES = 1 << 30  # a kernel gets a pointer, and may reach past the view
CHUNK = 1 << 24
SCALE_SAMPLE = 1 << 16


def tensors_in(name: str, value: Any) -> Iterator[tuple[str, Any]]:
    torch = sys.modules.get("torch")
    if torch and isinstance(value, torch.Tensor):
        if value.numel() and value.layout == torch.strided:
            yield name, value.detach()
    elif isinstance(value, list | tuple | dict):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from tensors_in(f"{name}[{key}]", item)
    elif hasattr(value, "base"):  # a tensor descriptor, or triton.reinterpret()
        yield from tensors_in(name, value.base)


def bytes_under(tensor: Any) -> Any:
    import torch

    storage, item = tensor.untyped_storage(), tensor.element_size()
    start, size = 0, storage.nbytes() // item * item
    if size > WHOLE_STORAGE_BYTES:
        start = tensor.storage_offset() * item
        size = item * (1 + sum((n - 1) * step for n, step in zip(tensor.shape, tensor.stride())))
    return torch.empty(0, dtype=torch.uint8, device=tensor.device).set_(storage, start, (size,))


def flat_bytes(tensor: Any) -> Any:
    import torch

    return tensor.contiguous().reshape(-1).view(torch.uint8)


def scale_of(expected: Any) -> float:
    """As magnitudes_scale() of measure/tolerance.c, from a sample."""
    sample = expected[:: expected.numel() // SCALE_SAMPLE | 1].cpu().double().abs()
    sample = sample[sample.isfinite() & (sample > 0)]
    return 2.0 ** math.floor(math.log2(sample.quantile(0.25))) if sample.numel() else 0.0


@dataclass
class Answer:
    """What the reference left in one tensor."""

    name: str
    dtype: Any
    data: Any
    rtol: float
    atol: float
    is_scaled: bool  # atol is still to be multiplied by the size of the values

    def complaint(self, data: Any) -> str | None:
        import torch

        if data.shape != self.data.shape:
            return f"'{self.name}' has {data.numel()} bytes, not {self.data.numel()}"
        if torch.equal(data, self.data):
            return None
        got, expected = data.view(self.dtype), self.data.view(self.dtype)
        if self.is_scaled and self.atol:
            self.atol, self.is_scaled = self.atol * scale_of(expected), False
        count, first = 0, 0
        for at in range(0, got.numel(), CHUNK):
            wrong = self.differences(got[at : at + CHUNK], expected[at : at + CHUNK])
            here = int(wrong.sum())
            if here and not count:
                first = at + int(wrong.byte().argmax())
            count += here
        if not count:
            return None
        return (
            f"'{self.name}' is {got[first].item():.6g} at {first}, not "
            f"{expected[first].item():.6g}; {count} of {got.numel()} values differ"
        )

    def differences(self, got: Any, expected: Any) -> Any:
        import torch

        if not self.dtype.is_floating_point and not self.dtype.is_complex:
            return got != expected
        if self.dtype.itemsize < 4:
            got, expected = got.float(), expected.float()
        return ~torch.isclose(got, expected, self.rtol, self.atol, equal_nan=True)


class Memory:
    def __init__(self, arguments: dict[str, Any]) -> None:
        self.live: dict[str, Any] = {}
        self.dtypes: dict[str, Any] = {}
        places = set()
        for name, value in arguments.items():
            for label, tensor in tensors_in(name, value):
                data = bytes_under(tensor)
                if (data.data_ptr(), data.numel()) not in places:
                    places.add((data.data_ptr(), data.numel()))
                    self.live[label], self.dtypes[label] = data, tensor.dtype
        self.storages = {data.untyped_storage().data_ptr() for data in self.live.values()}
        self.saved = {name: data.clone() for name, data in self.live.items()}
        self.written = list(self.live)
        self.answers: dict[str, Answer] = {}

    def restore(self, only_written: bool = False) -> None:
        for name in self.written if only_written else self.live:
            self.live[name].copy_(self.saved[name])

    def learn(self, output: Any, rules: Rules) -> bool:
        """Takes the present state for right. False if the kernel left no trace to check."""
        self.written = [n for n, data in self.live.items() if not data.equal(self.saved[n])]
        returned = dict(tensors_in("output", output))
        for name, data in self.live.items():
            kept = data.clone() if name in self.written else self.saved[name]
            self.answers[name] = rules.answer(name, self.dtypes[name], kept)
        for name, tensor in returned.items():
            self.answers[name] = rules.answer(name, tensor.dtype, flat_bytes(tensor).clone())
        self.answers = {n: a for n, a in self.answers.items() if not rules.ignores(n)}
        return any(name in self.answers for name in [*self.written, *returned])

    def complaint(self, output: Any) -> str | None:
        returned = {name: flat_bytes(tensor) for name, tensor in tensors_in("output", output)}
        present = {**self.live, **returned}
        for name, answer in self.answers.items():
            found = answer.complaint(present[name]) if name in present else f"'{name}' is missing"
            if found:
                return found
        return None

    def spoil(self, output: Any) -> None:
        """The allocator will give this memory to the next config, which must not inherit it."""
        for _, tensor in tensors_in("output", output):
            if tensor.untyped_storage().data_ptr() not in self.storages:
                with contextlib.suppress(RuntimeError):
                    bytes_under(tensor).fill_(0xFF)


class Rules:
    """Tolerances, from --verify, else the framework's, else the supervisor's table by type."""

    def __init__(self, order: Json, own: tuple[float, float] | None, operands: list[str]) -> None:
        self.verify, self.table, self.own = order["verify"], order["tolerances"], own
        self.operands = operands

    def ignores(self, name: str) -> bool:
        return name.split("[")[0] in self.verify.get("ignore", [])

    def answer(self, name: str, dtype: Any, data: Any) -> Answer:
        kind = str(dtype).removeprefix("torch.")
        rtol, atol = self.table.get(kind.removesuffix("uz"), self.table["float32"])
        # An f32 result is only as exact as the halves that it was computed from.
        for operand in self.operands if kind == "float32" else []:
            rtol, atol = max((rtol, atol), tuple(self.table[operand]))
        rtol, atol = self.own or (rtol, atol)
        is_scaled = not self.own and "atol" not in self.verify
        rtol, atol = self.verify.get("rtol", rtol), self.verify.get("atol", atol)
        return Answer(name, dtype, data, rtol, atol, is_scaled)
