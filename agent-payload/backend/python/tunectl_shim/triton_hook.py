"""Stands in for Triton's disk cache, which `@triton.autotune` asks for each new tuning key.

The launches that follow take Triton's own path, at no cost."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Callable, Iterator
from typing import Any

import triton

from . import identity, triton_files
from .kernel import Chooser, Config, Json, Kernel

HOOKS = {
    "triton.runtime.autotuner": "Autotuner.check_disk_cache Autotuner.prune_configs "
    "Config.all_kwargs",
    "triton.runtime.jit": "JITFunction._do_compile",
    "triton.runtime.cache": "triton_key",
    "triton.compiler": "CompiledKernel._init_handles",
    "triton": "knobs.cache.manager_class",
}


def config_of(own: Any) -> Config:
    return {name: identity.scalar(value) for name, value in own.all_kwargs().items()}


def wrappers_of(tuner: Any) -> Iterator[Any]:
    """From the outermost `@triton.heuristics` to the jit function."""
    while hasattr(tuner.fn, "run"):
        tuner = tuner.fn
        yield tuner


class TritonKernel(Kernel):
    def __init__(self, tuner: Any, kwargs: Json, configs: list[Any], key: tuple[Any, ...]) -> None:
        self.tuner, self.kwargs, self.pruned, self.key = tuner, kwargs, configs, key
        self.args = tuple(tuner.nargs.values())
        given = {**tuner.nargs, **kwargs}
        self.arguments = {name: given[name] for name in tuner.arg_names if name in given}
        wrappers = list(wrappers_of(tuner))
        heuristics = [rule for each in wrappers for rule in getattr(each, "values", {}).values()]
        self.jit = wrappers[-1]
        self.name = tuner.base_fn.__name__
        self.toolchain = {"name": "triton", "version": triton.__version__}
        self.text = identity.squeezed_source(tuner.base_fn)
        self.code = identity.code_digest([tuner.base_fn, *heuristics])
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

    def launcher(self, config: Config, warmup: bool = False) -> Callable[[], Any]:
        own, named = self.own(config), self.named_arguments(config)
        kwargs = {**self.kwargs, "warmup": warmup}
        run = functools.partial(self.tuner.fn.run, *self.args, **kwargs, **own.all_kwargs())

        def launch() -> Any:
            if own.pre_hook:
                own.pre_hook(named)
            compiled = run()
            return compiled if warmup else None

        return launch

    def rehearse(self, config: Config) -> Any:
        return self.launcher(config, warmup=True)()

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

    def native_files(self, config: Config, time_ms: float) -> Json:
        own = self.own(config)
        return {
            "triton": triton_files.for_triton(self.tuner, self.key, self.pruned, own, time_ms),
            "dejavu": triton_files.for_dejavu(self.tuner, self.jit, self.arguments, own, time_ms),
        }


def attach(chooser: Chooser) -> None:
    chooser.require(f"Triton {triton.__version__}", HOOKS)
    chooser.prepare()
    tuner_class = triton.runtime.autotuner.Autotuner
    prune, ask_disk = tuner_class.prune_configs, tuner_class.check_disk_cache
    tuner_class.own_check_disk_cache = ask_disk

    def prune_configs(tuner: Any, kwargs: Json) -> Any:
        tuner.tunectl_kwargs = kwargs
        return prune(tuner, kwargs)

    def check_disk_cache(tuner: Any, key: Any, configs: Any, benchmark: Callable[[], None]) -> Any:
        kwargs = vars(tuner).pop("tunectl_kwargs", None)
        if kwargs is not None and not kwargs.get("warmup") and not triton.knobs.runtime.interpret:
            kernel = TritonKernel(tuner, kwargs, list(configs), key)
            if (config := chooser.choose(kernel)) is not None:
                tuner.cache[key] = kernel.own(config)
                # Triton does this after tuning, and programs have come to rely on it.
                tuner.pre_hook(kernel.named_arguments(config), reset_only=True)
                return True
        return ask_disk(tuner, key, configs, benchmark) if tuner.uses_disk else benchmark()

    tuner_class.prune_configs = prune_configs
    tuner_class.check_disk_cache = check_disk_cache
    tuner_class.cache_results = property(
        lambda tuner: True, lambda tuner, wanted: setattr(tuner, "uses_disk", wanted)
    )
