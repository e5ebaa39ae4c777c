"""Stands in for BoundKernel.autotune(). Helion still searches, but the supervisor measures."""

from __future__ import annotations

import contextlib
import functools
import json
import math
import os
import random
from collections.abc import Callable, Sequence
from typing import Any
from unittest import mock

import helion
import torch
import triton

from .. import identity
from ..code_digest import Code
from ..kernel import Chooser, Config, Json, Measure, Scalar, Through, Use
from ..tensors import tensors_in
from . import _triton_settings as triton_settings
from ._triton_compiles import CompiledByTriton

HOOKS = {
    "helion.runtime.kernel": "BoundKernel.autotune BoundKernel.compile_config "
    "BoundKernel.set_config Kernel._create_bound_kernel_cache_key Kernel._base_specialization_key",
    "helion.runtime": "default_launcher",
    "helion.autotuner.benchmark_provider": "BenchmarkProvider.benchmark_isolated BenchmarkResult",
    "helion.autotuner.base_search": "PopulationBasedSearch._final_rebenchmark_use_isolated",
    "helion.autotuner.local_cache": "LocalAutotuneCache._generate_key",
}
OTHER = "other"  # the column for the keys that a kernel's default config does not foretell
OPTIONAL_KEYS = ("num_sm_multiplier", "maxnreg", "epilogue_subtile")
# The settings that change the generated code, with the values that they have unless they are set.
CODE_SETTINGS = {
    "allow_warp_specialize": True,
    "debug_dtype_asserts": False,
    "dot_precision": "tf32",
    "fast_math": False,
    "index_dtype": None,
    "persistent_reserved_sms": 0,
    "split_k_reduction": "accumulator",
    "triton_do_not_specialize": False,
}


def version() -> str:
    from importlib import metadata

    try:
        return metadata.version("helion")
    except metadata.PackageNotFoundError:
        return "unknown"


def encode(value: Any) -> Scalar:
    if isinstance(value, int | float) or (isinstance(value, str) and decode(value) == value != ""):
        return value
    return json.dumps(value, separators=(",", ":"), sort_keys=True)


def decode(value: Scalar) -> Any:
    with contextlib.suppress(ValueError):
        return json.loads(value) if isinstance(value, str) else value
    return value


class Reached(Exception):
    """Stops a kernel's host code at its launch. Holds the compiled kernel and its arguments."""


def stop_at_launch(jit: Any, grid: Any, *args: Any, **kwargs: Any) -> None:
    kwargs.setdefault("launch_cooperative_grid", False)
    if kwargs.get("ptx_options") is None:
        kwargs.pop("ptx_options", None)
    compiled = jit.run(*args, grid=grid, warmup=True, **kwargs)
    raise Reached(compiled, dict(zip(jit.arg_names, args)) | kwargs)


