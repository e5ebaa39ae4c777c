"""Counting and adding up over outputs. measure/outputs.h says what each number is."""

from __future__ import annotations

import collections
import functools
import math
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from .copies import Copy, checksums, fits_on_device, thin_places
from .kernel import Json
from .tensors import Elements, fetch, mixed, pieces

NEIGHBOURS, MOST_EXCUSE = 8, 64
EXPONENTS, EXPONENT_BIAS = 2048, 1023
EXACT = {"rtol": 0, "atol": 0, "unit": 1, "slack": 0, "on_change": True, "skips_nonfinite": False}


@dataclass
class Written:
    """One output of a launch. It started either from `before` or as `poison`."""

    name: str
    elements: Elements
    before: Copy | None
    poison: int | None

    def walk(self) -> Iterator[tuple[int, int, Any]]:
        """The number and start of each piece, and its bits."""
        start = 0
        for index, piece in enumerate(pieces(self.elements.bits)):
            yield index, start, piece
            start += piece.numel()


def finite(value: float) -> float:
    """As JSON can hold it."""
    return max(min(sys.float_info.max, value), -sys.float_info.max)


def wrapped(number: int, width: int, is_signed: bool = True) -> int:
    half = (1 << 8 * width - 1) * (is_signed or width == 8)
    return (number + half) % (1 << 8 * width) - half


def counts_of(masks: dict[str, Any]) -> dict[str, int]:
    return dict(zip(masks, fetch([mask.sum() for mask in masks.values()])))


def exponents_of(values: Any) -> Any:
    """How many have each, as a double stores it."""
    import torch

    return (values.abs().view(torch.int64) >> 52).bincount(minlength=EXPONENTS).cpu()


def scale_of(exponents: Any) -> float:
    below = exponents[1:-1].cumsum(0)
    exponent = 1 + int((4 * below <= below[-1]).sum())
    return 2.0 ** (exponent - EXPONENT_BIAS) if below[-1] else 0.0


def survey_piece(written: Written, index: int, bits: Any) -> Json:
    elements, values = written.elements, written.elements.values(bits)
    is_set = bits == bits if written.poison is None else bits != written.poison
    counted = values.where(is_set & values.isfinite(), 0)
    terms = {
        "unwritten": ~is_set,
        "nans": is_set & values.isnan(),
        "infinities": values.isinf(),
        "zeros": values == 0,
        "bag": mixed(bits.long() + 1) * is_set,
    }
    if not elements.is_real:
        terms["integer_sum"] = bits.long() * is_set
    change = counted[:1] * 0
    if written.before:
        before = written.before.piece(index, len(bits))
        terms["changed"] = bits != before
        change = (values - elements.values(before)).nan_to_num(0, 0, 0)
    reals = {
        "sum": counted.sum(),
        "squares": (counted * counted).sum(),
        "largest": counted.abs().max(),
        "largest_change": change.abs().max(),
    }
    found = counts_of(terms) | dict(zip(reals, fetch(list(reals.values()))))
    return found | {"exponents": exponents_of(counted), "change_exponents": exponents_of(change)}


def survey(written: Written) -> Json:
    elements, before = written.elements, written.before
    keys: list[Any] = list(range(len(pieces(elements.bits))))
    if not fits_on_device(elements.bits) and not (before and before.is_near):
        # Much of a large tensor is alike, as a rule.
        sums = checksums(elements.bits)
        keys = [(sums[i], before and before.parts[i].checksum) for i in keys]
    by_key: dict[Any, Json] = {}
    for index, _, piece in written.walk():
        key = keys[index] = keys[index], piece.numel()
        by_key[key] = by_key.get(key) or survey_piece(written, index, piece.reshape(-1))
    parts = [by_key[key] for key in keys]
    total: Json = {name: sum(part[name] for part in parts) for name in parts[0]}
    is_signed = elements.type[0] == "i"
    derived = {
        "bag": wrapped(total["bag"], 8),
        "integer_sum": wrapped(total.get("integer_sum", 0), elements.width, is_signed),
        "sum": finite(total["sum"]),
        "norm": finite(math.sqrt(total.pop("squares"))),
        "scale": scale_of(total.pop("exponents")),
        "change_scale": scale_of(total.pop("change_exponents")),
        "largest": max(part["largest"] for part in parts),
        "largest_change": max(part["largest_change"] for part in parts),
    }
    return total | derived


