"""What --verify says about one kernel's tensors."""

from __future__ import annotations

from .kernel import Json

COMPARISONS = "ignore", "reduce", "unordered", "random", "ties"


class Rules:
    def __init__(self, verify: Json, kernel: str) -> None:
        self.by_name: dict[str, tuple[str, str]] = {}
        for comparison in reversed(COMPARISONS):
            for rule in verify.get(comparison, []):
                target, _, scores = rule.partition(":")
                owner, _, name = target.rpartition(".")
                if owner in ("", kernel):
                    self.by_name[name] = comparison, scores

    def find(self, names: list[str]) -> tuple[str, str]:
        """The comparison for a tensor of those names, or ""; and for ties, the scores' name.

        A rule for a tuple holds for all that is in it.
        """
        labels = [*names, *(name.split("[")[0] for name in names)]
        return next((self.by_name[label] for label in labels if label in self.by_name), ("", ""))
