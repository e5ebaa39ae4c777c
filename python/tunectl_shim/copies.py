"""Keeping what a tensor holds: on its device while there is room, else on the host or as sums."""

from __future__ import annotations

import contextlib
import pathlib
import re
from dataclasses import dataclass
from typing import Any

from . import device
from .tensors import fetch, mixed, pieces

DEVICE_SHARE = 1 / 8  # of the free memory, for one copy: the kernel may still allocate outputs
HOST_SHARE, ANSWER_SHARE = 0.8, 0.25  # for what must be put back, and for what is only compared
THIN_ENDS, THIN_STEP = 4096, 61
ROW = 1024


def has_room_for(tensors: list[Any], share: float = 1 / 2) -> bool:
    size = sum(tensor.nbytes for tensor in tensors if device.holds(tensor))
    return not size or size <= device.room() * share


def fits_on_device(bits: Any) -> bool:
    return has_room_for([bits], DEVICE_SHARE)


def host_room() -> int:
    meminfo = pathlib.Path("/proc/meminfo").read_text()
    room = 1024 * int(re.findall(r"MemAvailable: *(\d+)", meminfo)[0])
    with contextlib.suppress(OSError, ValueError, IndexError):  # a container's limit, if any
        group = pathlib.Path("/sys/fs/cgroup")
        used = re.findall(r"^anon (\d+)", (group / "memory.stat").read_text(), re.MULTILINE)
        room = min(room, int((group / "memory.max").read_text()) - int(used[0]))
    return room


def words_of(piece: Any) -> Any:
    import torch

    flat = piece.reshape(-1)
    is_even = flat.nbytes % 8 == 0 and flat.storage_offset() * flat.element_size() % 8 == 0
    return flat.view(torch.int64) if is_even and flat.stride(0) == 1 else flat.long()


def checksum(words: Any) -> Any:
    import torch

    odd = torch.arange(1, 2 * len(words), 2, device=words.device)
    return (mixed(words) * odd).sum()


def checksums(bits: Any) -> list[int]:
    return fetch([checksum(words_of(piece)) for piece in pieces(bits)])


def quick_checksum(bits: Any) -> int:
    """It reads memory only once, and misses words that trade places within a row."""
    import torch

    sums = []
    for words in map(words_of, pieces(bits)):
        sums.append(words.view(-1, ROW).sum(1) if len(words) % ROW == 0 else checksum(words)[None])
    return int(checksum(torch.cat(sums)))


def thin_places(piece: Any) -> Any:
    import torch

    at = torch.arange(piece.numel(), device=piece.device)
    return at[(at < THIN_ENDS) | (at >= len(at) - THIN_ENDS) | (at % THIN_STEP == 0)]


@dataclass
class Part:
    """A piece on the host."""

    checksum: int
    data: Any  # one element, if all are alike
    is_thin: bool = False  # it has only those at thin_places()


class Copy:
    def __init__(
        self, bits: Any, like: Copy | None = None, may_thin: bool = False, is_near: bool = False
    ) -> None:
        """Pieces that `like` holds already are shared with it."""
        import torch

        self.device, self.count = bits.device, bits.numel()
        self.is_near = is_near or fits_on_device(bits)
        if self.is_near:
            self.whole = bits.clone(memory_format=torch.contiguous_format)
            self.near_pieces = pieces(self.whole)
        else:
            self.parts = self.take_parts(bits, like, may_thin)

    def take_parts(self, bits: Any, like: Copy | None, may_thin: bool) -> list[Part]:
        live, sums = pieces(bits), checksums(bits)
        firsts = [piece[(0,) * piece.dim()] for piece in live]
        varies = fetch([(piece != first).any() for piece, first in zip(live, firsts)])
        known = like.parts if like and not like.is_near else []
        parts = {i: part for i, part in enumerate(known) if part.checksum == sums[i]}
        size = sum(piece.nbytes for i, piece in enumerate(live) if varies[i] and i not in parts)
        is_thin = size > host_room() * (ANSWER_SHARE if may_thin else HOST_SHARE)
        if is_thin and not may_thin:
            raise MemoryError(f"the host has no room for {size >> 20} MiB that the kernel writes")
        for i in set(range(len(live))) - parts.keys():
            data = live[i].reshape(-1) if varies[i] else firsts[i]
            data = data[thin_places(data)] if is_thin and varies[i] else data
            parts[i] = Part(sums[i], data.to("cpu", copy=True), is_thin and varies[i])
        return [parts[i] for i in range(len(live))]

    def is_thin(self, index: int) -> bool:
        return not self.is_near and self.parts[index].is_thin

    def piece(self, index: int, count: int) -> Any:
        """Flat, and on the device. `count` is that of its elements."""
        if self.is_near:
            return self.near_pieces[index].reshape(-1)
        data = self.parts[index].data.to(self.device)
        return data if data.dim() else data.repeat(count)

    def differences(self, bits: Any) -> list[Any]:
        """For fetch(): whether each piece differs."""
        if self.is_near:
            return [(live != kept).any() for live, kept in zip(pieces(bits), self.near_pieces)]
        return [checksum(words_of(p)) != part.checksum for p, part in zip(pieces(bits), self.parts)]

    def is_held_by(self, bits: Any) -> bool:
        return not any(fetch(self.differences(bits)))

    def restore(self, bits: Any) -> None:
        if self.is_near:
            bits.copy_(self.whole)
            return
        for index, (piece, differs) in enumerate(zip(pieces(bits), fetch(self.differences(bits)))):
            if differs:
                piece.copy_(self.piece(index, piece.numel()).view(piece.shape))
