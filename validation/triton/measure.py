"""Checks each configuration of each kernel against PyTorch, and prints the time that Triton's autotuner would see.

python measure.py [KERNEL...] > h100.csv              # on the card
stridescope run measure.py [-- KERNEL...] > model.csv
"""

import sys
from collections.abc import Callable
from functools import partial

import torch
import triton
import tutorials
from torch.nn import functional

Configuration = dict[str, int]
# What to try, how to launch it, its output, and what that should be.
Case = tuple[list[Configuration], Callable[[Configuration], object], torch.Tensor, torch.Tensor]


def add() -> Case:
    n = 1 << 22
    x, y, out = torch.rand(n, device="cuda"), torch.rand(n, device="cuda"), torch.empty(n, device="cuda")
    configurations = [{"BLOCK": 128, "num_warps": 4}, {"BLOCK": 1024, "num_warps": 4}, {"BLOCK": 8192, "num_warps": 8}]
    return configurations, lambda c: tutorials.add[(n // c["BLOCK"],)](x, y, out, n, **c), out, x + y


def softmax() -> Case:
    x = torch.randn(4096, 781, device="cuda")
    out = torch.empty_like(x)
    configurations = [{"BLOCK": 1024, "num_warps": warps} for warps in (1, 4, 16)]
    return configurations, lambda c: tutorials.softmax[(len(x),)](x, out, x.shape[1], **c), out, x.softmax(1)


def layer_norm() -> Case:
    rows, columns = 1151, 4096
    x, weight, bias = (torch.randn(shape, device="cuda").half() for shape in ((rows, columns), columns, columns))
    out = torch.empty_like(x)
    configurations = [{"BLOCK": block, "num_warps": warps} for block, warps in ((256, 2), (1024, 4), (4096, 8))]
    expected = functional.layer_norm(x.float(), (columns,), weight.float(), bias.float())
    return configurations, lambda c: tutorials.layer_norm[(rows,)](x, weight, bias, out, columns, **c), out, expected


def matmul() -> Case:
    n = 1024
    a, b = torch.randn(2, n, n, device="cuda").half()
    out = torch.empty_like(a)
    shapes = [(128, 256, 64, 8, 3), (128, 128, 32, 4, 4), (64, 128, 64, 4, 4), (32, 64, 32, 2, 5)]
    configurations = [dict(zip(("BM", "BN", "BK", "num_warps", "num_stages"), shape)) for shape in shapes]

    def launch(c: Configuration) -> None:
        tutorials.matmul[(n // c["BM"], n // c["BN"])](a, b, out, n, n, n, **c)

    return configurations, launch, out, a.float() @ b.float()


def attention() -> Case:
    heads, length, dim = 16, 1024, 64
    q, k, v = torch.randn(3, heads, length, dim, device="cuda").half()
    out = torch.empty_like(q)
    shapes = [(64, 32, 4, 2), (64, 64, 4, 3), (128, 64, 8, 3)]
    configurations = [dict(zip(("BM", "BN", "num_warps", "num_stages"), shape)) for shape in shapes]

    def launch(c: Configuration) -> None:
        tutorials.attention[(length // c["BM"], heads)](q, k, v, out, length, dim**-0.5, DIM=dim, **c)

    expected = functional.scaled_dot_product_attention(q.float(), k.float(), v.float(), is_causal=True)
    return configurations, launch, out, expected


def main() -> None:
    cases = {case.__name__: case for case in (add, softmax, layer_norm, matmul, attention)}
    torch.manual_seed(0)
    print(f"# Triton {triton.__version__}\nkernel,configuration,ns")
    for name in sys.argv[1:] or cases:
        configurations, launch, out, expected = cases[name]()
        for configuration in configurations:
            out.fill_(float("nan"))
            ms = triton.testing.do_bench(partial(launch, configuration), return_mode="median")
            tolerance = 1e-2 if out.dtype == torch.float16 else 1e-5
            torch.testing.assert_close(out.float(), expected, atol=tolerance, rtol=tolerance)
            words = " ".join(f"{key}={value}" for key, value in configuration.items())
            print(f"{name},{words},{ms * 1e6:.0f}", flush=True)


main()
