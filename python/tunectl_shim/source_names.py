"""The top-level names of the program's own files on which a kernel depends.

The controller runs no Python. It keeps a digest of the statements that set these names, and so can
tell whether a winner is still that of today's files (src/model/python/python_source.h).
"""

from __future__ import annotations

import ast
import importlib.util
import os
import sys
import types
from collections.abc import Iterable, Iterator

from .code_digest import first_line, is_library, parse_file

EVERY_NAME = "*"
Scoped = ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda


def names_set_by(node: ast.AST) -> Iterator[str]:
    """At the top level, where `TABLE[key] = 1` and `TABLE.update(...)` set TABLE too."""
    if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
        yield node.name
        yield from (
            n for each in ast.walk(node) if isinstance(each, ast.Global) for n in each.names
        )
    elif isinstance(node, ast.alias):
        yield node.asname or node.name.split(".")[0]
    elif isinstance(node, ast.Expr) and isinstance(node.value, ast.Call):
        if isinstance(node.value.func, ast.Attribute):
            yield from first_name(node.value.func)
    elif isinstance(getattr(node, "ctx", None), ast.Store | ast.Del):
        yield from first_name(node)
    elif not isinstance(node, ast.Lambda | ast.comprehension):
        for child in ast.iter_child_nodes(node):
            yield from names_set_by(child)


def first_name(target: ast.AST) -> Iterator[str]:
    if isinstance(target, ast.Name):
        yield target.id
    elif isinstance(target, ast.Attribute | ast.Subscript | ast.Starred):
        yield from first_name(target.value)
    elif isinstance(target, ast.Tuple | ast.List):
        for each in target.elts:
            yield from first_name(each)


def names_read_by(node: ast.AST) -> set[str]:
    if isinstance(node, ast.Name):
        return {node.id} if isinstance(node.ctx, ast.Load) else set()
    inner = {name for child in ast.iter_child_nodes(node) for name in names_read_by(child)}
    if isinstance(node, ast.ListComp | ast.SetComp | ast.DictComp | ast.GeneratorExp):
        return inner - {name for each in node.generators for name in first_name(each.target)}
    if not isinstance(node, Scoped):
        return inner
    local = {each.arg for each in ast.walk(node.args) if isinstance(each, ast.arg)}
    for each in ast.walk(node):
        if isinstance(each, ast.Name) and isinstance(each.ctx, ast.Store):
            local.add(each.id)
    outside = [node.args, *getattr(node, "decorator_list", ())]
    return (inner - local).union(*map(names_read_by, outside))


class SourceNames:
    def __init__(self, root: str) -> None:
        self.root = os.path.realpath(root)
        self.by_path: dict[str, set[str]] = {}

    def own_path(self, module: dict[str, object]) -> str | None:
        path = os.path.realpath(str(module.get("__file__")))
        return path if path.startswith(self.root + os.sep) and path.endswith(".py") else None

    def add_function(self, function: types.FunctionType) -> None:
        path, line = self.own_path(function.__globals__), function.__code__.co_firstlineno
        for statement in parse_file(path).body if path else ():
            if first_line(statement) <= line <= (statement.end_lineno or 0):
                # What a closure holds comes from whoever called the function around it.
                names = set() if function.__closure__ else set(names_set_by(statement))
                self.add(function.__globals__, names or {EVERY_NAME})
                self.add_statement(function.__globals__, statement)

    def add(self, module: dict[str, object], names: Iterable[str]) -> None:
        path = self.own_path(module)
        if not path:
            return
        known = self.by_path.setdefault(path, set())
        new = set(names) - known
        known |= new
        for statement in parse_file(path).body if new else ():
            sets = set(names_set_by(statement))
            if new & sets or EVERY_NAME in sets:
                self.add_statement(module, statement, new)

    def add_statement(
        self, module: dict[str, object], statement: ast.stmt, wanted: set[str] | None = None
    ) -> None:
        read = names_read_by(statement) & module.keys()
        self.add(module, (name for name in read if not is_library_module(module[name])))
        for node in ast.walk(statement):
            if isinstance(node, ast.ImportFrom):
                self.add_import(module, node, wanted or set())
            elif isinstance(node, ast.Attribute) and (owner := module_named(node.value, module)):
                self.add(vars(owner), {node.attr})

    def add_import(self, module: dict[str, object], node: ast.ImportFrom, wanted: set[str]) -> None:
        dotted = "." * node.level + (node.module or "")
        origin = sys.modules.get(importlib.util.resolve_name(dotted, str(module["__package__"])))
        for alias in node.names if origin else ():
            if alias.name == "*":
                self.add(vars(origin), wanted & vars(origin).keys())
            elif (alias.asname or alias.name) in wanted:
                self.add(vars(origin), {alias.name})


def is_library_module(value: object) -> bool:
    return isinstance(value, types.ModuleType) and is_library(value.__name__)


def module_named(node: ast.AST, module: dict[str, object]) -> types.ModuleType | None:
    value = module.get(node.id) if isinstance(node, ast.Name) else None
    if isinstance(node, ast.Attribute) and (owner := module_named(node.value, module)):
        value = vars(owner).get(node.attr)
    return value if isinstance(value, types.ModuleType) else None


def source_names(functions: Iterable[types.FunctionType], root: str) -> dict[str, list[str]]:
    """By each file's path from `root`."""
    found = SourceNames(root)
    for function in functions:
        found.add_function(function)
    return {os.path.relpath(p, found.root): sorted(names) for p, names in found.by_path.items()}
