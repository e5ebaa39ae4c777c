"""The tensors that a kernel is given: which it writes, and how they are poisoned and put back."""

from __future__ import annotations

import contextlib
from typing import Any

from .copies import Copy, fits_on_device, quick_checksum
from .kernel import Use
from .tensors import (
    Elements,
    fetch,
    is_uniform,
    pieces,
    span_of,
    storage_bytes,
    storage_of,
    tensors_in,
)

WHOLE_STORAGE_BYTES = 1 << 30  # a kernel gets a pointer, and may reach past the view
HUGE = 1e4  # a start for a minimum or a maximum


class Buffer(Elements):
    """One tensor among the arguments."""

    region: Region

    def __init__(self, name: str, tensor: Any) -> None:
        super().__init__(tensor)
        self.name, self.names, self.tensor = name, [name], tensor
        self.span, self.use = span_of(self.bits), Use()
        self.is_output = self.is_poisoned = False
        self.is_cleared = False  # it came filled with what a program starts an output with

    def overlaps(self, other: Buffer) -> bool:
        meet = self.span.start < other.span.stop and other.span.start < self.span.stop
        return meet and other is not self

    def looks_cleared(self) -> bool:
        first = self.values(self.bits[(slice(1),) * self.bits.dim()]).item()
        return (first in (0, -1) or abs(first) >= HUGE) and is_uniform(self.bits)

    def within(self, flags: Any) -> Any:
        """Its part of a tensor that has an element for each byte of its storage."""
        steps = [step * self.width for step in self.bits.stride()]
        offset = self.bits.storage_offset() * self.width
        return flags.as_strided([*self.bits.shape, self.width], [*steps, 1], offset)


class Region:
    """What is kept and put back as one: a buffer, or the whole of a storage that holds more."""

    def __init__(self, buffers: list[Buffer], bits: Any) -> None:
        self.buffers, self.bits = buffers, bits
        self.is_plain = bits is buffers[0].bits
        self.is_near = is_near = not self.is_plain or fits_on_device(bits)
        self.original = Copy(bits, is_near=True) if is_near else None
        self.current = self.original  # what a launch starts from, once inputs are varied
        self.checksum = 0 if self.original else quick_checksum(bits)
        for buffer in buffers:
            buffer.region = self

    @property
    def outputs(self) -> list[Buffer]:
        return [buffer for buffer in self.buffers if buffer.is_output]

    def keep(self) -> None:
        if not self.original:
            self.original = self.current = Copy(self.bits)

    def stray_bytes(self) -> Any:
        """Of a whole storage: which bytes have changed outside its outputs."""
        assert self.current
        flags = self.bits != self.current.whole
        for buffer in self.outputs:
            buffer.within(flags).fill_(False)
        return flags

    def strays(self) -> list[Any]:
        """For fetch(): whether anything but an output has changed."""
        import torch

        if self.outputs:
            return [] if self.is_plain else [self.stray_bytes().any()]
        if self.current:
            return self.current.differences(self.bits)
        return [torch.tensor(quick_checksum(self.bits) != self.checksum)]

    def strayed_buffer(self) -> Buffer:
        """The input that has changed, or else an output beside which something has."""
        flags = None if self.is_plain else self.stray_bytes()
        changed = (b for b in self.buffers if flags is None or b.within(flags).any())
        return next(changed, (self.outputs or self.buffers)[0])

    def admit_strays(self) -> None:
        """What the reference changes is an output, whatever its code seemed to say."""
        if self.is_plain:
            self.buffers[0].is_output = True
            return
        flags = self.stray_bytes()
        for buffer in self.buffers:
            buffer.is_output |= bool(buffer.within(flags).any())
        if self.stray_bytes().any():
            first = (self.outputs or self.buffers)[0]
            size = len(self.bits) // first.width * first.width
            whole = Buffer(first.name, self.bits[:size].view(first.dtype))
            whole.region, whole.is_output, whole.use = self, True, first.use | Use(reads=True)
            whole.names = [name for buffer in self.buffers for name in buffer.names]
            self.buffers = [whole]


