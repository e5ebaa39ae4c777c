"""Decides for Triton and Helion wherever they would autotune, in a program that is not modified.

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

HOOKS = {"triton": "adapters.triton", "helion": "adapters.helion"}


class Watcher:
    """A finder that hooks into each framework as soon as it has been imported."""

    def __init__(self, channel: int | None) -> None:
        self.channel = channel
        self.pid = os.getpid()
        self.chooser: Chooser | None = None
        self.finding: set[str] = set()

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name not in HOOKS or name in self.finding:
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
                    self.hook(name)

            spec.loader.exec_module = execute_and_hook  # type: ignore[method-assign]
        return spec

    def hook(self, framework: str) -> None:
        if self.chooser is None and self.channel is not None:
            from .session import Session

            self.chooser = Session(self.channel, self.pid)
        elif self.chooser is None:
            from .winners import Winners

            self.chooser = Winners(os.environ["TUNECTL_WINNERS"], os.environ["TUNECTL_ON_MISS"])
        importlib.import_module(f".{HOOKS[framework]}", __name__).attach(self.chooser)


def install() -> None:
    channel = os.environ.pop("TUNECTL_CHANNEL", None)  # the program's children have none
    if channel:
        os.set_inheritable(int(channel), False)
    if channel or "TUNECTL_WINNERS" in os.environ:
        sys.meta_path.insert(0, Watcher(int(channel) if channel else None))
