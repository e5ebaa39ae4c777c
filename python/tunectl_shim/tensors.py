"""Finding the tensors among arguments, and walking through their bits a piece at a time."""

from __future__ import annotations

import copy
import sys
from collections.abc import Callable, Iterator
from typing import Any

from .kernel import PRECISIONS

PIECE = 1 << 23  # elements; it bounds the memory that work on a tensor takes
# As src/model/expr/dtype.h names them. Any other type counts as bytes.
TYPE_NAMES = {
    **{f"{sign}int{n}": f"{sign or 'i'}{n}" for sign in ("", "u") for n in (8, 16, 32, 64)},
    **{f"float{n}": f"f{n}" for n in (16, 32, 64)},
    "bfloat16": "bf16",
    "float8_e4m3fn": "e4m3",
    "float8_e5m2": "e5m2",
    "bool": "bool",
}


def is_tensor(value: Any) -> bool:
    torch = sys.modules.get("torch")
    if not torch or not isinstance(value, torch.Tensor):
        return False
    return bool(value.numel() and value.layout == torch.strided and not value.is_meta)


def tensors_in(name: str, value: Any) -> Iterator[tuple[str, Any]]:
    if is_tensor(value):
        yield name, value.detach()
    elif isinstance(value, list | tuple | dict):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from tensors_in(f"{name}[{key}]", item)
    elif hasattr(value, "base"):  # a tensor descriptor, or triton.reinterpret()
        yield from tensors_in(name, value.base)


def with_tensors(value: Any, replace: Callable[[Any], Any]) -> Any:
    """The like of `value`, with other tensors."""
    if is_tensor(value):
        return replace(value)
    if not any(tensors_in("", value)):
        return value
    if isinstance(value, dict):
        return {key: with_tensors(item, replace) for key, item in value.items()}
    if isinstance(value, list | tuple):
        items = [with_tensors(item, replace) for item in value]
        return getattr(value, "_make", type(value))(items)
    wrapper = copy.copy(value)
    wrapper.base = with_tensors(value.base, replace)
    return wrapper


def storage_of(tensor: Any) -> int:
    return int(tensor.untyped_storage().data_ptr())


def storage_bytes(tensor: Any) -> Any:
    import torch

    return torch.empty(0, dtype=torch.int8, device=tensor.device).set_(tensor.untyped_storage())


def span_of(tensor: Any) -> range:
    """The addresses from its first byte to its last."""
    last = sum((size - 1) * step for size, step in zip(tensor.shape, tensor.stride()))
    return range(tensor.data_ptr(), tensor.data_ptr() + (last + 1) * tensor.element_size())


class Elements:
    """A tensor's elements as integers of their width: each once, in the order of memory."""

    def __init__(self, tensor: Any) -> None:
        import torch

        tensor = torch.view_as_real(tensor) if tensor.is_complex() else tensor
        name = str(tensor.dtype).removeprefix("torch.")
        self.type = TYPE_NAMES.get(name, "u8")
        self.dtype = torch.uint8 if self.type in ("u8", "bool") else tensor.dtype
        self.is_real, self.width = self.type in PRECISIONS, tensor.element_size()
        axes = [axis for axis in zip(tensor.stride(), tensor.shape) if axis[0] and axis[1] > 1]
        steps, sizes = zip(*sorted(axes, reverse=True) or [(1, 1)])
        integers = getattr(torch, f"int{8 * self.width}")
        self.shaped = torch.empty(0, dtype=integers, device=tensor.device).set_(
            tensor.untyped_storage(), tensor.storage_offset(), sizes, steps
        )
        self.bits = self.shaped.view(-1) if self.shaped.is_contiguous() else self.shaped
        self.count: int = self.bits.numel()

    def values(self, bits: Any) -> Any:
        return bits.view(self.dtype).double()

    def poison(self, is_second: bool) -> int:
        """A NaN that no arithmetic gives, or an integer that is seldom an answer."""
        byte = b"\xff" if self.is_real else b"\x5a" if is_second else b"\xa5"
        return int.from_bytes(byte * self.width, "little", signed=True)


def pieces(bits: Any) -> list[Any]:
    """Views that cover it in order."""
    if bits.numel() <= PIECE:
        return [bits]
    if bits[0].numel() > PIECE:
        return [piece for row in bits for piece in pieces(row)]
    return list(bits.split(PIECE // bits[0].numel()))


def fetch(scalars: list[Any]) -> list[Any]:
    """Their values, at the cost of one wait for the device."""
    import torch

    device = next((each.device for each in scalars if not each.is_cpu), "cpu")
    return torch.stack([each.to(device) for each in scalars]).tolist() if scalars else []


def mixed(words: Any) -> Any:
    """A hash of each int64."""
    words = (words ^ (words >> 31)) * -0x61C8864680B583EB
    return (words ^ (words >> 29)) * -0x40A7B892E31B1A47


def is_uniform(bits: Any) -> bool:
    first = bits[(0,) * bits.dim()]
    return not any(fetch([(piece != first).any() for piece in pieces(bits)]))
