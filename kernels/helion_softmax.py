"""A softmax over rows in Helion, which takes a function to apply to the scores first.

tunectl run kernels/helion_softmax.py
tunectl exec -- python kernels/helion_softmax.py
"""

from collections.abc import Callable

import helion
import helion.language as hl
import torch


@helion.kernel(autotune_effort="quick")
def softmax(x: torch.Tensor, score: Callable[[torch.Tensor], torch.Tensor]) -> torch.Tensor:
    out = torch.empty_like(x)
    for rows in hl.tile(x.size(0)):
        out[rows, :] = torch.softmax(score(x[rows, :]), dim=1)
    return out


def cooled(scores: torch.Tensor) -> torch.Tensor:
    return scores * 4.0


if __name__ == "__main__":
    x = torch.randn(8192, 1024, device="cuda")
    torch.testing.assert_close(softmax(x, cooled), torch.softmax(cooled(x), dim=1))
    print("softmax is right")