class HelionKernel(CompiledByTriton):
    returns_outputs = True

    def __init__(self, bound: Any, args: Sequence[Any], listed: list[Any], options: Json) -> None:
        self.bound, self.args, self.options = bound, tuple(args), options
        function, settings = bound.kernel.fn, bound.settings
        self.arguments = dict(zip(bound.kernel.signature.parameters, args))
        self.name = bound.kernel.name
        self.toolchain = {"name": "helion", "version": version(), "build": triton.__version__}
        self.toolchain |= triton_settings.for_toolchain()
        self.text = identity.squeezed_source(function)
        chosen = {name: getattr(settings, name, usual) for name, usual in CODE_SETTINGS.items()}
        unusual = [f"{n}={value}" for n, value in chosen.items() if value != CODE_SETTINGS[n]]
        self.code = Code([function, *filter(callable, args), *unusual])
        self.shape = self.describe_shape()
        self.is_open = not listed
        owns = listed or [bound.config_spec.default_config()]
        self.columns = [*{key: None for own in owns for key in [*own, *OPTIONAL_KEYS]}, OTHER]
        self.configs = [self.config_of(own) for own in owns]

        self.is_checked = settings.autotune_accuracy_check
        self.compare = settings.autotune_baseline_accuracy_check_fn
        self.rtol, self.atol = settings.autotune_baseline_rtol, settings.autotune_baseline_atol
        if settings.autotune_baseline_fn:
            self.baseline = functools.partial(settings.autotune_baseline_fn, *args)

    def specialization(self) -> Any:
        kernel = self.bound.kernel
        base = kernel._base_specialization_key(self.args)
        return kernel._create_bound_kernel_cache_key(self.bound, self.args, base)

    def describe_shape(self) -> dict[str, Scalar]:
        """Sizes for people and for nearness, and a digest of all that Helion specializes on."""
        shape: dict[str, Scalar] = {}
        for name, value in self.arguments.items() if self.bound.settings.static_shapes else ():
            for label, tensor in list(tensors_in(name, value))[:4]:
                shape |= {f"{label}.{axis}": size for axis, size in enumerate(tensor.shape)}
        parts = [self.specialization(), self.bound.config_spec.structural_fingerprint_hash()]
        digest = identity.sha256(identity.stable_repr(parts))
        return shape | identity.operand_shape(self.arguments) | {"key": f"k{digest[:10]}"}

    def config_of(self, own: Any) -> Config:
        config = {key: encode(value) for key, value in own.items() if key in self.columns}
        other = {key: value for key, value in own.items() if key not in self.columns}
        return config | ({OTHER: encode(other)} if other else {})

    def own(self, config: Config) -> Any:
        values = {key: decode(value) for key, value in config.items()}
        other = values.pop(OTHER, {})
        return helion.Config.from_dict(values | other)

    def admits(self, config: Config) -> bool:
        if not self.is_open:
            return config in self.configs
        try:
            self.bound.config_spec.normalize(self.own(config))
        except Exception:
            return False
        return True

    @property
    def compile_limit_s(self) -> float:
        return float(self.bound.settings.autotune_compile_timeout)

    def host_function(self, config: Config) -> Callable[..., Any]:
        function = self.bound.compile_config(self.own(config), allow_print=False)
        return functools.partial(function, *self.args)

    def reach_launch(self, host_function: Callable[..., Any]) -> tuple[Any, ...]:
        try:
            with self.watched():
                host_function(_launcher=stop_at_launch)
        except Reached as reached:
            return reached.args
        raise RuntimeError("its host code launched nothing")

    def rehearse(self, config: Config) -> Any:
        return self.reach_launch(self.host_function(config))[0]

    def uses(self, config: Config) -> list[tuple[Any, Use]]:
        from ..host_code import HostWatch

        host_function, read = self.host_function(config), list[Any]()
        with HostWatch(on_read=read.append):
            compiled, named = self.reach_launch(host_function)
        on_host = [(each, Use(reads=True, steers=not each.is_floating_point())) for each in read]
        return self.uses_of(compiled, named) + on_host

    def own_launcher(self, config: Config) -> Callable[[], Any]:
        return self.host_function(config)

    def launch_through(self, config: Config, through: Through) -> Any:
        def launcher(jit: Any, grid: Any, *args: Any, **kwargs: Any) -> None:
            def launch(named: Json) -> None:
                helion.runtime.default_launcher(jit, grid, *named.values(), **kwargs)

            through(launch, dict(zip(jit.arg_names, args)))

        return self.host_function(config)(_launcher=launcher)

    def tuning(self) -> contextlib.AbstractContextManager[Any]:
        """Thousands of candidates must not stay in the user's cache of compiled kernels."""
        scratch = os.path.join(os.environ["TUNECTL_SCRATCH"], "triton")
        return mock.patch.dict(
            os.environ,
            TRITON_CACHE_DIR=scratch,
            TRITON_STORE_BINARY_ONLY="1",
            HELION_AUTOTUNE_FINAL_REBENCHMARK_ISOLATED="1",
        )

    def new_autotuner(self) -> Any:
        return self.bound.settings.autotuner_fn(self.bound, self.args, **self.options)

    def search(self, measure: Measure, seed: int) -> None:
        """With one seed and the same times it takes the same path, which is how it resumes."""
        if "HELION_AUTOTUNE_RANDOM_SEED" not in os.environ:
            self.bound.settings.autotune_random_seed = seed
        cache = self.new_autotuner()
        search = getattr(cache, "autotuner", cache)
        search._benchmark_provider_cls = provider_class(self, measure)
        state = random.getstate()
        try:
            with contextlib.suppress(helion.exc.NoConfigFound):
                search.autotune(skip_cache=True)
        finally:
            random.setstate(state)

    def native_files(self, config: Config, time_ms: float) -> Json:
        return {"helion": self.best_config_file(self.own(config))}

    def best_config_file(self, own: Any) -> Json:
        if not self.is_open:
            return {"refusal": "Helion does not cache a kernel that lists its configs"}
        if " at 0x" in repr(self.specialization()):
            return {"refusal": "Helion keys a function argument by its address, so never finds it"}
        key = getattr(self.new_autotuner(), "key", None)
        if key is None:
            return {"refusal": "its autotuner does not use Helion's local cache"}
        fields = {name: str(value) for name, value in vars(key).items()}
        content = {"config": own.to_json(), "key": {"type": type(key).__name__, "fields": fields}}
        return {"path": f"{key.stable_hash()}.best_config", "content": content}


