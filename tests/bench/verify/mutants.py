"""The kernels, the ways in which each is changed, and the mutants that a seed makes of them."""

import math
import random
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

SOURCES = Path(__file__).parent / "kernels"
HARMFUL = ("head", "tail", "barrier", "mask", "stale", "sign", "scale")
HARMLESS = ("order", "split", "rounding")
REALS = ("f32", "f16", "bf16")
HALVES = ("f16", "bf16")
# Of a kernel that the CPU runs too, the GPU gets a sample: so many harmful forms, and harmless.
GPU_SAMPLE = (5, 5)

# A knob's value is a number, or is drawn given the generator, the kernel and the type.
Draw = Callable[[random.Random, "Kernel", str], float]


@dataclass(frozen=True)
class Form:
    kind: str
    knobs: dict[str, float | Draw]
    types: tuple[str, ...] | None = None


@dataclass(frozen=True)
class Kernel:
    name: str
    sizes: dict[str, int]
    forms: list[Form]
    terms: int = 0  # the length of a sum
    outputs: int = 0  # the length of the loop that stores
    types: tuple[str, ...] = REALS

    @property
    def source(self):
        return next(SOURCES.glob(f"{self.name}.*"))

    @property
    def needs_gpu(self):
        return self.source.suffix == ".cuh"


@dataclass(frozen=True)
class Mutant:
    number: int
    kernel: Kernel
    kind: str
    type: str
    knobs: dict[str, float]

    @property
    def harmful(self):
        return self.kind in HARMFUL

    @property
    def token(self):
        return f"m{self.number}"


def form(kind, types=None, **knobs):
    return Form(kind, knobs, types)


def log_uniform(rng, low, high):
    return math.exp(rng.uniform(math.log(low), math.log(high)))


def one_of(*values):
    return lambda rng, kernel, type: rng.choice(values)


FEW = one_of(1, 1, 2, 3, 4, 7)


def part(of):
    """From eight elements to two fifths of a length."""
    return lambda rng, kernel, type: round(log_uniform(rng, 8, 0.4 * getattr(kernel, of)))


def tile(of, most=1024):
    """A power of two that leaves a remainder."""

    def draw(rng, kernel, type):
        length = getattr(kernel, of)
        sizes = (2**power for power in range(3, 11))
        return rng.choice([size for size in sizes if size <= min(most, length) and length % size])

    return draw


def error(rng, kernel, type):
    """A scale's relative error. The least is more than rounding to the type can give."""
    least = {"f32": 0.0002, "f16": 0.002}.get(type, 0.01)
    return round(rng.choice((-1, 1)) * log_uniform(rng, least, 0.3), 5)


DROPPED_TERMS = [
    form("head", DROP_HEAD=FEW),
    form("head", DROP_HEAD=part("terms")),
    form("tail", DROP_TAIL=FEW),
    form("tail", DROP_TAIL=part("terms")),
    form("tail", WHOLE_TILES=tile("terms")),
]
LAST_BLOCK = form("tail", WHOLE_BLOCKS=tile("outputs"))
DROPPED_OUTPUTS = [
    form("head", SKIP_HEAD=FEW),
    form("tail", SKIP_TAIL=FEW),
    form("tail", SKIP_TAIL=part("outputs")),
    LAST_BLOCK,
]
SMALL_TILE = tile("terms", 64)
LOAD_MASK = form("mask", LOAD_TILE=SMALL_TILE)
STORE_MASK = form("mask", STORE_TILE=tile("outputs", 64))
ZERO_PAD = form("mask", LOAD_TILE=tile("terms", 256), ZERO_PAD=1)
PREFETCH = form("mask", PREFETCH=one_of(1, 4, 16))
EDGES = [form("mask", NO_EDGE=1), form("mask", NO_EDGE=2)]
REMEMBER = form("stale", REMEMBER=1)
CARRY_OVER = form("stale", CARRY_OVER=1)
UNCLEARED = form("stale", UNCLEARED=1)
STALE_SHARED = form("stale", STALE_SHARED=1)
FLIP = form("sign", FLIP_TAIL=one_of(1, 4, 16, 32))
WRONG_SIGN = form("sign", WRONG_SIGN=1)
SCALE = form("scale", SCALE=error)
TRUNCATE = form("scale", TRUNCATE=1)

