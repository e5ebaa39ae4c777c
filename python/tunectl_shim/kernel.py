"""What a framework's adapter and whoever chooses configs know of each other."""

from __future__ import annotations

import abc
import contextlib
import functools
import importlib
import json
import operator
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NoReturn, TypeVar

if TYPE_CHECKING:
    from .code_digest import Code

Scalar = bool | int | float | str
Config = dict[str, Scalar]
Json = dict[str, Any]
# Measures a batch of configs, and gives the `trial` record of each.
Measure = Callable[[list[Config]], list[Json]]
# Is handed a way to launch the device's kernel, and that kernel's arguments. It may swap tensors.
Through = Callable[[Callable[[Json], Any], Json], None]
PRECISIONS = ["f64", "f32", "f16", "bf16", "e4m3", "e5m2"]  # from the finest


def config_key(config: Config) -> str:
    return json.dumps(config, sort_keys=True)


@dataclass
class Choice:
    config: Config
    # [config, milliseconds] of each config that ran and was right, as far as they are known.
    times: list[tuple[Config, float]] = field(default_factory=list)
    was_tuned: bool = False  # in this call, and not before
    # To be told the arguments of each later call under that key, and how to describe the call.
    watch: Callable[[Json, Callable[[], Kernel]], None] | None = None


@dataclass
class Use:
    """What a config's code does with one tensor."""

    reads: bool = False
    writes: bool = False
    may_write: bool = False  # also where the code cannot be followed
    steers: bool = False  # its values reach an address, or the end of a loop
    by_address: bool = False  # the kernel treats addresses as numbers, so it must not move
    precision: str = "f64"  # the coarsest type on the way to what is written

    @staticmethod
    def unknown() -> Use:
        return Use(reads=True, may_write=True, steers=True, by_address=True, precision="f16")

    def __or__(self, other: Use) -> Use:
        both = Use(**{name: value or getattr(other, name) for name, value in vars(self).items()})
        both.precision = max(self.precision, other.precision, key=PRECISIONS.index)
        return both


class Kernel(abc.ABC):
    """One call of an autotuned function, for whose tuning key no config is known yet."""

    name: str
    toolchain: dict[str, str]
    text: str
    code: Code
    shape: dict[str, Scalar]
    arguments: dict[str, Any]
    configs: list[Config]  # the first is the default
    is_open = False  # search() makes up further configs
    returns_outputs = False

    # How outputs are judged, where the user has told the framework.
    is_checked = True
    rtol: float | None = None
    atol: float | None = None
    baseline: Callable[[], Any] | None = None
    compare: Callable[[Any, Any], None] | None = None  # raises AssertionError

    # Surrounds the program's own code in a rehearsal. Whoever keeps the arguments sets it.
    watched: Callable[[], contextlib.AbstractContextManager[Any]] = contextlib.nullcontext

    @functools.cached_property
    def columns(self) -> list[str]:
        return list({name: None for config in self.configs for name in config})

    @property
    def compile_limit_s(self) -> float:
        return 300

    def admits(self, config: Config) -> bool:
        return config in self.configs

    def compile_job(self, config: Config) -> Callable[[bool], None]:
        """Gives what a forked worker runs to fill the framework's cache on disk.

        That cannot use the GPU. It is told whether it is the tuning's first compile.
        """
        return lambda is_first: None

    def worker_setup(self) -> Callable[[], None]:
        """Called before a worker is forked. Gives what the worker does first."""
        return lambda: None

    def load(self, config: Config) -> None:  # noqa: B027
        """Has it compiled in this process, as a rule from that cache."""

    @abc.abstractmethod
    def launcher(self, config: Config) -> Callable[[], Any]:
        """Right after load(): what does all that the program's call would, and gives outputs."""

    def uses(self, config: Config) -> list[tuple[Any, Use]]:
        """What it does with each argument, or with a tensor that it makes or derives from one."""
        return [(value, Use.unknown()) for value in self.arguments.values()]

    def launch_through(self, config: Config, through: Through) -> Any:
        """As a launcher, but once all hooks and host code have run, `through` does the launch.

        This default hands over no argument, so none can be moved.
        """
        outputs = []
        through(lambda _: outputs.append(self.launcher(config)()), {})
        return outputs[0]

    @property
    def hands_over_arguments(self) -> bool:
        return type(self).launch_through is not Kernel.launch_through

    @contextlib.contextmanager
    def staged(self, config: Config) -> Iterator[None]:
        """Surrounds each launch, and is not timed."""
        yield

    def tuning(self) -> contextlib.AbstractContextManager[Any]:
        """Surrounds the whole of the tuning."""
        return contextlib.nullcontext()

    def search(self, measure: Measure, seed: int) -> None:  # noqa: B027
        """Runs the framework's own search, if the kernel is open."""

    def native_files(self, config: Config, time_ms: float) -> Json:
        """By export format, {path, content} of the file that holds the config, or {refusal}."""
        return {}


K = TypeVar("K", bound=Kernel)


class Chooser(abc.ABC):
    @abc.abstractmethod
    def choose(self, kernel: Kernel) -> Choice | None:
        """None leaves the choice to the framework's own autotuner."""

    @abc.abstractmethod
    def pass_over(self, name: str, error: Exception) -> None:
        """A call cannot be keyed, and is left to the framework."""

    def decide(self, name: str, describe: Callable[[], K]) -> tuple[K, Choice] | None:
        """A call that cannot be described costs the program nothing, nor its other kernels."""
        try:
            kernel = describe()
        except Exception as error:
            self.pass_over(name, error)
            return None
        choice = self.choose(kernel)
        return (kernel, choice) if choice else None

    @abc.abstractmethod
    def refuse(self, message: str) -> NoReturn:
        """Ends the program."""

    def before_tuning(self, work: Callable[[], Any]) -> None:  # noqa: B027
        """Does that work on a thread, if there will be tuning, and has it done by then."""

    def require(self, framework: str, tested: str, hooks: dict[str, str]) -> None:
        """Refuses a framework that lacks any of `hooks`: attribute paths by module."""
        for module, paths in hooks.items():
            for path in paths.split():
                try:
                    operator.attrgetter(path)(importlib.import_module(module))
                except (ImportError, AttributeError):
                    self.refuse(
                        f"{framework} lacks {module}.{path}, which tunectl hooks into; "
                        f"it is tested with {tested}"
                    )
