"""Other inputs, made in place from the program's own (`enum input_kind` of measure/outputs.h).

A kernel may rely on what its inputs have in common, which nobody has written down. So only what
looks like noise or a constant is varied, and a real keeps its sign and stays within its range.
"""

from __future__ import annotations

import math
from typing import Any

from .copies import Copy, has_room_for
from .memory import Buffer, Memory
from .tensors import is_uniform, mixed, pieces

SAMPLE = 4096
FEWEST = 32  # elements; with fewer, noise cannot be told from structure
MOST_CORRELATION = 0.5
STATISTIC_RATIO = 16
SPARSE_ONE_IN, EDGE_COUNT = 64, 8
ALL_EDGES, EDGE_GROWTH = -1, 8
NEXT_TO_NOTHING = {"f64": 2.0**-40, "f32": 2.0**-40, "bf16": 2.0**-40}


def hashed(start: int, count: int, device: Any, salt: int = 0) -> Any:
    """24 random bits for each index."""
    import torch

    first = start + 1 + (salt << 40)
    return mixed(torch.arange(first, first + count, device=device)) >> 32 & 0xFFFFFF


def sample_of(buffer: Buffer) -> Any:
    """Two rows for each axis: some values, and their neighbours along it."""
    import torch

    shaped, rows = buffer.shaped, []
    draws = [hashed(0, SAMPLE, "cpu", axis + 1) for axis in range(shaped.dim())]
    for along in range(shaped.dim()):
        sizes = [size - (axis == along) for axis, size in enumerate(shaped.shape)]
        at = sum((d * size >> 24) * step for d, size, step in zip(draws, sizes, shaped.stride()))
        rows += [at, at + shaped.stride(along)]
    span = shaped.as_strided([len(buffer.span) // buffer.width], [1])
    return buffer.values(span[torch.stack(rows).to(span.device)].cpu())


def is_noise(sample: Any, count: int) -> bool:
    """A mask has few values, and in sums, tables and sorted lists neighbours are alike."""
    distinct = len(sample[0].unique())
    if not sample.isfinite().all() or distinct < (4 if sample.min() < 0 < sample.max() else 16):
        return False
    rows = sample / sample.abs().max()
    rows = rows - rows.mean(1, keepdim=True)
    rows = rows / rows.norm(dim=1, keepdim=True)
    correlations = (rows[0::2] * rows[1::2]).sum(1)
    return bool((correlations.abs() < max(MOST_CORRELATION, 4 / math.sqrt(count))).all())


class Varied:
    """An input that may be given other values."""

    def __init__(self, buffer: Buffer) -> None:
        self.buffer, sample = buffer, sample_of(buffer)
        self.low, self.high = sample.min().item(), sample.max().item()
        self.is_constant = self.low == self.high
        self.is_zero = self.is_constant and not self.low
        if self.is_constant:
            self.is_fit = buffer.is_real and math.isfinite(self.low) and is_uniform(buffer.bits)
        else:
            self.is_fit = is_noise(sample, buffer.count)
        if self.is_zero:
            self.low, self.high = -0.5, 0.5
        self.large = max(self.high, self.low, key=abs)

    def other_values(self, values: Any, start: int, salt: int) -> Any:
        if not self.buffer.is_real:
            return values.roll(len(values) // 3 | 1)
        draws = hashed(start, len(values), values.device, salt).to(values.dtype) / (1 << 24)
        if self.is_zero:
            return draws - 0.5
        anchor = 0 if self.is_constant else min(max(self.low, 0), self.high)
        others = anchor + (values - anchor) * (0.5 + draws / 2)
        return others.where(values != 0, values)

    def kept_places(self, kind: str, start: int, values: Any) -> Any:
        """They depend on the index and the count alone, so that inputs of one size agree."""
        import torch

        count = self.buffer.count
        if kind == "sparse":
            kept = hashed(start, len(values), values.device) % SPARSE_ONE_IN == 0
            inner = []
        else:
            kept = torch.zeros_like(values, dtype=torch.bool)
            inner = (hashed(0, EDGE_COUNT - 2, "cpu") * count >> 24).tolist()
        for at in [0, count - 1, *inner]:
            if 0 <= at - start < len(values):
                kept[at - start] = True
        return kept

    def vary(self, kind: str, salt: int) -> None:
        buffer, start = self.buffer, 0
        for piece in pieces(buffer.bits):
            values = self.other_values(buffer.values(piece.reshape(-1)), start, salt)
            if kind != "other":
                kept = self.kept_places(kind, start, values) | ~values.isfinite()
                values = values.where(kept, values * NEXT_TO_NOTHING.get(buffer.type, 0) + 0.0)
            piece.copy_(values.to(buffer.dtype).view(piece.dtype).view(piece.shape))
            start += piece.numel()
        for is_last in (False, True) if kind == "edges" else ():
            if self.edge(is_last) or not buffer.is_real:  # a zero may be part of a pattern
                self.set_edge(is_last, self.large)

    def edge_bits(self, is_last: bool) -> Any:
        bits = self.buffer.bits
        return bits[(slice(-1, None) if is_last else slice(1),) * bits.dim()]

    def edge(self, is_last: bool) -> float:
        return float(self.buffer.values(self.edge_bits(is_last)))

    def set_edge(self, is_last: bool, value: float) -> None:
        import torch

        bits = self.edge_bits(is_last)
        bits.copy_(
            torch.tensor([value], dtype=torch.float64).to(self.buffer.dtype).view(bits.dtype)
        )

    def change_edge(self, is_last: bool) -> None:
        import torch

        value = self.edge(is_last)
        if not self.buffer.is_real:
            self.set_edge(is_last, self.low if value > (self.low + self.high) / 2 else self.high)
            return
        size = min(EDGE_GROWTH * abs(value or self.large), torch.finfo(self.buffer.dtype).max)
        self.set_edge(is_last, size if self.high > 0 else -size)


def may_vary(buffer: Buffer, buffers: list[Buffer]) -> bool:
    is_data = buffer.is_real or buffer.type in ("i8", "u8")
    if not is_data or not buffer.use.reads or buffer.use.steers or buffer.is_cleared:
        return False
    neighbours = [other for other in buffers if other.overlaps(buffer)]
    is_apart = all(
        other.region is buffer.region and other.type == buffer.type and not other.use.steers
        for other in neighbours
    )
    return is_apart and buffer.count >= FEWEST and buffer.region.is_near


class Inputs:
    def __init__(self, memory: Memory, candidates: list[Buffer]) -> None:
        self.memory = memory
        found = [Varied(each) for each in candidates if may_vary(each, memory.buffers)]
        found = [each for each in found if each.is_fit]
        found = [each for each in found if not each.is_zero] or found
        # A small input of one sign is a scale, or a statistic that was saved of the others.
        least = max((each.buffer.count for each in found), default=0) / STATISTIC_RATIO
        self.varied = [v for v in found if v.buffer.count > least or v.low < 0 < v.high]

    @property
    def has_zeros(self) -> bool:
        return any(each.buffer.type not in NEXT_TO_NOTHING for each in self.varied)

    def arrange(self, kind: str, changed_edge: int) -> bool:
        """Makes them what launches start from. False if it could not, and they are as given."""
        for region in {each.buffer.region for each in self.varied}:
            if region.original and region.current is not region.original:
                region.current = region.original
                region.original.restore(region.bits)
        if kind == "given" and not changed_edge:
            return True
        index, is_last = divmod(changed_edge - 1, 2)
        edged = self.varied[index : index + 1] if changed_edge > 0 else []
        edged = self.varied if changed_edge == ALL_EDGES else edged
        changed = edged if kind == "given" else self.varied
        regions = {each.buffer.region for each in changed}
        if not changed or (changed_edge and not edged):
            return False
        if not has_room_for([region.bits for region in regions]):
            return False
        self.memory.restore_near()
        for salt, each in enumerate(self.varied if kind != "given" else [], 1):
            each.vary(kind, salt)
        for each in edged:
            for end in (False, True) if changed_edge == ALL_EDGES else [bool(is_last)]:
                each.change_edge(end)
        for region in regions:
            region.current = Copy(region.bits, is_near=True)
        return True
