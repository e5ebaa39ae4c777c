"""The parts of a kernel's key other than its code. No path, line number or address reaches them."""

from __future__ import annotations

import hashlib
import inspect
import math
import re
import types
from typing import Any

from .kernel import Scalar


def sha256(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()


def stable_repr(value: Any) -> str:
    return re.sub(r"<code object .+?, line \d+>| at 0x[0-9a-f]+", "", repr(value))


def scalar(value: Any) -> Scalar:
    """The value as JSON and C can hold it; else a text that tells it from others."""
    if type(value).__name__ == "constexpr":
        value = value.value
    if isinstance(value, bool) or (isinstance(value, str) and value):
        return value
    if isinstance(value, int) and abs(value) < 2**63:
        return int(value)
    if isinstance(value, float) and math.isfinite(value):
        return float(value)
    if hasattr(value, "data_ptr"):
        return "x".join(map(str, getattr(value, "shape", ()))) or "tensor"
    return stable_repr(value)


def dimension_order(tensor: Any) -> str:
    """ "01" for a row-major matrix and "10" for its transpose; "+" marks gaps or repeats."""
    strides = tensor.stride()
    spread = [i for i, size in enumerate(tensor.shape) if size > 1]
    order = sorted(spread, key=lambda i: -strides[i])
    dense = all(
        strides[i] == math.prod(tensor.shape[j] for j in order[at + 1 :])
        for at, i in enumerate(order)
    )
    return "" if dense and order == spread else "".join(map(str, order)) + "+" * (not dense)


def operand_shape(arguments: dict[str, Any]) -> dict[str, Scalar]:
    """The types of the tensors, and the strides of those that are not contiguous."""
    tensors = {name: getattr(value, "base", value) for name, value in arguments.items()}
    tensors = {name: value for name, value in tensors.items() if hasattr(value, "dtype")}
    dtypes = [str(value.dtype).removeprefix("torch.") for value in tensors.values()]
    orders = {name: dimension_order(t) for name, t in tensors.items() if hasattr(t, "stride")}
    shape = {
        "dtypes": ",".join(dtypes[:1] if len(set(dtypes)) == 1 else dtypes),
        "strides": ",".join(f"{name}:{order}" for name, order in orders.items() if order),
    }
    return {name: text for name, text in shape.items() if text}


def squeezed_source(function: types.FunctionType) -> str:
    """As python_squeeze() of src/model/python/python_problem.c gives it."""
    source = inspect.getsource(function)
    start = re.search(r"^\s*def\s", source, re.MULTILINE)
    return re.sub(r"#[^\n]*|\s", "", source[start.start() if start else 0 :], flags=re.ASCII)
