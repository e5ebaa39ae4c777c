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

from ..kernel import Config, Kernel


@contextlib.contextmanager
def compiles_put_off(calls: list[Callable[[], Any]]) -> Iterator[None]:
    jit = triton.runtime.jit.JITFunction
    compile_now = jit._do_compile
    jit._do_compile = lambda *a, **k: calls.append(functools.partial(compile_now, *a, **k))
    try:
        yield
    finally:
        jit._do_compile = compile_now


class CompiledByTriton(Kernel):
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
