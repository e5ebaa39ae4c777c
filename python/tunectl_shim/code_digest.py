"""A digest of a kernel's code: its functions, all that they call, and the values that they read.

No path, line number, address or comment reaches it. Caches hold these digests, so a value of a
new kind may add parts, but the parts that are there must stay as they are.
"""

from __future__ import annotations

import ast
import contextlib
import copy
import enum
import functools
import importlib
import inspect
import linecache
import os
import sys
import types
from collections.abc import Iterable, Iterator
from typing import Any

from . import ADAPTERS
from .identity import sha256, stable_repr

LIBRARIES = {*ADAPTERS, "torch", "numpy", *sys.stdlib_module_names}
GROWING_METHODS = {"add", "append", "extend", "insert", "pop", "setdefault", "update"}
# The options of @triton.jit that change the code, which are all false by default.
JIT_OPTIONS = ("do_not_specialize", "do_not_specialize_on_alignment", "debug", "noinline")
Definition = ast.FunctionDef | ast.Lambda
Scope = dict[str, Any]


@functools.cache
def parse_file(path: str) -> ast.Module:
    return ast.parse("".join(linecache.getlines(path)))


def first_line(node: ast.stmt | ast.expr) -> int:
    return int([*getattr(node, "decorator_list", ()), node][0].lineno)


@functools.cache
def definitions_in(path: str) -> dict[int, list[Definition]]:
    found: dict[int, list[Definition]] = {}
    for node in ast.walk(parse_file(path)):
        if isinstance(node, Definition):
            found.setdefault(first_line(node), []).append(node)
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


def is_library(module: str | None) -> bool:
    parts = (module or "").split(".")
    return any(".".join(parts[: i + 1]) in LIBRARIES for i in range(len(parts)))


def is_constant(value: Any) -> bool:
    return isinstance(value, int | float | str) or type(value).__name__ in ("constexpr", "dtype")


def is_literal(value: Any) -> bool:
    """Whether its repr() says all."""
    is_sequence = isinstance(value, list | tuple)
    return all(map(is_literal, value)) if is_sequence else value is None or is_constant(value)


def own_attributes(value: Any) -> Scope:
    slots = {name: getattr(value, name, None) for name in getattr(type(value), "__slots__", ())}
    return {**slots, **getattr(value, "__dict__", {})}


def wrapped_by(value: Any) -> Any:
    """What a jit function, a Helion kernel, a cache or a static method stands for; or None."""
    if isinstance(value, staticmethod | classmethod):
        return value.__func__
    if isinstance(value, property):
        return value.fget
    if isinstance(value, types.FunctionType | types.ModuleType | type) or not callable(value):
        return None
    attributes = getattr(value, "__dict__", {})
    return attributes.get("fn", attributes.get("__wrapped__"))


def attribute_of(owner: Any, name: str) -> Any:
    """Runs none of the program's code: a property gives its function."""
    if isinstance(owner, types.ModuleType):
        return None if is_library(owner.__name__) else getattr(owner, name, None)
    if owner is None or is_constant(owner) or wrapped_by(owner):
        return None
    if isinstance(owner, enum.EnumMeta) and name in owner.__members__:
        return owner[name]
    if isinstance(owner, enum.Enum) and name in ("name", "value"):
        return getattr(owner, name)
    if is_library((owner if isinstance(owner, type) else type(owner)).__module__):
        return None if isinstance(owner, type) else own_attributes(owner).get(name)
    found = inspect.getattr_static(owner, name, None)
    if isinstance(found, classmethod | property) or (
        isinstance(found, types.FunctionType) and name not in own_attributes(owner)
    ):
        function: Any = wrapped_by(found) or found
        return types.MethodType(function, owner)
    is_field = inspect.ismemberdescriptor(found) or type(found).__name__ == "_tuplegetter"
    return getattr(owner, name, None) if is_field else found


def resolve(node: ast.AST, scope: Scope) -> Any:
    """The value of a name, an attribute or a constant key; None where it cannot be told."""
    if isinstance(node, ast.Name):
        return scope.get(node.id)
    if isinstance(node, ast.Attribute):
        return attribute_of(resolve(node.value, scope), node.attr)
    if isinstance(node, ast.Subscript) and isinstance(node.slice, ast.Constant):
        owner = resolve(node.value, scope)
        return owner.get(node.slice.value) if isinstance(owner, dict) else None
    return None


def variable_read_by(node: ast.AST) -> str | None:
    """The name in os.environ["NAME"], os.environ.get("NAME") or os.getenv("NAME")."""
    if isinstance(node, ast.Subscript):
        reader, key = node.value, node.slice
    elif isinstance(node, ast.Call) and node.args:
        reader, key = node.func, node.args[0]
    else:
        return None
    if isinstance(key, ast.Constant) and isinstance(key.value, str):
        readers = "environ", "environ.get", "getenv"
        return key.value if ast.unparse(reader).removeprefix("os.") in readers else None
    return None


def filled_by(node: ast.AST) -> ast.expr | None:
    """The container that this adds to. It is a memo or a log, and differs from call to call."""
    if isinstance(node, ast.Subscript) and not isinstance(node.ctx, ast.Load):
        return node.value
    is_growing = isinstance(node, ast.Attribute) and node.attr in GROWING_METHODS
    return node.value if isinstance(node, ast.Attribute) and is_growing else None


