"""Picks the later calls under one tuning key on whose sizes the winner is to be checked."""

from __future__ import annotations

from .kernel import Json
from .tensors import tensors_in

MOST_SIZES = 4
MOST_INTEGERS = 2  # of calls whose tensors are as before: a seed or a step changes every time


def sizes_of(arguments: Json) -> tuple[str, str]:
    """In words: those of its tensors, and its integers."""
    tensors = [each for item in arguments.items() for each in tensors_in(*item)]
    return (
        " ".join(f"{name}[{','.join(map(str, tensor.shape))}]" for name, tensor in tensors),
        " ".join(f"{name}={value}" for name, value in arguments.items() if isinstance(value, int)),
    )


class LaterCalls:
    def __init__(self, first: Json) -> None:
        self.seen = {sizes_of(first)}

    def pick(self, arguments: Json) -> str | None:
        """The call's sizes, if it is to be checked."""
        shapes = {shape for shape, _ in self.seen}
        wants_shapes = len(shapes) <= MOST_SIZES
        wants_integers = len(self.seen) - len(shapes) < MOST_INTEGERS
        if not wants_shapes and not wants_integers:
            return None
        sizes = sizes_of(arguments)
        if sizes in self.seen or not (wants_integers if sizes[0] in shapes else wants_shapes):
            return None
        self.seen.add(sizes)
        return " ".join(sizes).strip()
