"""Checks each configuration of each case against PyTorch, and prints the time that Triton's autotuner would see.

python measure.py [CASE...] > h100.csv              # on the card
stridescope run measure.py [-- CASE...] > model.csv
"""

import sys
from collections.abc import Callable
from functools import partial

import others
import torch
import triton
import tutorials
from torch.nn import functional

Configuration = dict[str, int]
# What to try, how to launch it, its output, and what that should be.
Case = tuple[list[Configuration], Callable[[Configuration], object], torch.Tensor, torch.Tensor]


def named(names: str, *choices: tuple[int, ...]) -> list[Configuration]:
    return [dict(zip(names.split(), values)) for values in choices]


def normal(*shape: int, dtype: torch.dtype = torch.float32) -> torch.Tensor:
    return torch.randn(shape, device="cuda").to(dtype)


def add(n: int) -> Case:
    x, y, out = normal(n), normal(n), torch.empty(n, device="cuda")

    def launch(c: Configuration) -> None:
        tutorials.add[(triton.cdiv(n, c["BLOCK"]),)](x, y, out, n, **c)

    return named("BLOCK num_warps", (128, 4), (1024, 4), (8192, 8)), launch, out, x + y


def softmax(rows: int, columns: int) -> Case:
    x = normal(rows, columns)
    out = torch.empty_like(x)
    choices = named("BLOCK num_warps", *((triton.next_power_of_2(columns), warps) for warps in (1, 4, 16)))
    return choices, lambda c: tutorials.softmax[(rows,)](x, out, columns, **c), out, x.softmax(1)


def layer_norm(rows: int, columns: int) -> Case:
    x, weight, bias = (normal(*shape, dtype=torch.half) for shape in ((rows, columns), (columns,), (columns,)))
    out = torch.empty_like(x)
    choices = named("BLOCK num_warps", (256, 2), (1024, 4), (4096, 8))
    expected = functional.layer_norm(x.float(), (columns,), weight.float(), bias.float())
    return choices, lambda c: tutorials.layer_norm[(rows,)](x, weight, bias, out, columns, **c), out, expected