BACKWARD = form("order", BACKWARD=1)
REGROUP = form("order", REGROUP=1)
SOME_WAYS = one_of(2, 4, 8)
SOME_CHUNK = one_of(64, 128, 256, 512)
WAYS = form("order", WAYS=SOME_WAYS)
CHUNK = form("split", CHUNK=SOME_CHUNK)
SUMS = [BACKWARD, WAYS, CHUNK]
ALL_AT_ONCE = form("split", CHUNK=SOME_CHUNK, WAYS=SOME_WAYS, BACKWARD=1)
WIDE = form("rounding", WIDE=1)
RECIPROCAL = form("rounding", RECIPROCAL=1)
BASE_TWO = form("rounding", BASE_TWO=1, RECIPROCAL=1)
TIES_AWAY = form("rounding", TIES_AWAY=1)


def in_each(types, kind, **knobs):
    return [form(kind, (type,), **knobs) for type in types]


def barriers(count):
    return [form("barrier", NO_BARRIER=number + 1) for number in range(count)]


NARROW = in_each(HALVES, "rounding", NARROW=1)

# fmt: off
KERNELS = [
    Kernel("sum", {"ROWS": 12, "COLS": 30011}, terms=30011, forms=[
        *DROPPED_TERMS, LOAD_MASK, PREFETCH, UNCLEARED, CARRY_OVER, FLIP, SCALE,
        *SUMS, ALL_AT_ONCE, WIDE]),
    Kernel("dot", {"COLS": 50021}, terms=50021, forms=[
        *DROPPED_TERMS, LOAD_MASK, REMEMBER, UNCLEARED, FLIP, SCALE,
        *SUMS, ALL_AT_ONCE, WIDE]),
    Kernel("matvec", {"ROWS": 100, "COLS": 3000}, terms=3000, forms=[
        *DROPPED_TERMS, form("mask", LOAD_TILE=SMALL_TILE, HALF_MASK=1), REMEMBER, FLIP, SCALE,
        *SUMS, WIDE, *NARROW]),
    Kernel("gemm", {"ROWS": 36, "COLS": 44, "DEPTH": 1100}, terms=1100, outputs=36 * 44, forms=[
        *DROPPED_TERMS, LAST_BLOCK, LOAD_MASK, STORE_MASK, UNCLEARED, REMEMBER, FLIP, SCALE,
        *SUMS, ALL_AT_ONCE, WIDE]),
    Kernel("split_k", {"ROWS": 12, "COLS": 20, "DEPTH": 8200}, terms=8200, forms=[
        *DROPPED_TERMS[:4], form("tail", SLICES=one_of(16, 32, 64), EVEN_SLICES=1),
        CARRY_OVER, WRONG_SIGN, SCALE,
        *in_each(REALS, "split", SLICES=one_of(2, 4, 8)),
        *in_each(REALS, "split", SLICES=one_of(16, 32, 64), NARROW=1)]),
    Kernel("softmax", {"ROWS": 24, "COLS": 4200}, terms=4200, outputs=4200, forms=[
        *DROPPED_TERMS, LAST_BLOCK, ZERO_PAD, STORE_MASK, REMEMBER, SCALE,
        *SUMS, BASE_TWO, *NARROW]),
    Kernel("log_sum_exp", {"ROWS": 48, "COLS": 4200}, terms=4200, forms=[
        *DROPPED_TERMS, LOAD_MASK, REMEMBER, WRONG_SIGN, SCALE,
        form("scale", ONE_PASS=1, NO_RESCALE=1),
        *SUMS, form("order", ONE_PASS=1), BASE_TWO, *NARROW]),
    Kernel("rms_norm", {"ROWS": 32, "COLS": 2880}, terms=2880, outputs=2880, forms=[
        *DROPPED_TERMS, form("mask", LOAD_TILE=128), REMEMBER, SCALE,
        form("scale", PADDED_MEAN=tile("terms")),
        *SUMS, *NARROW, *in_each(HALVES, "rounding", NARROW_SCALE=1)]),
    Kernel("layer_norm", {"ROWS": 32, "COLS": 3000}, terms=3000, outputs=3000, forms=[
        *DROPPED_TERMS, ZERO_PAD, STORE_MASK, REMEMBER, WRONG_SIGN, SCALE,
        *SUMS, form("order", ONE_PASS=1), RECIPROCAL, *NARROW]),
    Kernel("attention", {"ROWS": 200}, terms=200, forms=[
        *DROPPED_TERMS[:4], form("mask", LOOK_AHEAD=one_of(2, 16, 32, 64)), REMEMBER,
        form("scale", SCORE_SCALE=error), form("scale", NO_RESCALE=1),
        *in_each(REALS, "order", BACKWARD=1), BASE_TWO, *NARROW]),
    Kernel("sgd", {"COLS": 100003}, outputs=100003, forms=[
        *DROPPED_OUTPUTS, STORE_MASK, PREFETCH, REMEMBER, WRONG_SIGN, SCALE,
        BACKWARD, *in_each(REALS, "order", REGROUP=1), *NARROW]),
    Kernel("adam", {"COLS": 50021}, outputs=50021, forms=[
        *DROPPED_OUTPUTS, STORE_MASK, REMEMBER, WRONG_SIGN, SCALE, form("scale", NO_CORRECTION=1),
        BACKWARD, REGROUP, RECIPROCAL, *NARROW]),
    Kernel("prefix_sum", {"ROWS": 16, "COLS": 3000}, terms=3000, outputs=3000, forms=[
        *DROPPED_TERMS, STORE_MASK, REMEMBER, FLIP, SCALE,
        *in_each(REALS, "split", CHUNK=SOME_CHUNK), WIDE,
        form("rounding", HALVES, CHUNK=SOME_CHUNK, NARROW=1)]),
    Kernel("stencil", {"ROWS": 101, "COLS": 1003}, outputs=101 * 1003, forms=[
        *DROPPED_OUTPUTS[:2], *EDGES, STORE_MASK, REMEMBER, WRONG_SIGN, SCALE,
        BACKWARD, form("order", ("f32",), REGROUP=1), form("order", HALVES, REGROUP=1), *NARROW]),
    Kernel("convolution", {"COLS": 6007, "DEPTH": 255}, terms=255, outputs=6007, forms=[
        *DROPPED_TERMS, *EDGES, CARRY_OVER, FLIP, SCALE,
        BACKWARD, WAYS, form("split", CHUNK=one_of(16, 32, 64)), *NARROW]),
    Kernel("transpose", {"ROWS": 101, "COLS": 1003}, outputs=101 * 1003, types=(*REALS, "i8"),
           forms=[
        *DROPPED_OUTPUTS, STORE_MASK, PREFETCH, REMEMBER,
        BACKWARD, REGROUP, form("order", REGROUP=1, BACKWARD=1)]),
    Kernel("histogram", {"COLS": 100003}, terms=100003, types=("i8",), forms=[
        *DROPPED_TERMS, LOAD_MASK, REMEMBER, WRONG_SIGN,
        BACKWARD, CHUNK, form("split", CHUNK=one_of(4, 8, 16), BACKWARD=1)]),
    Kernel("quantise", {"ROWS": 48, "COLS": 3000}, terms=3000, outputs=3000, forms=[
        *DROPPED_TERMS[1::2], LAST_BLOCK, STORE_MASK, REMEMBER, WRONG_SIGN, SCALE, TRUNCATE,
        BACKWARD, REGROUP, TIES_AWAY, *in_each(REALS, "rounding", RECIPROCAL=1)]),
    Kernel("gemm_i8", {"ROWS": 36, "COLS": 44, "DEPTH": 1100}, terms=1100, outputs=36 * 44,
           types=("i8",), forms=[
        *DROPPED_TERMS, LOAD_MASK, STORE_MASK, UNCLEARED, REMEMBER, WRONG_SIGN,
        *SUMS, ALL_AT_ONCE]),
    Kernel("linear_i8", {"ROWS": 36, "COLS": 100, "DEPTH": 1100}, terms=1100, types=("i8",), forms=[
        *DROPPED_TERMS, LOAD_MASK, REMEMBER, FLIP, SCALE, TRUNCATE,
        *SUMS, RECIPROCAL, TIES_AWAY]),

    Kernel("block_sum", {"ROWS": 12, "COLS": 30011}, [*barriers(3), STALE_SHARED, WAYS]),
    Kernel("block_softmax", {"ROWS": 24, "COLS": 4200}, [
        *barriers(3), STALE_SHARED, BACKWARD, BASE_TWO]),
    Kernel("tiled_gemm", {"ROWS": 36, "COLS": 44, "DEPTH": 300}, [
        *barriers(2), STALE_SHARED, form("mask", HALF_MASK=1), form("mask", NO_EDGE=1),
        form("split", REGROUP=1)]),
    Kernel("tiled_transpose", {"ROWS": 101, "COLS": 1003}, types=(*REALS, "i8"), forms=[
        *barriers(2), form("mask", HALF_MASK=1), BACKWARD]),
    Kernel("block_scan", {"ROWS": 4, "COLS": 3000}, [*barriers(2), WIDE]),
    Kernel("block_histogram", {"COLS": 100003}, types=("i8",), forms=[
        *barriers(2), STALE_SHARED, BACKWARD]),
    Kernel("codebook", {"COLS": 100003}, [
        *barriers(1), form("stale", STALE_SHARED=1, DROP_TAIL=one_of(1, 8, 32, 128)),
        form("stale", STALE_SHARED=2), BACKWARD]),
]
# fmt: on

