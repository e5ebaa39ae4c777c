"""The program's side of `tunectl run`. From within the call that would have autotuned, it compiles
for the supervisor and launches for the runner (docs/python.md). Then the program goes on."""

from __future__ import annotations

import contextlib
import functools
import json
import os
import select
import socket
import threading
import traceback
from collections.abc import Callable
from typing import Any, NoReturn

from . import device
from .bench import Bench
from .builders import Builders, describe
from .code_digest import Code
from .identity import sha256
from .kernel import Choice, Chooser, Config, Json, Kernel
from .later_calls import LaterCalls
from .source_names import source_names
from .tensors import tensors_in

TICK_S = 0.1
FOLLOW_UP_S = 0.003  # the next trial's first order comes within this, and goes before other work


class Decided(BaseException):
    """Ends the tuning from any depth, past a framework's `except Exception`."""

    def __init__(self, order: Json) -> None:
        self.order = order


def readable(lines: list[socket.socket], timeout_s: float) -> list[socket.socket]:
    poll = select.poll()
    for line in lines:
        poll.register(line, select.POLLIN)
    ready = dict(poll.poll(timeout_s * 1e3))
    return [line for line in lines if line.fileno() in ready]


def own_check(kernel: Kernel) -> str | None:
    """A digest of what the user has told the framework about judging, if anything."""
    settings = [kernel.rtol, kernel.atol, kernel.baseline, kernel.compare]
    if kernel.is_checked and all(each is None for each in settings):
        return None
    settings[2] = getattr(kernel.baseline, "func", kernel.baseline)  # without the call's arguments
    parts = [each if callable(each) else repr(each) for each in [kernel.is_checked, *settings]]
    return Code(parts).digest


class Peer:
    """The supervisor or the runner, at the other end of a socket."""

    def __init__(self, number: int) -> None:
        self.line = socket.socket(fileno=number)
        self.incoming = b""

    def say(self, what: str, **fields: Any) -> None:
        self.line.sendall(json.dumps({"say": what, **fields}).encode() + b"\n")

    def receive(self) -> None:
        self.incoming += self.line.recv(1 << 20) or os._exit(1)

    def take_order(self) -> Json | None:
        if b"\n" not in self.incoming:
            return None
        text, self.incoming = self.incoming.split(b"\n", 1)
        return dict(json.loads(text))

    def next_order(self) -> Json:
        while (order := self.take_order()) is None:
            self.receive()
        return order


class Session(Chooser):
    def __init__(self, sockets: list[int], pid: int) -> None:
        self.pid = pid
        self.lock = threading.Lock()  # autograd calls kernels from threads of its own
        self.threads: list[threading.Thread] = []
        if os.getpid() == pid:
            self.supervisor, self.runner = map(Peer, sockets)

    def before_tuning(self, work: Callable[[], Any]) -> None:
        self.threads.append(threading.Thread(target=work, daemon=True))
        self.threads[-1].start()

    def refuse(self, message: str) -> NoReturn:
        if os.getpid() == self.pid:
            self.supervisor.say("refusal", message=message)
        os._exit(1)

    def pass_over(self, name: str, error: Exception) -> None:
        if os.getpid() == self.pid:
            traceback.print_exception(error)
            with self.lock:
                self.supervisor.say("unfit", kernel=name, message=describe(error))

    def choose(self, kernel: Kernel) -> Choice | None:
        if os.getpid() != self.pid:
            return None
        try:
            with self.lock:
                for thread in self.threads:
                    thread.join()
                found = self.introduce(kernel)
                order = self.ask(kernel, found)
        except Exception as error:
            self.pass_over(kernel.name, error)
            return None
        if "config" not in order:
            return None
        choice = Choice(order["config"], order.get("times", []), order.get("was_tuned", False))
        if order.get("checks_sizes"):
            choice.watch = functools.partial(self.check_sizes, found, LaterCalls(kernel.arguments))
        return choice

    def check_sizes(
        self, found: Json, calls: LaterCalls, arguments: Json, describe: Callable[[], Kernel]
    ) -> None:
        """If the winner is wrong on them, the supervisor ends this process."""
        # A hook or a baseline may call a kernel in the midst of another's tuning.
        if os.getpid() != self.pid or device.is_capturing() or not self.lock.acquire(False):
            return
        try:
            if sizes := calls.pick(arguments):
                self.ask(describe(), found | {"sizes": sizes})
        except Exception as error:
            traceback.print_exception(error)
        finally:
            self.lock.release()

    def ask(self, kernel: Kernel, found: Json) -> Json:
        """Gives the supervisor's `use`."""
        self.supervisor.say("found", **found)
        order = self.supervisor.next_order()
        if order["op"] != "tune":
            return order
        try:
            return Tuning(self, kernel, order).run() | {"was_tuned": True}
        except Exception as error:  # as when the copies of the arguments do not fit
            traceback.print_exception(error)
            self.supervisor.say("abandoned", message=describe(error))
        while (order := self.supervisor.next_order())["op"] != "use":
            pass
        return order

    def introduce(self, kernel: Kernel) -> Json:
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
        tensors = [label for each in kernel.arguments.items() for label, _ in tensors_in(*each)]
        return {
            "problem": problem,
            "native_key": sha256(json.dumps(paths)),
            "own_check": own_check(kernel),
            "names": names,
            "tensors": tensors + ["output"] * kernel.returns_outputs,
        }


