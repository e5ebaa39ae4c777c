"""Compiles in forked workers, which fill Triton's cache on disk and may crash or hang.

A worker cannot use CUDA. So the program's process rehearses each launch up to the compile, and a
worker inherits that call. One that was forked too early to know a call is replaced.

A fork can fail for being a fork. So a compile whose worker died is tried in a new worker, and one
that dies again, or that wants CUDA, is left to the program's own process, as without tunectl.
"""

from __future__ import annotations

import collections
import contextlib
import ctypes
import functools
import gc
import json
import os
import signal
import socket
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, NoReturn

from .kernel import Config, Json, Kernel, config_key

MAX_MESSAGE = 2000
MOST_REHEARSED_AHEAD = 512
# How PyTorch, the runtime and the driver say that CUDA is used after a fork.
CUDA_AFTER_FORK = ("in forked subprocess", "initialization error", "NOT_INITIALIZED")


def describe(error: BaseException) -> str:
    """The cause comes first: Triton puts it last, after the source that it quotes."""
    lines = str(error).strip().splitlines() or [""]
    while error.__cause__:
        error = error.__cause__
    cause = getattr(error, "error_message", None) or lines[0]
    rest = "\n".join(line for line in lines if line != cause)
    return f"{type(error).__name__}: {cause}\n{rest}".strip()[:MAX_MESSAGE]


def is_hosts_fault(error: BaseException) -> bool:
    return isinstance(error, OSError | MemoryError) or "OutOfMemory" in type(error).__name__


def failure(error: BaseException, status: str) -> Json:
    return {"status": "host_fault" if is_hosts_fault(error) else status, "message": describe(error)}


@contextlib.contextmanager
def compiles_put_off(calls: list[Callable[[], Any]]) -> Iterator[None]:
    from triton.runtime.jit import JITFunction

    compile_now = JITFunction._do_compile
    JITFunction._do_compile = lambda *a, **k: calls.append(functools.partial(compile_now, *a, **k))
    try:
        yield
    finally:
        JITFunction._do_compile = compile_now


def needs_own_process(error: BaseException | None) -> bool:
    while error and not any(words in str(error) for words in CUDA_AFTER_FORK):
        error = error.__cause__ or error.__context__
    return error is not None


def carry_out(calls: list[Callable[[], Any]], with_launcher: bool) -> Json:
    from triton.runtime import driver

    try:
        for call in calls:
            compiled = call()
            if with_launcher:  # a C compile that all configs share
                driver.active.launcher_cls(compiled.src, compiled.metadata)
    except Exception as error:
        if not needs_own_process(error):
            return failure(error, "compile_error")
    return {"status": "ok"}


@dataclass
class Worker:
    pid: int
    line: socket.socket
    known: int  # how many calls it inherited
    config: Config | None = None
    since_s: float = 0


