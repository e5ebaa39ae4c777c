"""A Triton kernel's winner as the files that Triton and triton-dejavu load by themselves."""

from __future__ import annotations

import math
from typing import Any

import triton

from .. import device
from ..identity import sha256
from ..kernel import Json

DEJAVU_DEFAULTS = (
    "autotuner params: warmup 25 rep 100 cuda_graphs False quantiles None"
    " use_bo False use_random False max_search_n None max_search_t 180"
)


class AskedFor(Exception):
    pass


class PathCatcher:
    """A cache manager that only notes which file Triton looks for."""

    def __init__(self, key: str) -> None:
        self.key = key

    def get_file(self, name: str) -> None:
        raise AskedFor(f"{self.key}/{name}")


def is_plain(value: Any) -> bool:
    is_number = type(value) in (int, float) and math.isfinite(value) and abs(value) < 2**63
    return is_number or value is None or type(value) in (bool, str)


def for_triton(tuner: Any, key: Any, configs: list[Any], winner: Any, time_ms: float) -> Json:
    if any(config.pre_hook for config in configs):
        return {"refusal": "Triton does not cache a kernel whose configs have a pre_hook"}
    if not all(map(is_plain, winner.kwargs.values())):
        return {"refusal": "Triton cannot load a config that holds a dtype, tuple or function"}
    manager, triton.knobs.cache.manager_class = triton.knobs.cache.manager_class, PathCatcher
    try:
        tuner.own_check_disk_cache(key, configs, lambda: None)
    except AskedFor as asked:
        timings = [[vars(winner), [time_ms] * 3]]
        content = {"key": [v if is_plain(v) else str(v) for v in key], "configs_timings": timings}
        return {"path": str(asked), "content": content}
    finally:
        triton.knobs.cache.manager_class = manager
    return {"refusal": "Triton does not cache a kernel whose tuning key is empty"}


def dejavu_folder(tuner: Any, jit: Any) -> str:
    from triton.runtime.jit import DependenciesFinder

    finder = DependenciesFinder(name=jit.__name__, globals={}, nonlocals={}, src=jit.src)
    finder.visit(jit.parse())
    gpu = device.model()[0].replace(" ", "_").replace("/", "_")
    configs = "|" + "".join(f"{config}|" for config in tuner.configs)
    return (
        f"dejavu_0.7/triton_{triton.__version__}/cuda_{triton.knobs.nvidia.ptxas.version}/gpu_{gpu}"
        f"/{jit.__qualname__}/autotune_config-{sha256(DEJAVU_DEFAULTS)}"
        f"/code_version-{sha256(finder.ret)}/tune_features-{sha256('|'.join(tuner.keys))}"
        f"/kernel_configs-{sha256(configs)}/default"
    )


def for_dejavu(tuner: Any, jit: Any, arguments: Json, winner: Any, time_ms: float) -> Json:
    key = [str(arguments[name]) for name in tuner.keys if name in arguments]
    key += [str(value.dtype) for value in arguments.values() if hasattr(value, "dtype")]
    if any(config.pre_hook for config in tuner.configs):
        return {"refusal": "triton-dejavu does not reliably restore a config's pre_hook"}
    if not all(type(value) in (int, bool) for value in winner.kwargs.values()):
        return {"refusal": "triton-dejavu restores only integers and booleans faithfully"}
    if len(key) < 2 or any(", " in part for part in key):
        return {"refusal": "triton-dejavu cannot read back a key of one value, or with a comma"}
    content = {
        "signature": str(jit),
        "total_bench_time_s": 0.0,
        "evaluated_configs": len(tuner.configs),
        "keys": list(tuner.keys),
        "cache": {str(tuple(key)): str(winner)},
        "timings": {str(tuple(key)): [time_ms]},
    }
    return {"path": f"{dejavu_folder(tuner, jit)}/cache.json", "content": content}
