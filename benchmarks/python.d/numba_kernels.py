"""Prints the processor seconds of each of three Numba kernels for a million threads, from a launch of N x N threads."""

# A kernel's types are Numba's own.
# mypy: allow-untyped-defs, allow-incomplete-defs, allow-untyped-decorators

import sys
import time

import numpy as np
from numba import cuda, float32

N = int(sys.argv[1])
DEPTH = 64


@cuda.jit
def add(a, b, out):
    x, y = cuda.grid(2)
    out[y, x] = a[y, x] + b[y, x]


@cuda.jit
def transpose(a, _, out):
    tile = cuda.shared.array((16, 17), float32)
    x, y = cuda.threadIdx.x, cuda.threadIdx.y
    tile[y, x] = a[cuda.blockIdx.y * 16 + y, cuda.blockIdx.x * 16 + x]
    cuda.syncthreads()
    out[cuda.blockIdx.x * 16 + y, cuda.blockIdx.y * 16 + x] = tile[x, y]


@cuda.jit
def product(a, b, out):
    x, y = cuda.grid(2)
    total = float32(0)
    for k in range(DEPTH):
        total += a[y, k] * b[k, x]
    out[y, x] = total


a, b = np.random.default_rng(0).random((2, N, N), dtype=np.float32)
for kernel, expected in ((add, a + b), (transpose, a.T), (product, a[:, :DEPTH] @ b[:DEPTH])):
    arrays = [cuda.to_device(array) for array in (a, b, np.zeros_like(a))]
    kernel[(1, 1), (16, 16)](*arrays)
    start = time.process_time()
    kernel[(N // 16, N // 16), (16, 16)](*arrays)
    cuda.synchronize()
    print(kernel.py_func.__name__, (time.process_time() - start) * 1e6 / N**2)
    assert np.allclose(arrays[2].copy_to_host(), expected, rtol=1e-4)
