"""The settings under which Triton compiles the same source to other code."""

from __future__ import annotations

import hashlib
import os
import pathlib
import re

# Of the variables that Triton's own cache goes by, those that only print, or that are for AMD.
NOT_CODE = re.compile("DUMP|TIMING|DIAGNOSTICS|LLVM_DEBUG|THREADING|LINE_INFO|_LOC|AMD|_HIP_")
PTXAS_KNOBS = {"TRITON_PTXAS_PATH": "ptxas", "TRITON_PTXAS_BLACKWELL_PATH": "ptxas_blackwell"}


def file_digest(path: str) -> str:
    return hashlib.sha256(pathlib.Path(path).read_bytes()).hexdigest()[:12]


def for_toolchain() -> dict[str, str]:
    """Empty where nothing is set. A program or file is named by what it is, not where it lies."""
    from triton import knobs
    from triton._C.libtriton import get_cache_invalidating_env_vars

    chosen = {n: v for n, v in get_cache_invalidating_env_vars().items() if not NOT_CODE.search(n)}
    chosen |= {
        "PTXAS_OPTIONS": knobs.nvidia.ptxas_options,
        "TRITON_DEBUG": knobs.runtime.debug,
        "TRITON_INSTRUMENTATION_MODE": knobs.compilation.instrumentation_mode,
        "TRITON_KERNEL_OVERRIDE": knobs.compilation.override,
        "TRITON_LIBDEVICE_PATH": knobs.nvidia.libdevice_path
        and file_digest(knobs.nvidia.libdevice_path),
    }
    for variable, knob in PTXAS_KNOBS.items():
        chosen[variable] = os.environ.get(variable) and getattr(knobs.nvidia, knob).version
    words = " ".join(f"{name}={value}" for name, value in sorted(chosen.items()) if value)
    return {"settings": words} if words else {}
