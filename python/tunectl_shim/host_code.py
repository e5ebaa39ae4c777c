"""Sees what a kernel's hooks and host code do to tensors. Importing this needs PyTorch."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import torch

from .tensors import storage_of, tensors_in

EMPTY = {"empty", "empty_like", "empty_strided", "new_empty", "new_empty_strided"}
IN_PLACE = {f"__{n}__" for n in ("setitem", "iadd", "isub", "imul", "itruediv", "iand", "ior")}
Listener = Callable[[Any], None]


def ignore(tensor: Any) -> None:
    pass


class HostWatch(torch.overrides.TorchFunctionMode):  # type: ignore[misc]
    def __init__(
        self,
        on_read: Listener = ignore,
        on_write: Listener = ignore,
        on_empty: Listener = ignore,
        is_active: Callable[[], bool] = lambda: True,
    ) -> None:
        """`on_write` is told before the write."""
        super().__init__()
        self.on_read, self.on_write, self.on_empty = on_read, on_write, on_empty
        self.is_active = is_active

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        name, kwargs = getattr(func, "__name__", ""), kwargs or {}
        if not self.is_active():
            return func(*args, **kwargs)
        in_place = name in IN_PLACE or (name.endswith("_") and not name.endswith("__"))
        for _, tensor in tensors_in("", args[:1] if in_place else kwargs.get("out")):
            self.on_write(tensor)
        result = func(*args, **kwargs)
        made = [tensor for _, tensor in tensors_in("", result)]
        if name in EMPTY:
            for tensor in made:
                self.on_empty(tensor)
        elif (made or in_place) and not name.endswith("_like") and not name.startswith("new_"):
            viewed = {storage_of(tensor) for tensor in made}
            for _, tensor in tensors_in("", [args, kwargs]):
                if storage_of(tensor) not in viewed:
                    self.on_read(tensor)
        return result
