"""Compiles in forked workers, which fill the framework's cache on disk and may crash or hang.

The program's process prepares each config's job, and a worker inherits it. One that was forked too
early to know a job is replaced.

A fork can fail for being a fork. So a compile whose worker died is tried in a new worker, and one
that dies again, or that wants CUDA, is left to the program's own process, as without tunectl.
"""

from __future__ import annotations

import collections
import contextlib
import ctypes
import gc
import json
import os
import signal
import socket
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NoReturn

from .kernel import Config, Json, Kernel, config_key

MAX_MESSAGE = 2000
MOST_PREPARED_AHEAD = 512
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


def needs_own_process(error: BaseException | None) -> bool:
    while error and not any(words in str(error) for words in CUDA_AFTER_FORK):
        error = error.__cause__ or error.__context__
    return error is not None


def carry_out(job: Callable[[bool], None], is_first: bool) -> Json:
    try:
        job(is_first)
    except Exception as error:
        if not needs_own_process(error):
            return failure(error, "compile_error")
    return {"status": "ok"}


@dataclass
class Worker:
    pid: int
    line: socket.socket
    known: int  # how many jobs it inherited
    config: Config | None = None
    since_s: float = 0


class Builders:
    def __init__(self, kernel: Kernel, size: int, report: Callable[[Config, Json], None]) -> None:
        self.kernel, self.size, self.report = kernel, size, report
        self.workers: list[Worker] = []
        self.waiting: collections.deque[Config] = collections.deque()
        self.jobs: list[Callable[[bool], None]] = []
        self.numbers: dict[str, int] = {}
        self.outcomes: dict[str, Json] = {}
        self.deaths: collections.Counter[str] = collections.Counter()
        self.started = 0
        if not kernel.is_open and len(kernel.configs) <= MOST_PREPARED_AHEAD:
            for config in kernel.configs:
                self.prepare(config)

    def lines(self) -> list[socket.socket]:
        return [worker.line for worker in self.workers]

    def outcome(self, config: Config) -> Json | None:
        return self.outcomes.get(config_key(config))

    def submit(self, config: Config, urgent: bool) -> None:
        if urgent and config in self.waiting:
            self.waiting.remove(config)
        if all(worker.config != config for worker in self.workers):
            self.waiting.insert(0 if urgent else len(self.waiting), config)

    def is_prepared(self, config: Config) -> bool:
        return config_key(config) in self.numbers or config_key(config) in self.outcomes

    def prepare(self, config: Config) -> None:
        try:
            job = self.kernel.compile_job(config)
        except Exception as error:
            self.outcomes[config_key(config)] = failure(error, "compile_error")
        else:
            self.numbers[config_key(config)] = len(self.jobs)
            self.jobs.append(job)

    def prepare_next(self) -> bool:
        config = next((each for each in self.waiting if not self.is_prepared(each)), None)
        if config is not None:
            self.prepare(config)
        return config is not None

    def start_next(self) -> bool:
        """Starts one compile, if one is prepared and a core is free."""
        if not self.waiting or not self.is_prepared(self.waiting[0]):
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
            self.stop_worker(idle[0])
        worker = worker or self.start_worker()
        worker.config, worker.since_s = self.waiting.popleft(), time.monotonic()
        with contextlib.suppress(OSError):  # its death shows in hear()
            worker.line.send(json.dumps([number, not self.started]).encode())
        self.started += 1
        return True

    def start_worker(self) -> Worker:
        set_up = self.kernel.worker_setup()
        ours, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
        with collector_paused():
            pid = os.fork()
            if pid == 0:
                gc.freeze()  # to collect one of the parent's CUDA objects would abort
        if pid == 0:
            set_up()
            for line in [ours, *self.lines()]:
                line.close()
            self.work(theirs)
        theirs.close()
        self.workers.append(Worker(pid, ours, len(self.jobs)))
        return self.workers[-1]

    def work(self, line: socket.socket) -> NoReturn:
        try:
            os.setpgid(0, 0)  # so that its ptxas can be ended with it
            die_with_parent()
            os.nice(5)
            while order := line.recv(64):
                number, is_first = json.loads(order)
                line.send(json.dumps(carry_out(self.jobs[number], is_first)).encode())
        finally:
            os._exit(0)

    def stop_worker(self, worker: Worker) -> None:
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
                self.stop_worker(worker)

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
            self.stop_worker(worker)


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


stopped_workers: list[int] = []


def reap_later(pid: int) -> None:
    """Taking down a copy of a large process is slow, and not worth waiting for."""
    stopped_workers.append(pid)
    for each in list(stopped_workers):
        with contextlib.suppress(ChildProcessError):
            if not os.waitpid(each, os.WNOHANG)[0]:
                continue
        stopped_workers.remove(each)