class Builders:
    def __init__(self, kernel: Kernel, size: int, report: Callable[[Config, Json], None]) -> None:
        self.kernel, self.size, self.report = kernel, size, report
        self.workers: list[Worker] = []
        self.waiting: collections.deque[Config] = collections.deque()
        self.calls: list[list[Callable[[], Any]]] = []
        self.numbers: dict[str, int] = {}
        self.outcomes: dict[str, Json] = {}
        self.deaths: collections.Counter[str] = collections.Counter()
        self.started = 0
        if not kernel.is_open and len(kernel.configs) <= MOST_REHEARSED_AHEAD:
            for config in kernel.configs:
                self.rehearse(config)

    def lines(self) -> list[socket.socket]:
        return [worker.line for worker in self.workers]

    def outcome(self, config: Config) -> Json | None:
        return self.outcomes.get(config_key(config))

    def submit(self, config: Config, urgent: bool) -> None:
        if urgent and config in self.waiting:
            self.waiting.remove(config)
        if all(worker.config != config for worker in self.workers):
            self.waiting.insert(0 if urgent else len(self.waiting), config)

    def is_rehearsed(self, config: Config) -> bool:
        return config_key(config) in self.numbers or config_key(config) in self.outcomes

    def rehearse(self, config: Config) -> None:
        calls: list[Callable[[], Any]] = []
        try:
            with compiles_put_off(calls):
                self.kernel.rehearse(config)
        except Exception as error:
            self.outcomes[config_key(config)] = failure(error, "compile_error")
        else:
            self.numbers[config_key(config)] = len(self.calls)
            self.calls.append(calls)

    def rehearse_next(self) -> bool:
        config = next((each for each in self.waiting if not self.is_rehearsed(each)), None)
        if config is not None:
            self.rehearse(config)
        return config is not None

    def start_next(self) -> bool:
        """Starts one compile, if one is rehearsed and a core is free."""
        if not self.waiting or not self.is_rehearsed(self.waiting[0]):
            return False
        if outcome := self.outcome(self.waiting[0]):
            self.report(self.waiting.popleft(), outcome)
            return True
        number = self.numbers[config_key(self.waiting[0])]
        idle = [worker for worker in self.workers if worker.config is None]
        if not idle and len(self.workers) == self.size:
            return False
        fit = [] if self.deaths[config_key(self.waiting[0])] else idle
        worker = next((each for each in fit if each.known > number), None)
        if worker is None and idle:
            self.dismiss(idle[0])
        worker = worker or self.hire()
        worker.config, worker.since_s = self.waiting.popleft(), time.monotonic()
        with contextlib.suppress(OSError):  # its death shows in hear()
            worker.line.send(json.dumps([number, not self.started]).encode())
        self.started += 1
        return True

    def hire(self) -> Worker:
        from triton.runtime import driver

        target = driver.active.get_current_target()
        ours, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
        with collector_paused():
            pid = os.fork()
            if pid == 0:
                gc.freeze()  # to collect one of the parent's CUDA objects would abort
        if pid == 0:
            driver.active.get_current_target = lambda: target  # for tl.target_info
            for line in [ours, *self.lines()]:
                line.close()
            self.work(theirs)
        theirs.close()
        self.workers.append(Worker(pid, ours, len(self.calls)))
        return self.workers[-1]

    def work(self, line: socket.socket) -> NoReturn:
        try:
            os.setpgid(0, 0)  # so that its ptxas can be ended with it
            die_with_parent()
            os.nice(5)
            while order := line.recv(64):
                number, with_launcher = json.loads(order)
                line.send(json.dumps(carry_out(self.calls[number], with_launcher)).encode())
        finally:
            os._exit(0)

    def dismiss(self, worker: Worker) -> None:
        self.workers.remove(worker)
        worker.line.close()
        for kill in os.killpg, os.kill:
            with contextlib.suppress(OSError):
                kill(worker.pid, signal.SIGKILL)
        reap_later(worker.pid)

    def conclude(self, worker: Worker, outcome: Json) -> None:
        config, worker.config = worker.config, None
        if config is not None:
            outcome["compile_ms"] = (time.monotonic() - worker.since_s) * 1e3
            self.outcomes[config_key(config)] = outcome
            self.report(config, outcome)

    def hear(self, readable: list[socket.socket]) -> None:
        limit_s = self.kernel.compile_limit_s
        for worker in list(self.workers):
            if worker.line in readable:
                self.take_answer(worker)
            elif worker.config is not None and time.monotonic() - worker.since_s > limit_s:
                message = f"the compiler took more than {limit_s:g}s"
                self.conclude(worker, {"status": "compile_error", "message": message})
                self.dismiss(worker)

    def take_answer(self, worker: Worker) -> None:
        with contextlib.suppress(ConnectionError):
            if answer := worker.line.recv(16 * MAX_MESSAGE):
                return self.conclude(worker, json.loads(answer))
        self.workers.remove(worker)
        worker.line.close()
        code = os.waitstatus_to_exitcode(os.waitpid(worker.pid, 0)[1])
        if worker.config is not None:
            self.take_death(worker, worker.config, code)

    def take_death(self, worker: Worker, config: Config, code: int) -> None:
        self.deaths[config_key(config)] += 1
        cause = signal.Signals(-code).name if code < 0 else f"exit status {code}"
        message = f"two compilers in turn ended with {cause}"
        if self.deaths[config_key(config)] == 1:
            self.waiting.appendleft(config)
        elif cause in ("SIGKILL", "SIGTERM"):
            self.conclude(worker, {"status": "host_fault", "message": message})
        elif self.kernel.is_open:  # many made-up configs do this, and each would cost a restart
            self.conclude(worker, {"status": "compile_error", "message": message})
        else:
            self.conclude(worker, {"status": "ok"})

    def close(self) -> None:
        for worker in list(self.workers):
            self.dismiss(worker)


@contextlib.contextmanager
def collector_paused() -> Iterator[None]:
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def die_with_parent() -> None:
    set_death_signal = 1
    ctypes.CDLL(None).prctl(set_death_signal, int(signal.SIGKILL))


dismissed: list[int] = []


def reap_later(pid: int) -> None:
    """Taking down a copy of a large process is slow, and not worth waiting for."""
    dismissed.append(pid)
    for each in list(dismissed):
        with contextlib.suppress(ChildProcessError):
            if not os.waitpid(each, os.WNOHANG)[0]:
                continue
        dismissed.remove(each)
