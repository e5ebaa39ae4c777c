"""The benchmark's spaces. Every tool is given its problem from these descriptions."""

import itertools
import json
import math
import shutil
from dataclasses import dataclass, field, replace
from pathlib import Path

KERNELS = Path(__file__).parent / "kernels"


@dataclass(frozen=True)
class Space:
    kernel: str
    params: dict
    block: list  # names of parameters
    extent: list
    per_block: list  # how much of the extent a block covers, as expressions
    buffers: list  # (name, role, type, count)
    require: list = field(default_factory=list)
    default: dict = field(default_factory=dict)

    @property
    def source(self):
        return (KERNELS / f"{self.kernel}.cu").read_text()

    def configs(self):
        every = (
            dict(zip(self.params, values)) for values in itertools.product(*self.params.values())
        )
        return [c for c in every if all(eval(rule, {}, c) for rule in self.require)]

    def launch(self, config):
        grid = [
            math.ceil(n / eval(part, {}, config)) for n, part in zip(self.extent, self.per_block)
        ]
        return (grid + [1, 1])[:3], ([config[name] for name in self.block] + [1, 1])[:3]

    def arrays(self):
        import numpy

        random = numpy.random.default_rng(1)
        types = {"f32": numpy.float32, "f16": numpy.float16}
        return [
            random.uniform(-1, 1, count).astype(types[kind]) for _, _, kind, count in self.buffers
        ]

    def write(self, folder):
        """Writes the kernel and tunectl's sidecar, and gives the kernel's path."""
        spec = {
            "kernel": self.kernel,
            "params": self.params,
            "block": self.block,
            "grid": [f"cdiv({n}, {part})" for n, part in zip(self.extent, self.per_block)],
            "args": {
                name: f"{role} {kind}[{count}]" + ("" if role == "out" else " = uniform(-1, 1)")
                for name, role, kind, count in self.buffers
            },
        }
        spec |= {key: getattr(self, key) for key in ("require", "default") if getattr(self, key)}
        (folder / f"{self.kernel}.tune.yml").write_text(json.dumps(spec, indent=1))
        return shutil.copy(KERNELS / f"{self.kernel}.cu", folder)


SWEEPS = {
    "small": Space(
        "stencil",
        {
            "BX": [32, 16, 64, 128],
            "BY": [4, 1, 2, 8],
            "TY": [1, 2, 4, 8],
            "TZ": [1, 2, 4, 8, 16, 32],
        },
        ["BX", "BY"],
        [256, 256, 256],
        ["BX", "BY * TY", "TZ"],
        [("out", "out", "f32", 256**3), ("grid", "in", "f32", 288 * 258 * 258)],
    ),
    "tensor": Space(
        "hgemm",
        {
            "LANES": [32],
            "WARPS_M": [2, 1, 4],
            "WARPS_N": [2, 4],
            "WM": [2, 1, 4],
            "WN": [2, 1, 4],
            "BK": [16, 32],
            "PAD": [0, 8],
        },
        ["LANES", "WARPS_N", "WARPS_M"],
        [2048, 2048, 1],
        ["16 * WN * WARPS_N", "16 * WM * WARPS_M", "1"],
        [("c", "out", "f32", 2048**2), ("a", "in", "f16", 2048**2), ("b", "in", "f16", 2048**2)],
    ),
    "long": Space(
        "nbody",
        {
            "BLOCK": [256, 32, 64, 128, 512, 1024],
            "EACH": [1, 2, 4, 5, 8],
            "UNROLL": [1, 2, 4, 8],
            "STAGED": [0, 1],
        },
        ["BLOCK"],
        [163840],
        ["BLOCK * EACH"],
        [("pull", "out", "f32", 4 * 163840), ("bodies", "in", "f32", 4 * 163840)],
    ),
}

# For the search: slow compiles, and too many to try them all.
WIDE = replace(
    SWEEPS["tensor"],
    params={
        "LANES": [32],
        "WARPS_M": [1, 2, 4, 8],
        "WARPS_N": [1, 2, 4, 8],
        "WM": [1, 2, 4, 8],
        "WN": [1, 2, 4, 8],
        "BK": [16, 32, 64, 128],
        "PAD": [0, 8, 16, 24],
    },
    require=[
        "WARPS_M * WARPS_N <= 16",
        "WM * WN <= 16",
        "32 * (WM * WARPS_M + WN * WARPS_N) * (BK + PAD) <= 49152",
    ],
)

TINY = Space(
    "axpy",
    {"BLOCK": [256], "FAULT": [0]},
    ["BLOCK"],
    [16384],
    ["BLOCK"],
    [("y", "inout", "f32", 16384), ("x", "in", "f32", 16384)],
)

NAMED = SWEEPS | {"wide": WIDE, "tiny": TINY}
