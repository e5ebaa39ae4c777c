"""Stands in for Triton's disk cache, which `@triton.autotune` asks for each new tuning key.

The launches that follow take Triton's own path, at no cost."""

from __future__ import annotations

import contextlib
import functools
import inspect
import math
import time
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import triton

from .. import identity
from ..code_digest import Code, is_library
from ..kernel import Choice, Chooser, Config, Json, Through, Use, config_key
from . import _triton_files as triton_files
from . import _triton_settings as triton_settings
from ._triton_compiles import CompiledByTriton

HOOKS = {
    "triton.runtime.autotuner": "Autotuner.check_disk_cache Config.all_kwargs",
    "triton.runtime.jit": "JITFunction._do_compile",
    "triton.runtime.cache": "triton_key",
    "triton.compiler": "CompiledKernel._init_handles",
    "triton._C.libtriton": "get_cache_invalidating_env_vars",
    "triton": "knobs.cache.manager_class",
}


def config_of(own: Any) -> Config:
    return {name: identity.scalar(value) for name, value in own.all_kwargs().items()}


def wrappers_of(tuner: Any) -> Iterator[Any]:
    """From the outermost `@triton.heuristics` to the jit function."""
    while hasattr(tuner.fn, "run"):
        tuner = tuner.fn
        yield tuner


def functions_among(values: Iterable[Any]) -> Iterator[Any]:
    """Those that a kernel is handed, such as an activation. A shape or config only names them."""
    for value in values:
        value = value.value if type(value).__name__ == "constexpr" else value
        if isinstance(value, tuple):
            yield from functions_among(value)
        elif callable(value) and not is_library(getattr(value, "__module__", None)):
            yield value


class TritonKernel(CompiledByTriton):
    def __init__(self, tuner: Any, kwargs: Json, configs: list[Any], key: tuple[Any, ...]) -> None:
        self.tuner, self.kwargs, self.pruned, self.key = tuner, kwargs, configs, key
        given = {**tuner.nargs, **kwargs}
        self.arguments = {name: given[name] for name in tuner.arg_names if name in given}
        wrappers = list(wrappers_of(tuner))
        heuristics = [rule for each in wrappers for rule in getattr(each, "values", {}).values()]
        self.jit = wrappers[-1]
        self.name = tuner.base_fn.__name__
        self.toolchain = {"name": "triton", "version": triton.__version__}
        self.toolchain |= triton_settings.for_toolchain()
        self.text = identity.squeezed_source(tuner.base_fn)
        handed = [*self.arguments.values(), *(v for own in configs for v in own.kwargs.values())]
        self.code = Code([self.jit, *heuristics, *functions_among(handed)])
        self.shape = {name: identity.scalar(given[name]) for name in tuner.keys if name in given}
        self.shape |= identity.operand_shape(self.arguments)
        self.by_items: dict[frozenset[Any], Any] = {}
        self.configs = []
        for own in configs:
            config = config_of(own)
            if self.by_items.setdefault(frozenset(config.items()), own) is own:
                self.configs.append(config)

    def own(self, config: Config) -> Any:
        """The program's own object, which has the hook and the values that JSON cannot hold."""
        return self.by_items[frozenset(config.items())]

    def named_arguments(self, config: Config) -> Json:
        return {**self.tuner.nargs, **self.kwargs, **self.own(config).all_kwargs()}

    def hook_of(self, config: Config) -> Callable[[], Any]:
        hook = self.own(config).pre_hook or (lambda named: None)
        return functools.partial(hook, self.named_arguments(config))

    def runner(self, config: Config, arguments: Json, warmup: bool = False) -> Callable[[], Any]:
        args = [arguments[name] for name in self.tuner.nargs]
        kwargs = {name: arguments.get(name, value) for name, value in self.kwargs.items()}
        kwargs |= {"warmup": warmup, **self.own(config).all_kwargs()}
        return functools.partial(self.tuner.fn.run, *args, **kwargs)

    def own_launcher(self, config: Config) -> Callable[[], Any]:
        hook, run = self.hook_of(config), self.runner(config, self.arguments)

        def launch() -> None:
            hook()
            run()

        return launch

    def launch_through(self, config: Config, through: Through) -> None:
        self.hook_of(config)()
        through(lambda arguments: self.runner(config, arguments)(), self.arguments)

    def rehearse(self, config: Config) -> Any:
        with self.watched():
            self.hook_of(config)()
        return self.runner(config, self.arguments, warmup=True)()

    def uses(self, config: Config) -> list[tuple[Any, Use]]:
        return self.uses_of(self.rehearse(config), self.named_arguments(config))

    @contextlib.contextmanager
    def staged(self, config: Config) -> Iterator[None]:
        """These hooks carry out `reset_to_zero` and `restore_value`."""
        named = self.named_arguments(config)
        self.tuner.pre_hook(named)
        try:
            yield
        except Exception as error:
            with contextlib.suppress(Exception):
                self.tuner.post_hook(named, exception=error)
            raise
        self.tuner.post_hook(named, exception=None)

    def timings(self, choice: Choice) -> dict[Any, list[float]]:
        """As Triton keeps them: three quantiles a config, of which the least is the winner's."""
        times_ms = {config_key(config): time_ms for config, time_ms in choice.times}
        winner = self.own(choice.config)
        least_ms = times_ms.get(config_key(choice.config), math.nan)

        def time_of(own: Any) -> float:
            time_ms = times_ms.get(config_key(config_of(own)), math.inf)
            # A lucky sample of the sweep does not overrule the race.
            return math.nextafter(least_ms, math.inf) if time_ms <= least_ms else time_ms

        return {own: [least_ms if own is winner else time_of(own)] * 3 for own in self.pruned}

    def native_files(self, config: Config, time_ms: float) -> Json:
        own = self.own(config)
        return {
            "triton": triton_files.for_triton(self.tuner, self.key, self.pruned, own, time_ms),
            "dejavu": triton_files.for_dejavu(self.tuner, self.jit, self.arguments, own, time_ms),
        }


