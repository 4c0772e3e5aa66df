"""Times stridescope_kernels.matmul beside a library's own product, on the same arrays, and compares the results."""

import argparse
import importlib
import math
import time
from collections.abc import Callable
from typing import Any

import numpy as np

SMALL = [
    "2x2x2",
    "3x3x3",
    "4x4x4",
    "8x8x8",
    "16x16x16",
    "64x64x64",
    "1x1000x1",
    "1x1000x1000",
    "1000x1000x1",
    "1000x1x1000",
    "10000*4x4x4",
]
LARGE = ["500x500x500", "512x512x512", "512x512x512T", "1000x1000x1000", "1024x1024x1024"]
ON_CUDA = [
    "64x64x64",
    "1024x1024x1024",
    "2048x2048x2048",
    "4096x4096x4096",
    "4096x4096x4096T",
    "2048x8x2048",
    "100000*4x4x4",
    "256*128x128x128",
]
VALUES = {
    "int32": ("int32", 32),
    "int64": ("int64", 64),
    "int64:32": ("int64", 32),
    "int64:8": ("int64", 8),
    "int16": ("int16", 16),
    "int8": ("int8", 8),
}


def seconds(work: Callable[[], object], wait: Callable[[], object], budget: float) -> float:
    """The best time of a call, over batches of about 2 ms."""
    best, end = math.inf, time.perf_counter() + budget
    while best == math.inf or time.perf_counter() < end:
        calls = 1 + int(2e-3 / best)
        start = time.perf_counter()
        for _ in range(calls):
            work()
        wait()
        best = min(best, (time.perf_counter() - start) / calls)
    return best


def compare(name: str, values: str, shape: str, budget: float) -> None:
    library, kernels = importlib.import_module(name), importlib.import_module("stridescope_kernels")
    *batch, m, k, n = map(int, shape.rstrip("T").replace("*", "x").split("x"))
    dtype, bits = VALUES[values]
    transposed = shape.endswith("T")

    def random(*sizes: int) -> Any:
        integers = np.random.default_rng(sizes).integers(-(2 ** (bits - 1)), 2 ** (bits - 1), sizes)
        return library.asarray(integers.astype(dtype))

    a, b = random(*batch, m, k), random(*batch, n, k).swapaxes(-1, -2) if transposed else random(*batch, k, n)
    wait = library.cuda.runtime.deviceSynchronize if name == "cupy" else lambda: None
    ours, theirs = kernels.matmul, library.matmul
    results = [ours(a, b)]
    peer_time = seconds(lambda: results.append(theirs(a, b)), wait, 0)
    # The libraries sum narrow types in their own width, so only that many bits can agree.
    if not (library.asarray(results[0], dtype=a.dtype) == results[1]).all():
        raise SystemExit(f"the results differ for {values} at {shape}")
    if peer_time < budget or name == "cupy":
        peer_time = min(peer_time, seconds(lambda: theirs(a, b), wait, budget))
    own_time = seconds(lambda: ours(a, b), wait, budget)
    print(f"{values:10}{shape:18}{own_time * 1e6:12.2f}{peer_time * 1e6:14.2f}{peer_time / own_time:9.2f}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("library", choices=["numpy", "torch", "cupy"])
    parser.add_argument("shapes", nargs="*", help="[BATCH*]MxKxN, with T at the end for a transposed b")
    parser.add_argument("--values", nargs="+", choices=VALUES, default=list(VALUES), help="TYPE[:BITS]")
    parser.add_argument("--seconds", type=float, default=0.2, help="for each timing")
    arguments = parser.parse_args()
    print(f"{arguments.library} {importlib.import_module(arguments.library).__version__}")
    print(f"{'values':10}{'shape':18}{'ours (us)':>12}{'peer (us)':>14}{'ratio':>9}")
    for values in arguments.values:
        for shape in arguments.shapes or (ON_CUDA if arguments.library == "cupy" else SMALL + LARGE):
            compare(arguments.library, values, shape, arguments.seconds)


if __name__ == "__main__":
    main()