class Answer:
    """An output as a slot keeps it."""

    def __init__(self, written: Written) -> None:
        self.type, self.before, self.poison = written.elements.type, written.before, written.poison
        self.copy = Copy(written.elements.bits, like=written.before, may_thin=True)

    def misfit(self, written: Written) -> str | None:
        got = f"{written.elements.count} values of {written.elements.type}"
        expected = f"{self.copy.count} values of {self.type}"
        return None if got == expected else f"'{written.name}' has {got}, expected {expected}"


class Ties:
    """Scores that an output's indexes point into: as a whole, or each within its own row."""

    def __init__(self, scores: Any, written: Written, answer: Answer) -> None:
        self.scores, self.width = Elements(scores.contiguous()), (1, *scores.shape)[-1]
        rows, count = self.scores.count // self.width, written.elements.count
        largest = max(answer.copy.piece(i, p.numel()).max() for i, _, p in written.walk())
        self.per_row = count // rows if count % rows == 0 and int(largest) < self.width else None

    def hold(self, got: Any, expected: Any, places: Any) -> Any:
        """Where both indexes are valid, and their scores equal."""
        end = self.width if self.per_row else self.scores.count
        base = places // self.per_row * self.width if self.per_row else 0
        both = [indexes.long().clamp(0, end - 1) for indexes in (got, expected)]
        a, b = (self.scores.values(self.scores.bits[base + indexes]) for indexes in both)
        return (a == b) & (both[0] == got) & (both[1] == expected)