KNOBS = sorted({name for kernel in KERNELS for each in kernel.forms for name in each.knobs})


def draw_mutants(device, seed):
    """The set for "cpu" or "gpu". No kernel's mutants depend on which others are run."""
    mutants = []
    for kernel in KERNELS:
        if kernel.needs_gpu and device == "cpu":
            continue
        rng = random.Random(f"{seed} {device} {kernel.name}")
        forms = []
        for kinds, most in zip((HARMFUL, HARMLESS), GPU_SAMPLE):
            group = [each for each in kernel.forms if each.kind in kinds]
            rng.shuffle(group)
            forms += group if device == "cpu" or kernel.needs_gpu else group[:most]
        first = rng.randrange(len(kernel.types))
        for turn, each in enumerate(forms, first):
            types = each.types or kernel.types
            type = types[turn % len(types)]
            knobs = {
                name: value(rng, kernel, type) if callable(value) else value
                for name, value in each.knobs.items()
            }
            mutants.append(Mutant(len(mutants) + 1, kernel, each.kind, type, knobs))
    return mutants


def knobs_header(mutants):
    lines = [f"#define {mutant.token} {mutant.number}" for mutant in mutants]
    for mutant in mutants:
        defines = [f"#define {name} ({value})" for name, value in mutant.knobs.items()]
        lines += [f"#if MUTANT == {mutant.token}", f"#define ELEMENT {mutant.type}"]
        lines += [*defines, "#endif"]
    for name in KNOBS:
        lines += [f"#ifndef {name}", f"#define {name} 0", "#endif"]
    return "\n".join(lines) + "\n"