def imported_by(node: ast.AST, package: str | None) -> Iterator[tuple[str, Any]]:
    with contextlib.suppress(ImportError):
        if isinstance(node, ast.Import):
            for alias in (each for each in node.names if not is_library(each.name)):
                module, top = importlib.import_module(alias.name), alias.name.split(".")[0]
                yield (alias.asname, module) if alias.asname else (top, sys.modules[top])
        elif isinstance(node, ast.ImportFrom) and (node.level or not is_library(node.module)):
            module = importlib.import_module("." * node.level + (node.module or ""), package)
            for alias in node.names:
                yield alias.asname or alias.name, getattr(module, alias.name, None)


def scope_of(function: types.FunctionType, node: Definition, owner: Any) -> Scope:
    code, scope = function.__code__, dict(function.__globals__)
    scope.update(dict.fromkeys(code.co_varnames + code.co_cellvars))
    for name, cell in zip(code.co_freevars, function.__closure__ or ()):
        try:
            scope[name] = cell.cell_contents
        except ValueError:  # it is not assigned yet
            scope[name] = None
    for child in ast.walk(node):
        scope.update(imported_by(child, function.__globals__.get("__package__")))
    if owner is not None and code.co_argcount:
        scope[code.co_varnames[0]] = owner
    return scope


def values_read(function: types.FunctionType, node: Definition, owner: Any) -> Iterator[Any]:
    """Of `settings.block`, only the attribute: the other settings do not change this code."""
    scope = scope_of(function, node, owner)
    children = list(ast.walk(node))
    filled = {id(resolve(each, scope)) for each in map(filled_by, children) if each}
    owners = set()
    for child in children:  # a node comes before its parts
        value = resolve(child, scope)
        if value is not None and isinstance(child, ast.Attribute | ast.Subscript):
            owners.add(child.value)
            if isinstance(child, ast.Subscript) and id(resolve(child.value, scope)) in filled:
                continue
        is_memo = id(value) in filled and isinstance(value, list | dict | set)
        if child not in owners and not is_memo:
            yield value
        if name := variable_read_by(child):
            yield os.environ.get(name)
    for default, value in zip(node.args.defaults, function.__defaults__ or ()):
        if isinstance(default, ast.Name) and resolve(default, scope) is None:
            yield value  # as in `lambda x, step=step: ...`


class Code:
    def __init__(self, roots: Iterable[Any]) -> None:
        self.parts: list[str] = []
        self.functions: list[types.FunctionType] = []  # those that are no library's
        self.seen: dict[tuple[int, int], Any] = {}  # holds each, so that its id is not used again
        for root in roots:
            self.add(root)
        self.digest = sha256("\n".join(self.parts))
        self.seen.clear()

    def is_new(self, value: Any, owner: Any = None) -> bool:
        key = id(value), id(owner)
        was_seen, self.seen[key] = key in self.seen, (value, owner)
        return not was_seen

    def add(self, value: Any) -> None:
        if is_constant(value):
            self.parts.append(stable_repr(value))
            if type(value).__name__ == "constexpr" and not is_literal(value.value):
                self.add(value.value)
        elif isinstance(value, types.FunctionType):
            self.add_function(value, None)
        elif isinstance(value, types.MethodType):
            if isinstance(value.__func__, types.FunctionType):
                self.add_function(value.__func__, value.__self__)
        elif isinstance(value, bytes | complex | range | slice | enum.Enum):
            self.parts.append(stable_repr(value))
        elif value is not None and not isinstance(value, types.ModuleType) and self.is_new(value):
            self.add_object(value)

    def add_function(self, function: types.FunctionType, owner: Any) -> None:
        if not self.is_new(function, owner):
            return
        self.parts.append(function.__name__)
        if is_library(function.__module__):
            return
        self.functions.append(function)
        for node in definitions_of(function):
            self.parts.append(outline(node))
            for value in values_read(function, node, owner):
                self.add(value)

    def add_object(self, value: Any) -> None:
        if isinstance(value, functools.partial):
            self.add(value.func)
            if value.args or value.keywords:
                self.add((value.args, value.keywords))
        elif inner := wrapped_by(value):
            self.add(inner)
            self.add_jit_options(value)
        elif isinstance(value, dict):
            self.add_items(value.items())
        elif isinstance(value, set | frozenset):
            self.add_items(enumerate(sorted(value, key=stable_repr)))
        elif isinstance(value, list | tuple):
            self.add_items(enumerate(value))
        elif isinstance(value, type):
            for each in (base for base in value.__mro__ if not is_library(base.__module__)):
                self.add_items(item for item in vars(each).items() if is_member(*item))
        elif type(value).__module__ == "numpy" and hasattr(value, "tolist"):
            self.add(value.tolist())
        elif type(value).__name__ in ("SimpleNamespace", "Namespace"):
            self.add_items(vars(value).items())
        elif not is_library(type(value).__module__):
            self.add(type(value))
            self.add_items(own_attributes(value).items())

    def add_items(self, items: Iterable[tuple[Any, Any]]) -> None:
        self.parts.append("[")
        for key, item in list(items):
            self.parts.append(f"{stable_repr(key)}:")
            self.add(item)
        self.parts.append("]")

    def add_jit_options(self, jit: Any) -> None:
        if not is_library(getattr(wrapped_by(jit), "__module__", None)):
            self.parts += [f"{n}={v}" for n in JIT_OPTIONS if (v := getattr(jit, n, None))]


def is_member(name: str, value: Any) -> bool:
    """False for what Python itself puts in a class, which differs between its versions."""
    is_special = name.startswith("__") or name == "_abc_impl"
    return not is_special or (isinstance(value, types.FunctionType) and is_written(value))


def is_written(function: types.FunctionType) -> bool:
    return not is_library(function.__module__) and any(definitions_of(function))
