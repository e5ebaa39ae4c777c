"""An fp16 matrix product in Triton, with 48 configs. Nothing in it knows of tunectl.

tunectl run kernels/triton_matmul.py -- 4096
tunectl exec -- python kernels/triton_matmul.py 4096
"""

import itertools
import sys

import torch
import triton
import triton.language as tl

TILES = [(64, 64), (64, 128), (128, 64), (128, 128), (128, 256), (256, 128)]
CONFIGS = [
    triton.Config({"BM": bm, "BN": bn, "BK": bk}, num_warps=warps, num_stages=stages)
    for (bm, bn), bk, warps, stages in itertools.product(TILES, (32, 64), (4, 8), (3, 4))
]


@triton.autotune(CONFIGS, key=["M", "N", "K"])
@triton.heuristics({"EVEN_K": lambda args: args["K"] % args["BK"] == 0})
@triton.jit
def matmul_kernel(
    a, b, c, M, N, K, BM: tl.constexpr, BN: tl.constexpr, BK: tl.constexpr, EVEN_K: tl.constexpr
):
    # Neighbouring programs walk down a band of 8 tiles, and so share their loads in L2.
    per_band = 8 * tl.cdiv(N, BN)
    band, within = tl.program_id(0) // per_band, tl.program_id(0) % per_band
    height = min(tl.cdiv(M, BM) - 8 * band, 8)
    rows = (8 * band + within % height) * BM + tl.arange(0, BM)
    columns = within // height * BN + tl.arange(0, BN)
    depths = tl.arange(0, BK)
    left = a + (rows % M)[:, None] * K + depths[None, :]
    right = b + depths[:, None] * N + (columns % N)[None, :]
    total = tl.zeros((BM, BN), tl.float32)
    for k in range(0, K, BK):
        if EVEN_K:
            total = tl.dot(tl.load(left), tl.load(right), total)
        else:
            inside = depths < K - k
            x = tl.load(left, inside[None, :], 0.0)
            total = tl.dot(x, tl.load(right, inside[:, None], 0.0), total)
        left += BK
        right += BK * N
    is_stored = (rows[:, None] < M) & (columns[None, :] < N)
    tl.store(c + rows[:, None] * N + columns[None, :], total.to(tl.float16), is_stored)


def matmul(a: torch.Tensor, b: torch.Tensor) -> torch.Tensor:
    (m, k), n = a.shape, b.shape[1]
    c = a.new_empty(m, n)
    matmul_kernel[lambda t: (triton.cdiv(m, t["BM"]) * triton.cdiv(n, t["BN"]),)](a, b, c, m, n, k)
    return c


if __name__ == "__main__":
    for size in map(int, sys.argv[1:] or ["4096"]):
        a, b = torch.randn(2, size, size, device="cuda", dtype=torch.float16)
        torch.testing.assert_close(matmul(a, b), a @ b, rtol=1e-2, atol=0.1)
        print(f"{size}: {matmul_kernel.best_config}")
