"""The program's side of `tunectl run`. It serves the supervisor's orders (docs/python.md) from
within the call that would have autotuned, and then lets the program go on with the winner."""

from __future__ import annotations

import contextlib
import json
import os
import select
import socket
import threading
import traceback
from typing import Any, NoReturn

from .bench import Bench
from .builders import Builders, describe
from .identity import sha256
from .kernel import Choice, Chooser, Config, Json, Kernel
from .source_names import source_names

TICK_S = 0.1
FOLLOW_UP_S = 0.003  # a trial's next order comes within this, and goes before other work


class Decided(BaseException):
    """Ends the tuning from any depth, past a framework's `except Exception`."""

    def __init__(self, order: Json) -> None:
        self.order = order


def readable(lines: list[socket.socket], timeout_s: float | None) -> list[socket.socket]:
    poll = select.poll()
    for line in lines:
        poll.register(line, select.POLLIN)
    ready = dict(poll.poll(None if timeout_s is None else timeout_s * 1e3))
    return [line for line in lines if line.fileno() in ready]


class Session(Chooser):
    def __init__(self, channel: int, pid: int) -> None:
        self.pid = pid
        self.lock = threading.Lock()  # autograd calls kernels from threads of its own
        self.incoming = b""
        self.hashing: threading.Thread | None = None
        if os.getpid() == pid:
            self.line = socket.socket(fileno=channel)

    def prepare(self) -> None:
        """Triton hashes its own library before the first compile. That can start now."""
        from triton.runtime.cache import triton_key

        self.hashing = threading.Thread(target=triton_key, daemon=True)
        self.hashing.start()

    def say(self, what: str, **fields: Any) -> None:
        self.line.sendall(json.dumps({"say": what, **fields}).encode() + b"\n")

    def refuse(self, message: str) -> NoReturn:
        if os.getpid() == self.pid:
            self.say("refusal", message=message)
        os._exit(1)

    def hear(self, timeout_s: float | None, builders: Builders | None = None) -> Json | None:
        if b"\n" not in self.incoming:
            ready = readable([self.line, *(builders.lines() if builders else [])], timeout_s)
            if builders:
                builders.hear(ready)
            if self.line in ready:
                self.incoming += self.line.recv(1 << 20) or os._exit(1)
        if b"\n" not in self.incoming:
            return None
        text, self.incoming = self.incoming.split(b"\n", 1)
        return dict(json.loads(text))

    def pass_over(self, name: str, error: Exception) -> None:
        if os.getpid() == self.pid:
            traceback.print_exception(error)
            with self.lock:
                self.say("unfit", kernel=name, message=describe(error))

    def choose(self, kernel: Kernel) -> Choice | None:
        if os.getpid() != self.pid:
            return None
        try:
            with self.lock:
                order = self.ask(kernel)
        except Exception as error:
            self.pass_over(kernel.name, error)
            return None
        if "config" not in order:
            return None
        return Choice(order["config"], order.get("times", []), order.get("was_tuned", False))

    def next_order(self) -> Json:
        while (order := self.hear(None)) is None:
            pass
        return order

    def ask(self, kernel: Kernel) -> Json:
        """Gives the supervisor's `use`."""
        if self.hashing:
            self.hashing.join()
        self.announce(kernel)
        order = self.next_order()
        if order["op"] != "tune":
            return order
        try:
            return Tuning(self, kernel, order).run() | {"was_tuned": True}
        except Exception as error:  # as when the copies of the arguments do not fit
            traceback.print_exception(error)
            self.say("abandoned", message=describe(error))
        while (order := self.next_order())["op"] != "use":
            pass
        return order

    def announce(self, kernel: Kernel) -> None:
        files = kernel.native_files(kernel.configs[0], 0)
        problem = {
            "language": "python",
            "kernel": kernel.name,
            "toolchain": kernel.toolchain,
            "text": kernel.text,
            "code": kernel.code.digest,
            "shape": kernel.shape,
            "open": kernel.is_open,
            "columns": kernel.columns,
            "rows": [[config.get(name) for name in kernel.columns] for config in kernel.configs],
        }
        paths = [file.get("path") for file in files.values()]
        names = source_names(kernel.code.functions, os.environ["TUNECTL_ROOT"])
        self.say("found", problem=problem, native_key=sha256(json.dumps(paths)), names=names)


class Tuning:
    def __init__(self, session: Session, kernel: Kernel, order: Json) -> None:
        self.session, self.kernel, self.seed = session, kernel, order["seed"]
        self.bench = Bench(kernel, order, session.say)  # saves the arguments before any hook runs
        self.workers = order["workers"]

    def run(self) -> Json:
        """Gives the supervisor's decision."""
        with self.kernel.tuning(), contextlib.ExitStack() as closing:
            closing.callback(vars(self).clear)  # the copies go now, not at the next collection
            closing.callback(self.bench.memory.restore)
            self.builders = Builders(self.kernel, self.workers, self.report)
            closing.callback(self.builders.close)
            try:
                if self.kernel.is_open:
                    self.kernel.search(self.measure, self.seed)
                    self.session.say("searched")
                while True:
                    self.serve()
            except Decided as decided:
                return decided.order

    def report(self, config: Config, outcome: Json) -> None:
        self.session.say("built", config=config, **outcome)

    def measure(self, configs: list[Config]) -> list[Json]:
        self.session.say("batch", configs=configs)
        return self.serve()

    def serve(self) -> list[Json]:
        """Returns when a batch has been measured."""
        wait_s = 0.0
        while True:
            order = self.session.hear(wait_s, self.builders)
            if order is None:
                wait_s = 0 if self.keep_cores_busy() else TICK_S
            elif order["op"] == "measured":
                return list(order["trials"])
            elif order["op"] == "use":
                raise Decided(order)
            elif order["op"] == "build":
                self.builders.submit(order["config"], order["urgent"])
                wait_s = 0
            else:
                self.session.say("reply", **self.carry_out(order))
                self.builders.start_next()
                wait_s = FOLLOW_UP_S

    def keep_cores_busy(self) -> bool:
        return self.builders.start_next() or self.builders.rehearse_next()

    def carry_out(self, order: Json) -> Json:
        if order["op"] == "reference" and not self.kernel.baseline:
            built = self.build_now(order["config"])
            if built["status"] != "ok":
                return built
        work = {
            "reference": self.bench.reference,
            "check": self.bench.check,
            "time": self.bench.time,
            "native": self.bench.native,
        }[order["op"]]
        return self.bench.attempt(lambda: work(order))

    def build_now(self, config: Config) -> Json:
        if not self.builders.outcome(config):
            self.builders.submit(config, urgent=True)
        while not (outcome := self.builders.outcome(config)):
            wait_s = 0 if self.keep_cores_busy() else TICK_S
            self.builders.hear(readable(self.builders.lines(), wait_s))
        return outcome
