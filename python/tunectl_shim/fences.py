"""Launching on copies of tensors that end, or start, where the device's memory does."""

from __future__ import annotations

import contextlib
import ctypes
from collections.abc import Iterator
from ctypes import byref, c_size_t, c_uint64
from typing import Any

from . import device
from .device import call
from .kernel import Json
from .tensors import fetch, storage_bytes, storage_of, tensors_in, with_tensors

ALIGNMENT = 16  # Triton compiles other code for a pointer that has less
POISON = -1
PINNED, ON_DEVICE, READ_WRITE = 1, 1, 3


@contextlib.contextmanager
def fenced_memory(least_bytes: int) -> Iterator[range]:
    """Addresses on the device, with none mapped on either side."""
    import torch

    gpu, granule = ctypes.c_int(), c_size_t()
    call("cuCtxGetDevice", byref(gpu))
    properties = (ctypes.c_int * 8)(PINNED, 0, ON_DEVICE, gpu.value)  # CUmemAllocationProp
    access = (ctypes.c_int * 3)(ON_DEVICE, gpu.value, READ_WRITE)  # CUmemAccessDesc
    call("cuMemGetAllocationGranularity", byref(granule), properties, 0)
    size = c_size_t(least_bytes + -least_bytes % granule.value)
    reserved, base = c_size_t(size.value + 2 * granule.value), c_uint64()
    handle, no_flags = c_uint64(), c_uint64(0)
    if torch.cuda.mem_get_info()[0] < 2 * size.value:
        torch.cuda.empty_cache()
    driver = device.driver()  # undoing fails after a fault, which has its own report
    with contextlib.ExitStack() as undo:
        call("cuMemAddressReserve", byref(base), reserved, granule, c_uint64(0), no_flags)
        undo.callback(driver.cuMemAddressFree, base, reserved)
        call("cuMemCreate", byref(handle), size, properties, no_flags)
        undo.callback(driver.cuMemRelease, handle)
        start = c_uint64(base.value + granule.value)
        call("cuMemMap", start, size, c_size_t(0), handle, no_flags)
        undo.callback(driver.cuMemUnmap, start, size)
        call("cuMemSetAccess", start, size, access, c_size_t(1))
        undo.callback(driver.cuCtxSynchronize)
        yield range(start.value, start.value + size.value)


def is_supported() -> bool:
    with contextlib.suppress(RuntimeError, AttributeError), fenced_memory(1):
        return True
    return False


def bytes_at(addresses: range, where: Any) -> Any:
    import torch

    storage = torch._C._construct_storage_from_data_pointer(addresses.start, where, len(addresses))
    return torch.empty(0, dtype=torch.int8, device=where).set_(storage)


class Placed:
    """A copy of a whole storage, since a kernel may rightly reach past a view."""

    def __init__(self, name: str, tensor: Any, at_end: bool, undo: contextlib.ExitStack) -> None:
        self.name, self.own = name, storage_bytes(tensor)
        size, skew = len(self.own), storage_of(tensor) % ALIGNMENT
        mapped = undo.enter_context(fenced_memory(size + skew))
        start = skew + ((len(mapped) - size - skew) // ALIGNMENT * ALIGNMENT if at_end else 0)
        self.copy = bytes_at(mapped[start : start + size], tensor.device)
        self.copy.copy_(self.own)
        sides = mapped[:start], mapped[start + size :]
        self.slack = [bytes_at(side, tensor.device).fill_(POISON) for side in sides if side]

    def twin_of(self, tensor: Any) -> Any:
        import torch

        twin = torch.empty(0, dtype=tensor.dtype, device=tensor.device)
        storage = self.copy.untyped_storage()
        return twin.set_(storage, tensor.storage_offset(), tensor.shape, tensor.stride())


class Fences:
    """Holds `arguments` for the launch, in place of the given ones."""

    def __init__(self, given: Json, at_end: bool, undo: contextlib.ExitStack) -> None:
        self.placed: dict[int, Placed] = {}
        for name, value in given.items():
            for label, tensor in tensors_in(name, value):
                if device.holds(tensor) and storage_of(tensor) not in self.placed:
                    self.placed[storage_of(tensor)] = Placed(label, tensor, at_end, undo)
        self.arguments = {name: with_tensors(value, self.twin) for name, value in given.items()}

    def twin(self, tensor: Any) -> Any:
        placed = self.placed.get(storage_of(tensor))
        return placed.twin_of(tensor) if placed else tensor

    def bring_back(self) -> str | None:
        """Gives the name of a tensor beside which something was written."""
        for placed in self.placed.values():
            placed.own.copy_(placed.copy)
        sides = [(each.name, side) for each in self.placed.values() for side in each.slack]
        touched = fetch([(side != POISON).any() for _, side in sides])
        return next((name for (name, _), has in zip(sides, touched) if has), None)