def sidecar(kernel, mutants):
    """Each mutant is a shape and a config of its own, so no verdict can rub off on another."""
    sizes = ", ".join(f"{name}: {size}" for name, size in kernel.sizes.items())
    lines = [
        f"params: {{MUTANT: [{', '.join(mutant.token for mutant in mutants)}]}}",
        "require: [MUTANT == CASE]",
        "verify: {kernel: reference}",
        "shapes:",
        *(f"  - {{CASE: {mutant.token}, T: {mutant.type}, {sizes}}}" for mutant in mutants),
    ]
    return "\n".join(lines) + "\n"


def write_sources(device, mutants, folder):
    """Writes a folder for each kernel, and gives the files to tune."""
    files = []
    for kernel in KERNELS:
        own = [mutant for mutant in mutants if mutant.kernel is kernel]
        if not own:
            continue
        place = folder / device / kernel.name
        place.mkdir(parents=True, exist_ok=True)
        lines = kernel.source.read_text().splitlines(keepends=True)
        if device == "cpu":
            lines = [line for line in lines if not line.startswith(("block:", "grid:"))]
        files.append(place / f"{kernel.name}.{'c' if device == 'cpu' else 'cu'}")
        files[-1].write_text("".join(lines))
        (place / "common.h").write_text((SOURCES / "common.h").read_text())
        (place / "knobs.h").write_text(knobs_header(own))
        (place / f"{kernel.name}.tune.yml").write_text(sidecar(kernel, own))
    return files