def provider_class(kernel: HelionKernel, measure: Measure) -> type:
    """It derives from Helion's class, so methods that later versions add have their defaults."""
    from helion.autotuner.benchmark_provider import BenchmarkProvider, BenchmarkResult

    class Provider(BenchmarkProvider):  # type: ignore[misc]
        mutated_arg_indices = ()

        def __init__(self, **context: Any) -> None:
            self.metrics = context["autotune_metrics"]

        def benchmark(self, configs: list[Any], **_: Any) -> list[Any]:
            trials = measure([kernel.config_of(own) for own in configs])
            self.metrics.num_configs_tested += len(trials)
            return [
                BenchmarkResult(
                    config=own,
                    fn=lambda *_: None,
                    perf=trial["time_ms"] or math.inf,
                    status={"ok": "ok", "timeout": "timeout"}.get(trial["status"], "error"),
                    compile_time=trial["compile_ms"] / 1e3,
                )
                for own, trial in zip(configs, trials)
            ]

        def benchmark_isolated(self, functions: list[Any], **_: Any) -> list[None]:
            """Each keeps the time that it has: the supervisor races the finalists."""
            return [None] * len(functions)

        def setup(self) -> None:
            pass

        def cleanup(self) -> None:
            pass

    return Provider


def watch_later_calls(bound: Any, listed: list[Any], options: Json, watch: Any) -> None:
    own_run = bound._run

    @functools.wraps(own_run)
    def run(*args: Any, **kwargs: Any) -> Any:
        arguments = dict(zip(bound.kernel.signature.parameters, args))
        watch(arguments, functools.partial(HelionKernel, bound, args, listed, options))
        return own_run(*args, **kwargs)

    bound._run = run


def attach(chooser: Chooser) -> None:
    chooser.require(f"Helion {version()}", "Helion 1.4 and 1.6", HOOKS)
    from helion.runtime.kernel import BoundKernel

    own_autotune = BoundKernel.autotune

    def autotune(bound: Any, args: Sequence[Any], *, force: bool = True, **options: Any) -> Any:
        settings = bound.settings
        listed = [] if force or settings.force_autotune else list(bound.kernel.configs)
        searches = len(listed) > 1 or (not listed and settings.autotune_effort != "none")
        is_shared = torch.distributed.is_available() and bound.env.process_group_name
        if searches and bound.env.backend.name == "triton" and not is_shared:
            describe = functools.partial(HelionKernel, bound, args, listed, options)
            if decided := chooser.decide(bound.kernel.name, describe):
                kernel, choice = decided
                bound.set_config(own := kernel.own(choice.config))
                if choice.watch:
                    watch_later_calls(bound, listed, options, choice.watch)
                return own
        return own_autotune(bound, args, force=force, **options)

    BoundKernel.autotune = autotune