class Tuning:
    def __init__(self, session: Session, kernel: Kernel, order: Json) -> None:
        self.supervisor, self.runner, self.kernel = session.supervisor, session.runner, kernel
        self.bench = Bench(kernel, order, self.runner.say)  # saves the arguments before any hook
        self.workers = order["workers"]
        self.is_warm = False
        self.is_in_request = False  # then a rehearsal's hooks could spoil what is to be compared

    def run(self) -> Json:
        """Gives the supervisor's decision."""
        with self.kernel.tuning(), contextlib.ExitStack() as closing:
            closing.callback(vars(self).clear)
            closing.callback(self.bench.close)
            self.builders = Builders(self.kernel, self.workers, self.report)
            closing.callback(self.builders.close)
            try:
                while True:
                    self.serve()
            except Decided as decided:
                return decided.order

    def report(self, config: Config, outcome: Json) -> None:
        self.supervisor.say("built", config=config, **outcome)

    def measure(self, configs: list[Config]) -> list[Json]:
        self.supervisor.say("batch", configs=configs)
        return self.serve()

    def hear(self, timeout_s: float) -> Json | None:
        peers = self.runner, self.supervisor
        if not any(b"\n" in peer.incoming for peer in peers):
            ready = readable([peer.line for peer in peers] + self.builders.lines(), timeout_s)
            self.builders.hear(ready)
            for peer in peers:
                if peer.line in ready:
                    peer.receive()
        return self.runner.take_order() or self.supervisor.take_order()

    def serve(self) -> list[Json]:
        """Returns when a batch has been measured."""
        wait_s = 0.0
        while True:
            order = self.hear(wait_s)
            if order is None:
                wait_s = 0 if self.keep_cores_busy() or self.warm_up() else TICK_S
            elif order["op"] == "measured":
                return list(order["trials"])
            elif order["op"] == "use":
                raise Decided(order)
            elif order["op"] == "search":
                self.kernel.search(self.measure, order["seed"])
                self.supervisor.say("searched")
            elif order["op"] == "build":
                self.builders.submit(order["config"], order["urgent"])
                wait_s = 0
            elif order["op"] == "forget":
                self.bench.forget(order)
            elif order["op"] == "release":
                self.is_in_request, wait_s = False, FOLLOW_UP_S
            else:
                self.runner.say("reply", **self.carry_out(order))
                self.builders.start_next()
                self.is_in_request, wait_s = True, 0

    def keep_cores_busy(self) -> bool:
        return self.builders.start_next() or (
            not self.is_in_request and self.builders.prepare_next()
        )

    def warm_up(self) -> bool:
        """Once, while the first compiles run."""
        if self.is_warm or not self.builders.started:
            return False
        self.is_warm = True
        self.bench.warm_up()
        return True

    def carry_out(self, order: Json) -> Json:
        if "reference" in order:
            built = self.build_now(self.bench.config_for(order))
            if built["status"] != "ok":
                return built
        return self.bench.attempt(order)

    def build_now(self, config: Config) -> Json:
        if not self.builders.outcome(config):
            self.builders.submit(config, urgent=True)
        while not (outcome := self.builders.outcome(config)):
            is_busy = self.builders.start_next() or self.builders.prepare_next()
            wait_s = 0 if is_busy else TICK_S
            self.builders.hear(readable(self.builders.lines(), wait_s))
        return outcome
