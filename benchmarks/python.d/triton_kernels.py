"""Prints the processor seconds of one launch of each of Triton's five kernels, on data that no launch has seen."""

import os
import sys
import time
from collections.abc import Callable
from pathlib import Path

import torch

sys.path.append(str(Path(__file__).resolve().parents[2] / "validation/triton"))
import tutorials

DEVICE = "cpu" if "TRITON_INTERPRET" in os.environ else "cuda"
# The output, what it should be, the number of programs, and a launch of the first so many.
Case = tuple[torch.Tensor, torch.Tensor, int, Callable[[int], object]]


def random(*shape: int, dtype: torch.dtype = torch.float32) -> torch.Tensor:
    return torch.randn(shape).to(dtype).to(DEVICE)


def add(n: int = 1 << 22) -> Case:
    x, y, out = random(n), random(n), random(n)
    return out, x + y, n // 1024, lambda programs: tutorials.add[(programs,)](x, y, out, n, BLOCK=1024)


def softmax(rows: int = 1823, columns: int = 781) -> Case:
    x, out = random(rows, columns), random(rows, columns)
    return out, x.softmax(1), rows, lambda programs: tutorials.softmax[(programs,)](x, out, columns, BLOCK=1024)


def layer_norm(rows: int = 1151, columns: int = 4096) -> Case:
    x, out, weight, bias = (random(*shape, dtype=torch.half) for shape in 2 * [(rows, columns)] + 2 * [(columns,)])
    expected = torch.nn.functional.layer_norm(x.float(), (columns,), weight.float(), bias.float())
    return (
        out,
        expected,
        rows,
        lambda programs: tutorials.layer_norm[(programs,)](x, weight, bias, out, columns, BLOCK=4096, num_warps=8),
    )


def matmul(n: int = 1024) -> Case:
    a, b, out = (random(n, n, dtype=torch.half) for _ in range(3))
    return (
        out,
        a.float() @ b.float(),
        n // 128,
        lambda programs: tutorials.matmul[(programs, n // 128)](a, b, out, n, n, n, BM=128, BN=128, BK=32),
    )


def attention(heads: int = 4, length: int = 1024, dim: int = 64) -> Case:
    q, k, v, out = (random(heads, length, dim, dtype=torch.half) for _ in range(4))
    expected = torch.nn.functional.scaled_dot_product_attention(q.float(), k.float(), v.float(), is_causal=True)
    return (
        out,
        expected,
        heads,
        lambda programs: tutorials.attention[(length // 64, programs)](
            q, k, v, out, length, dim**-0.5, DIM=dim, BM=64, BN=64
        ),
    )


for case in (add, softmax, layer_norm, matmul, attention):
    out, expected, programs, launch = case()
    launch(1)
    start = time.process_time()
    launch(programs)
    print(case.__name__, time.process_time() - start)
    torch.testing.assert_close(out.float(), expected, atol=2e-2, rtol=1e-2)