class Difference:
    """Adds up how an output differs from an answer."""

    def __init__(self, written: Written, answer: Answer, yardstick: Json, scores: Any = None):
        self.written, self.answer, self.yardstick = written, answer, yardstick
        self.ties = None if scores is None else Ties(scores, written, answer)
        self.counts = collections.Counter[str]()
        self.sums = dict.fromkeys(("ee", "near_ee", "whole_ee", "er", "rr", "worst"), 0.0)
        self.first: Json = {}

    def measure(self, differs: list[bool]) -> Json:
        """`differs` has an item for each piece."""
        import torch

        copy, before = self.answer.copy, self.answer.before
        for index, start, piece in self.written.walk():
            if not differs[index] and not copy.is_near:
                continue
            got, count = piece.reshape(-1), piece.numel()
            was = before.piece(index, count) if before else None
            places = torch.arange(start, start + count, device=got.device)
            if copy.is_thin(index):
                at = thin_places(got)
                got, places, was = got[at], places[at], None if was is None else was[at]
            expected = copy.piece(index, count)
            if self.ties:
                got = expected.where(self.ties.hold(got, expected, places), got)
            self.add(got, expected, was, places)
        return {**self.counts, **{k: finite(v) for k, v in self.sums.items()}, **self.first}

    def unwritten(self, bits: Any, poison: int | None, distance: Any) -> Any:
        """A narrow integer that is one off the other side equals the poison by chance."""
        elements = self.written.elements
        if poison is None:
            return bits != bits
        if elements.is_real or elements.width > 2:
            return bits == poison
        return (bits == poison) & (distance > 1)

    def add(self, got_bits: Any, expected_bits: Any, was: Any, places: Any) -> None:
        elements, stick = self.written.elements, self.yardstick
        got, expected = elements.values(got_bits), elements.values(expected_bits)
        distance = (got - expected).abs()
        got_unset = self.unwritten(got_bits, self.written.poison, distance)
        expected_unset = self.unwritten(expected_bits, self.answer.poison, distance)
        is_set = ~(got_unset | expected_unset)
        unequal = (got_bits != expected_bits) & ~(got_unset & expected_unset)
        got_finite, expected_finite = got.isfinite(), expected.isfinite()
        unequal &= ~(got.isnan() & expected.isnan() & is_set)
        if stick["skips_nonfinite"]:
            unequal &= expected_finite | ~is_set
        is_plain = is_set & got_finite & expected_finite

        signal, reach = expected, expected.abs()
        if stick["on_change"] and was is not None:
            before = elements.values(was).nan_to_num(0, 0, 0)
            signal, reach = expected - before, reach.maximum(before.abs())
        signal = signal.where(is_plain, 0)
        size = (distance - stick["slack"] * reach).clamp(min=0).where(is_plain, 0)
        weight = signal.abs().clamp(min=stick["unit"])
        e, whole, r = size / weight, (got - expected).where(is_plain, 0) / weight, signal / weight
        products = e * e, whole * whole, whole * r, r * r
        *sums, worst = fetch([*(each.sum() for each in products), e.max()])
        for name, value in zip(("ee", "whole_ee", "er", "rr"), sums):
            self.sums[name] += value
        self.sums["worst"] = max(self.sums["worst"], worst)

        outliers = unequal
        if elements.is_real or stick["atol"] or stick["rtol"]:  # doubles blur large integers
            outliers = unequal & (~is_plain | (size > stick["atol"] + stick["rtol"] * signal.abs()))
        counts = counts_of({"unequal": unequal, "outliers": outliers})
        self.counts.update(counts)
        if not counts["outliers"]:
            return
        if was is not None:
            got_unset, expected_unset = got_bits == was, expected_bits == was
        both_wrote = outliers & ~got_unset & ~expected_unset
        if elements.is_real:
            excuse = largest_nearby(signal.abs()).clamp(max=MOST_EXCUSE * stick["unit"])
            is_near = size <= stick["rtol"] * excuse
        else:
            is_near = distance == 1
        kinds = {
            "near_misses": outliers & is_plain & is_near,
            "skipped": outliers & got_unset,
            "extra": outliers & expected_unset,
            "spoiled": both_wrote & ~got_finite & expected_finite,
            "mended": both_wrote & got_finite & ~expected_finite,
        }
        self.counts.update(counts_of(kinds))
        self.sums["near_ee"] += (e * e * kinds["near_misses"]).sum().item()
        if not self.first:
            at = int(outliers.byte().argmax())
            words = [
                "unwritten" if was is None and unset[at] else self.text_of(bits[at : at + 1])
                for bits, unset in ((got_bits, got_unset), (expected_bits, expected_unset))
            ]
            first = int(places[at])
            example = f"{self.written.name}[{first}] is {words[0]}, expected {words[1]}"
            self.first = {"first": first, "example": example}

    def text_of(self, bits: Any) -> str:
        elements = self.written.elements
        if elements.is_real:
            return f"{elements.values(bits).item():.{15 if elements.width == 8 else 7}g}"
        return str(bits.view(elements.dtype).item())


def are_ties(written: Written, answer: Answer, scores: Any) -> bool:
    """Whether all indexes that differ from the answer's point to equal scores."""
    differs = fetch(answer.copy.differences(written.elements.bits))
    return not Difference(written, answer, EXACT, scores).measure(differs).get("unequal")


@functools.cache
def warm_up(device: Any, dtype: Any) -> None:
    """PyTorch loads each of its kernels at its first use, for which there is time now."""
    import torch

    elements = Elements(torch.arange(2 * NEIGHBOURS, device=device).to(dtype))
    written = Written("", elements, Copy(elements.bits), None)
    answer = Answer(written)
    elements.bits.fill_(1)
    survey(written)
    Difference(written, answer, EXACT).measure(fetch(answer.copy.differences(elements.bits)))


def largest_nearby(sizes: Any) -> Any:
    import torch

    padded = torch.nn.functional.pad(sizes, (NEIGHBOURS, NEIGHBOURS))
    return padded.unfold(0, 2 * NEIGHBOURS + 1, 1).amax(1)