def watch_later_calls(tuner: Any, key: Any, configs: list[Any], choice: Choice) -> None:
    """Only a tuner that has something to watch leaves Triton's own path."""
    if "watches" not in vars(tuner):
        tuner.watches = {}
        tuner.run = functools.partial(run_watched, tuner, tuner.run)
    tuner.watches[key] = configs, choice.watch


def run_watched(tuner: Any, own_run: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    tuner.nargs = dict(zip(tuner.arg_names, args))
    given = {name: v for name, v in (tuner.nargs | kwargs).items() if name in tuner.arg_names}
    dtypes = [str(value.dtype) for value in given.values() if hasattr(value, "dtype")]
    key = (*(given[name] for name in tuner.keys if name in given), *dtypes)
    if key in tuner.watches and key in tuner.cache and not kwargs.get("warmup"):
        configs, watch = tuner.watches[key]
        arguments = {name: given[name] for name in tuner.arg_names if name in given}
        watch(arguments, functools.partial(TritonKernel, tuner, kwargs, configs, key))
    return own_run(*args, **kwargs)


def attach(chooser: Chooser) -> None:
    chooser.require(f"Triton {triton.__version__}", "Triton 3.6 and 3.9", HOOKS)
    chooser.before_tuning(triton.runtime.cache.triton_key)  # hashes its whole library
    tuner_class = triton.runtime.autotuner.Autotuner
    ask_disk = tuner_class.own_check_disk_cache = tuner_class.check_disk_cache

    def check_disk_cache(tuner: Any, key: Any, configs: Any, benchmark: Callable[[], None]) -> Any:
        """True for a hit, as Triton's own gives it."""
        kwargs = inspect.getclosurevars(benchmark).nonlocals.get("kwargs")
        if kwargs is not None and not kwargs.get("warmup") and not triton.knobs.runtime.interpret:
            start_s = time.time()
            describe = functools.partial(TritonKernel, tuner, kwargs, list(configs), key)
            if decided := chooser.decide(tuner.base_fn.__name__, describe):
                kernel, choice = decided
                tuner.cache[key] = kernel.own(choice.config)
                tuner.configs_timings = kernel.timings(choice)
                tuner.bench_time = time.time() - start_s
                # Triton does this after tuning, and programs have come to rely on it.
                tuner.pre_hook(kernel.named_arguments(choice.config), reset_only=True)
                if choice.watch:
                    watch_later_calls(tuner, key, kernel.pruned, choice)
                return not choice.was_tuned
        return ask_disk(tuner, key, configs, benchmark) if tuner.uses_disk else benchmark()

    tuner_class.check_disk_cache = check_disk_cache
    tuner_class.cache_results = property(
        lambda tuner: True, lambda tuner, wanted: setattr(tuner, "uses_disk", wanted)
    )
