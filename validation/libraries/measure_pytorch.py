"""Prints the device's time for each of some common PyTorch operators.

With `model` it makes fewer calls, and times each graph once.
"""

import statistics
import sys
from collections.abc import Callable, Iterator
from functools import partial

import torch
from torch.nn import functional

CALLS, TIMINGS = (5, 1) if sys.argv[1:] == ["model"] else (20, 20)
Case = tuple[str, Callable[[], object]]


def tensor(*shape: int, dtype: torch.dtype = torch.float32) -> torch.Tensor:
    return torch.rand(shape, device="cuda").to(dtype)


def rows_and_elements() -> Iterator[Case]:
    for rows, columns in ((512, 768), (2048, 1024), (4096, 4096)):
        x, y, weight = tensor(rows, columns), tensor(rows, columns), tensor(columns)
        size = f"{rows}x{columns}"
        yield f"add {size}", partial(torch.add, x, y)
        yield f"gelu {size}", partial(functional.gelu, x)
        yield f"cast {size}", x.half
        yield f"cat {size}", partial(torch.cat, (x, y), 1)
        yield f"transpose {size}", x.T.contiguous
        yield f"sum {size}", x.sum
        yield f"row_sum {size}", partial(x.sum, 1)
        yield f"softmax {size}", partial(x.softmax, 1)
        yield f"layer_norm {size}", partial(functional.layer_norm, x, (columns,), weight, weight)
        yield f"embedding {size}", partial(functional.embedding, torch.randint(rows, (rows // 2,), device="cuda"), x)


def products() -> Iterator[Case]:
    for size in (512, 2048):
        for name, dtype in (("float", torch.float32), ("half", torch.float16)):
            yield f"matmul {name} {size}", partial(torch.mm, *(tensor(size, size, dtype=dtype) for _ in range(2)))
    for channels, side in ((64, 56), (256, 14)):
        for name, dtype in (("float", torch.float32), ("half", torch.float16)):
            operands = tensor(16, channels, side, side, dtype=dtype), tensor(channels, channels, 3, 3, dtype=dtype)
            yield f"convolution {name} {channels}x{side}x{side}", partial(functional.conv2d, *operands, padding=1)
    for shape in ((1, 8, 512, 64), (4, 16, 512, 64), (2, 16, 1024, 64), (2, 16, 1024, 128), (1, 16, 2048, 128)):
        heads = [tensor(*shape, dtype=torch.float16) for _ in range(3)]
        for name in ("full", "causal"):
            attend = partial(functional.scaled_dot_product_attention, *heads, is_causal=name == "causal")
            yield f"attention {name} {'x'.join(map(str, shape))}", attend


def graph_ns(call: Callable[[], object], calls: int) -> float:
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        for _ in range(calls):
            call()
    graph.replay()  # The first launch uploads it.
    times = []
    for _ in range(TIMINGS):
        start, end = torch.cuda.Event(enable_timing=True), torch.cuda.Event(enable_timing=True)
        start.record()
        graph.replay()
        end.record()
        end.synchronize()
        times.append(start.elapsed_time(end) * 1e6)
    return float(statistics.median(times))


print("call,ns")
for cases in (rows_and_elements(), products()):
    for name, call in cases:
        call()  # Libraries set themselves up, which a graph cannot hold.
        # The difference leaves out the start of a graph.
        print(f"{name},{(graph_ns(call, 2 * CALLS) - graph_ns(call, CALLS)) / CALLS:.0f}", flush=True)
