"""Decides for a framework wherever it would autotune, in a program that is not modified.

Under `tunectl run` the supervisor decides (session.py); under `tunectl exec`, the winners that it
wrote down (winners.py). Nothing more is imported until the program imports a framework.
"""

from __future__ import annotations

import importlib
import importlib.util
import os
import sys

TYPE_CHECKING = False  # importing typing would slow the start of every Python
if TYPE_CHECKING:
    from collections.abc import Sequence
    from importlib.machinery import ModuleSpec
    from types import ModuleType

    from .kernel import Chooser

# The framework's module, and its adapter's.
ADAPTERS = {
    name.removesuffix(".py").replace("__", "."): ".adapters." + name.removesuffix(".py")
    for name in os.listdir(os.path.join(os.path.dirname(__file__), "adapters"))
    if not name.startswith("_")
}


class Watcher:
    """A finder that hooks into each framework as soon as it has been imported."""

    def __init__(self, sockets: list[int]) -> None:
        self.sockets = sockets
        self.pid = os.getpid()
        self.made: Chooser | None = None
        self.finding: set[str] = set()

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name not in ADAPTERS or name in self.finding:
            return None
        self.finding.add(name)
        try:
            spec = importlib.util.find_spec(name)
        finally:
            self.finding.remove(name)
        if spec and spec.loader:
            execute = spec.loader.exec_module

            def execute_and_hook(module: ModuleType) -> None:
                execute(module)
                if module.__name__ == name:
                    parent, _, child = name.rpartition(".")
                    if parent:  # Python would do this only after the adapter has run
                        setattr(sys.modules[parent], child, module)
                    importlib.import_module(ADAPTERS[name], __name__).attach(self.chooser)

            spec.loader.exec_module = execute_and_hook  # type: ignore[method-assign]
        return spec

    @property
    def chooser(self) -> Chooser:
        if self.made is None and self.sockets:
            from .session import Session

            self.made = Session(self.sockets, self.pid)
        elif self.made is None:
            from .winners import Winners

            self.made = Winners(os.environ["TUNECTL_WINNERS"], os.environ["TUNECTL_ON_MISS"])
        return self.made


def install() -> None:
    numbers = os.environ.pop("TUNECTL_SOCKETS", "")  # the program's children have none
    sockets = [int(number) for number in numbers.split(",") if number]
    for socket in sockets:
        os.set_inheritable(socket, False)
    if sockets or "TUNECTL_WINNERS" in os.environ:
        sys.meta_path.insert(0, Watcher(sockets))