def matmul(m: int, n: int, k: int, *shapes: tuple[int, ...]) -> Case:
    a, b, out = normal(m, k, dtype=torch.half), normal(k, n, dtype=torch.half), normal(m, n, dtype=torch.half)

    def launch(c: Configuration) -> None:
        tutorials.matmul[(m // c["BM"], n // c["BN"])](a, b, out, m, n, k, **c)

    return named("BM BN BK num_warps num_stages", *shapes), launch, out, a.float() @ b.float()


def attention(is_causal: bool, heads: int, length: int, dim: int, *shapes: tuple[int, ...]) -> Case:
    q, k, v = normal(3, heads, length, dim, dtype=torch.half)
    out = torch.empty_like(q)

    def launch(c: Configuration) -> None:
        kernel = tutorials.attention if is_causal else others.full_attention
        kernel[(length // c["BM"], heads)](q, k, v, out, length, dim**-0.5, DIM=dim, **c)

    expected = functional.scaled_dot_product_attention(q.float(), k.float(), v.float(), is_causal=is_causal)
    return named("BM BN num_warps num_stages", *shapes), launch, out, expected


def swiglu(n: int) -> Case:
    gate, up, out = (normal(n, dtype=torch.bfloat16) for _ in range(3))
    choices = named("BLOCK num_warps", (256, 4), (2048, 4))
    expected = functional.silu(gate.float()) * up
    return choices, lambda c: others.swiglu[(n // c["BLOCK"],)](gate, up, out, **c), out, expected


def cross_entropy(rows: int, classes: int) -> Case:
    logits, labels, out = normal(rows, classes), torch.randint(classes, (rows,), device="cuda"), normal(rows)
    choices = named("BLOCK num_warps", (512, 4), (4096, 8))
    expected = functional.cross_entropy(logits, labels, reduction="none")
    return choices, lambda c: others.cross_entropy[(rows,)](logits, labels, out, classes, **c), out, expected


def transpose(n: int) -> Case:
    x, out = normal(n, n), normal(n, n)
    choices = named("TILE num_warps", (16, 4), (64, 4))
    return choices, lambda c: others.transpose[(n // c["TILE"],) * 2](x, out, n, **c), out, x.T


def column_sums(rows: int, columns: int) -> Case:
    x, out = normal(rows, columns) / 32, normal(columns)
    choices = named("BM BN num_warps", (32, 128, 4), (128, 16, 4))
    return choices, lambda c: others.column_sums[(columns // c["BN"],)](x, out, rows, columns, **c), out, x.sum(0)


def linear(dtype: torch.dtype, m: int, n: int, k: int, *shapes: tuple[int, ...]) -> Case:
    # Values that TF32 holds exactly.
    x, weight, bias, out = (
        (normal(*shape, dtype=torch.bfloat16) / 8).to(dtype) for shape in ((m, k), (n, k), (n,), (m, n))
    )

    def launch(c: Configuration) -> None:
        others.linear[(m // c["BM"] * (n // c["BN"]),)](x, weight, bias, out, m, n, k, **c)

    expected = functional.leaky_relu(functional.linear(x.float(), weight.float(), bias.float()))
    return named("BM BN BK num_warps num_stages", *shapes), launch, out, expected


TILES = [(128, 256, 64, 8, 3), (128, 128, 32, 4, 4), (64, 128, 64, 4, 4), (32, 64, 32, 2, 5)]
MORE_TILES = [(64, 256, 32, 4, 4), (128, 64, 32, 4, 4), (128, 32, 32, 4, 4), (64, 64, 64, 4, 2), (128, 128, 64, 8, 1)]
STUDIED: dict[str, Callable[[], Case]] = {
    "add": partial(add, 1 << 22),
    "softmax": partial(softmax, 4096, 781),
    "layer_norm": partial(layer_norm, 1151, 4096),
    "matmul": partial(matmul, 1024, 1024, 1024, *TILES),
    "attention": partial(attention, True, 16, 1024, 64, (64, 32, 4, 2), (64, 64, 4, 3), (128, 64, 8, 3)),
    "small_add": partial(add, 98432),
    "small_matmul": partial(matmul, 512, 512, 512, *TILES, *MORE_TILES),
    "wide_matmul": partial(matmul, 2048, 2048, 512, *TILES, *MORE_TILES),
    "short_attention": partial(attention, True, 8, 512, 128, (64, 64, 4, 2), (128, 32, 4, 3), (128, 128, 8, 2)),
}
UNSEEN: dict[str, Callable[[], Case]] = {
    "long_softmax": partial(softmax, 1823, 2048),
    "short_layer_norm": partial(layer_norm, 4096, 768),
    "deep_matmul": partial(matmul, 768, 1280, 2048, *TILES, *MORE_TILES[:2]),
    "long_attention": partial(attention, True, 6, 2048, 64, (64, 64, 4, 2), (128, 64, 4, 4), (128, 128, 8, 3)),
    "swiglu": partial(swiglu, 3 << 20),
    "cross_entropy": partial(cross_entropy, 256, 16000),
    "transpose": partial(transpose, 1536),
    "column_sums": partial(column_sums, 1024, 2048),
    "linear": partial(linear, torch.bfloat16, 1536, 1536, 768, *TILES[:3], (64, 64, 32, 4, 3)),
    "tf32_linear": partial(linear, torch.float32, 1024, 768, 512, (128, 128, 32, 8, 3), (64, 64, 32, 4, 4)),
    "full_attention": partial(attention, False, 24, 512, 64, (64, 32, 4, 3), (64, 128, 4, 2), (128, 64, 8, 3)),
}


def main() -> None:
    cases = STUDIED | UNSEEN
    torch.manual_seed(0)
    print(f"# Triton {triton.__version__}\ncase,is_studied,configuration,ns")
    for name in sys.argv[1:] or cases:
        configurations, launch, out, expected = cases[name]()
        for configuration in configurations:
            out.fill_(float("nan"))
            ms = triton.testing.do_bench(partial(launch, configuration), return_mode="median")
            tolerance = 1e-4 if out.dtype == torch.float32 else 1e-2
            torch.testing.assert_close(out.float(), expected, atol=tolerance, rtol=tolerance)
            words = " ".join(f"{key}={value}" for key, value in configuration.items())
            print(f"{name},{name in STUDIED:d},{words},{ms * 1e6:.0f}", flush=True)


if __name__ == "__main__":
    main()
