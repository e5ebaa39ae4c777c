"""What a kernel is keyed by. No path, line number, address or comment may reach a key."""

from __future__ import annotations

import ast
import copy
import functools
import hashlib
import inspect
import linecache
import math
import re
import sys
import types
from collections.abc import Iterable, Iterator
from typing import Any

from .kernel import Scalar

LIBRARIES = {"triton", "helion", "torch", "numpy", *sys.stdlib_module_names}
Definition = ast.FunctionDef | ast.Lambda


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


def plain_function(value: Any) -> types.FunctionType | None:
    """The Python function within a jit function, a Helion kernel or a partial."""
    for _ in range(8):
        if isinstance(value, types.FunctionType):
            return value
        inner = getattr(value, "__dict__", {}).get("fn")
        value = value.func if isinstance(value, functools.partial) else inner
    return None


@functools.cache
def definitions_in(path: str) -> dict[int, list[Definition]]:
    found: dict[int, list[Definition]] = {}
    for node in ast.walk(ast.parse("".join(linecache.getlines(path)))):
        if isinstance(node, Definition):
            first = [*getattr(node, "decorator_list", ()), node][0]
            found.setdefault(first.lineno, []).append(node)
    return found


def definitions_of(function: types.FunctionType) -> Iterator[Definition]:
    """Without decorators, which hold the configs. Lambdas on one line cannot be told apart."""
    code = function.__code__
    for node in definitions_in(code.co_filename).get(code.co_firstlineno, []):
        if getattr(node, "name", "<lambda>") == code.co_name:
            bare = copy.copy(node)
            if isinstance(bare, ast.FunctionDef):
                bare.decorator_list = []
            yield bare


def outline(node: Any) -> str:
    """The same text in every version of Python, which ast.unparse() and ast.dump() do not give."""
    if isinstance(node, list):
        return f"[{','.join(map(outline, node))}]"
    if not isinstance(node, ast.AST):
        return ascii(node)
    fields = (f"{name}={outline(v)}" for name, v in ast.iter_fields(node) if v not in (None, []))
    return f"{type(node).__name__}({','.join(fields)})"


def squeezed_source(function: types.FunctionType) -> str:
    """As python_squeeze() of src/common/problem_python.c gives it."""
    source = inspect.getsource(function)
    start = re.search(r"^\s*def\s", source, re.MULTILINE)
    return re.sub(r"#[^\n]*|\s", "", source[start.start() if start else 0 :], flags=re.ASCII)


def resolve(node: ast.AST, scope: dict[str, Any]) -> Any:
    if isinstance(node, ast.Name):
        return scope.get(node.id)
    owner = resolve(node.value, scope) if isinstance(node, ast.Attribute) else None
    if isinstance(owner, types.ModuleType) and owner.__name__.split(".")[0] not in LIBRARIES:
        return getattr(owner, getattr(node, "attr", ""), None)
    return None


def references(function: types.FunctionType, node: Definition) -> Iterator[Any]:
    scope = dict(function.__globals__)
    scope.update(dict.fromkeys(function.__code__.co_varnames + function.__code__.co_cellvars))
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or ()):
        try:
            scope[name] = cell.cell_contents
        except ValueError:  # it is not assigned yet
            scope[name] = None
    return (resolve(child, scope) for child in ast.walk(node))


def code_digest(roots: Iterable[Any]) -> str:
    """Covers the functions among `roots`, all that they call, and the constants that they read."""
    parts: list[str] = []
    seen: set[types.FunctionType] = set()

    def visit(value: Any) -> None:
        function = plain_function(value)
        if isinstance(value, int | float | str) or type(value).__name__ in ("constexpr", "dtype"):
            parts.append(stable_repr(value))
        elif function and function not in seen:
            seen.add(function)
            parts.append(function.__name__)
            if (function.__module__ or "").split(".")[0] in LIBRARIES:
                return
            for node in definitions_of(function):
                parts.append(outline(node))
                for reference in references(function, node):
                    visit(reference)

    for root in roots:
        visit(root)
    return sha256("\n".join(parts))
