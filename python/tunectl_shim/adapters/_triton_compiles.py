"""Compiling with Triton in forked workers, for the frameworks that end in a Triton kernel.

A worker cannot use CUDA. So the program's process rehearses each launch up to the compile, and the
worker inherits that call.
"""

from __future__ import annotations

import abc
import contextlib
import functools
from collections.abc import Callable, Iterator
from typing import Any

import triton

from ..kernel import Config, Json, Kernel, Use
from ._triton_ir import uses_in

NO_DIGITS = str.maketrans("", "", "0123456789")


@contextlib.contextmanager
def compiles_put_off(calls: list[Callable[[], Any]]) -> Iterator[None]:
    jit = triton.runtime.jit.JITFunction
    compile_now = jit._do_compile
    jit._do_compile = lambda *a, **k: calls.append(functools.partial(compile_now, *a, **k))
    try:
        yield
    finally:
        jit._do_compile = compile_now


def pointers_among(kind: Any, value: Any) -> Iterator[Any]:
    """By one entry of a compiled kernel's signature."""
    if isinstance(kind, tuple):
        for index, each in enumerate(kind):
            yield from pointers_among(each, value[index] if value else None)
    elif kind.startswith(("*", "tensordesc")):
        yield value


class CompiledByTriton(Kernel):
    @functools.cached_property
    def known_uses(self) -> dict[int, list[Use]]:
        return {}

    def uses_of(self, compiled: Any, named: Json) -> list[tuple[Any, Use]]:
        signature, text = compiled.src.signature, compiled.asm.get("source", "")
        pointers = [p for n, kind in signature.items() for p in pointers_among(kind, named.get(n))]
        key = hash(text.translate(NO_DIGITS))  # most configs differ only in numbers
        if key not in self.known_uses:
            self.known_uses[key] = uses_in(text, len(pointers))
        return list(zip(pointers, self.known_uses[key]))

    @abc.abstractmethod
    def rehearse(self, config: Config) -> Any:
        """Goes as far as the launch, and gives Triton's compiled kernel."""

    @abc.abstractmethod
    def own_launcher(self, config: Config) -> Callable[[], Any]:
        """As launcher(), once the kernel is on the GPU."""

    def compile_job(self, config: Config) -> Callable[[bool], None]:
        calls: list[Callable[[], Any]] = []
        with compiles_put_off(calls):
            self.rehearse(config)

        def job(is_first: bool) -> None:
            for call in calls:
                compiled = call()
                if is_first:  # a C compile that all configs share
                    triton.runtime.driver.active.launcher_cls(compiled.src, compiled.metadata)

        return job

    def worker_setup(self) -> Callable[[], None]:
        driver = triton.runtime.driver.active
        target = driver.get_current_target()  # for tl.target_info
        return lambda: setattr(driver, "get_current_target", lambda: target)

    def load(self, config: Config) -> None:
        self.loaded = self.rehearse(config)

    def launcher(self, config: Config) -> Callable[[], Any]:
        self.loaded._init_handles()  # here, so that it does not count as part of a launch
        return self.own_launcher(config)