def regions_of(buffers: list[Buffer]) -> list[Region]:
    """For the buffers of one storage."""
    whole = storage_bytes(buffers[0].bits)
    is_all = len(buffers) == 1 and buffers[0].bits.nbytes == len(whole)
    if not is_all and len(whole) <= WHOLE_STORAGE_BYTES and fits_on_device(whole):
        return [Region(buffers, whole)]
    return [Region([buffer], buffer.bits) for buffer in buffers]


class Memory:
    def __init__(self, arguments: dict[str, Any]) -> None:
        storages: dict[int, dict[Any, Buffer]] = {}
        for name, value in arguments.items():
            for label, tensor in tensors_in(name, value):
                buffer = Buffer(label, tensor)
                place = buffer.span, buffer.type, buffer.bits.shape, buffer.bits.stride()
                same = storages.setdefault(storage_of(tensor), {}).setdefault(place, buffer)
                same.names += [] if same is buffer else [label]
        self.storages = set(storages)
        self.regions = [r for each in storages.values() for r in regions_of(list(each.values()))]

    @property
    def buffers(self) -> list[Buffer]:
        return [buffer for region in self.regions for buffer in region.buffers]

    @property
    def outputs(self) -> list[Buffer]:
        return [buffer for buffer in self.buffers if buffer.is_output]

    def watched(self) -> contextlib.AbstractContextManager[Any]:
        """Within it, a tensor that has no copy gets one before PyTorch writes to it."""
        if all(region.original for region in self.regions):
            return contextlib.nullcontext()
        from .host_code import HostWatch

        return HostWatch(on_write=self.keep_storage)

    def keep_storage(self, tensor: Any) -> None:
        for region in self.regions:
            if storage_of(region.bits) == storage_of(tensor):
                region.keep()

    def uses_by_buffer(self, uses: list[tuple[Any, Use]]) -> dict[Buffer | None, Use]:
        """None stands for all the tensors that the kernel's host code makes."""
        merged = {buffer: Use() for buffer in [*self.buffers, None]}
        for value, use in uses:
            for _, tensor in tensors_in("", value):
                kin = [b for b in self.buffers if storage_of(b.bits) == storage_of(tensor)]
                same = [b for b in kin if b.span == span_of(tensor)]
                for buffer in same or kin:
                    merged[buffer] |= use if same else use | Use(reads=True)
                if not kin:
                    merged[None] |= use
        return merged

    def plan(self, uses: dict[Buffer | None, Use], unjudged: list[Buffer]) -> None:
        """Before the first launch, by the reference's code."""
        self.restore(but=[])
        buffers = self.buffers
        for buffer in buffers:
            buffer.use = uses[buffer]
            buffer.is_output = buffer.use.writes or buffer in unjudged
        for buffer in buffers:
            others = [other for other in buffers if other.overlaps(buffer)]
            if any(each.is_output or each.use.may_write for each in [buffer, *others]):
                buffer.region.keep()
            is_read = any(each.use.reads for each in [buffer, *others])
            buffer.is_poisoned = buffer.is_output and not is_read and buffer not in unjudged
            buffer.is_cleared = buffer.is_output and buffer.looks_cleared()

    def restore(self, but: list[Buffer]) -> None:
        for region in self.regions:
            if region.current and not (region.is_plain and region.buffers[0] in but):
                region.current.restore(region.bits)

    def restore_near(self) -> None:
        self.restore([buffer for buffer in self.buffers if not buffer.region.is_near])

    def restore_for_timing(self) -> None:
        """A copy on the host takes seconds to bring back, which only indexes are worth."""
        for region in self.regions:
            if region.current and any(region.is_near or b.use.steers for b in region.outputs):
                region.current.restore(region.bits)

    def close(self) -> None:
        """Leaves all as the program gave it, and frees the copies."""
        for region in self.regions:
            if region.original:
                region.original.restore(region.bits)
            vars(region).clear()
        self.regions = []

    def strayed(self) -> list[Region]:
        flags = [(region, flag) for region in self.regions for flag in region.strays()]
        changes = fetch([flag for _, flag in flags]) if flags else []
        return list({region: None for (region, _), has in zip(flags, changes) if has})


def holds_poison(buffer: Buffer) -> bool:
    return any(fetch([(piece == buffer.poison(False)).any() for piece in pieces(buffer.bits)]))
