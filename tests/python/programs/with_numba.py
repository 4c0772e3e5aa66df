"""Numba: a strided store, a race, a grid's barrier, halves, its own kernels, and a kernel that asks for its cache."""

import numpy as np
from numba import cuda, float32, vectorize


@cuda.jit(device=True)
def put(matrix, row, column, value):
    matrix[row, column] = value  # expect: uncoalesced-access target


@cuda.jit(cache=True)
def transpose(source, target):
    x, y = cuda.grid(2)
    put(target, x, y, source[y, x])


@cuda.jit
def reverse(scale, data):
    tile = cuda.shared.array(256, float32)
    tile[cuda.threadIdx.x] = data[cuda.threadIdx.x]
    data[cuda.threadIdx.x] = scale * tile[255 - cuda.threadIdx.x]  # expect: data-race tile


@cuda.jit
def mirror_rows(rows):
    column, grid = cuda.grid(1), cuda.cg.this_grid()
    for row in range(1, rows.shape[0]):
        rows[row, column] = rows[row - 1, rows.shape[1] - 1 - column] + 1
        grid.sync()


@cuda.jit
def roots(halves):
    halves[cuda.grid(1)] = cuda.fp16.hsqrt(halves[cuda.grid(1)]) + halves[cuda.grid(1)]


@vectorize(["float32(float32)"], target="cuda")
def twice(value):
    return value + value


@cuda.reduce
def total(a, b):
    return a + b


n = 1024
host = np.random.default_rng(0).random((n, n), dtype=np.float32)
out = cuda.device_array_like(host)
transpose[(n // 32, n // 8), (32, 8)](cuda.to_device(host), out)
assert (out.copy_to_host() == host.T).all()
reverse[1, 256](float32(2), cuda.to_device(host[0]))
rows = cuda.to_device(np.zeros((8, n), np.int32))
mirror_rows[n // 128, 128](rows)
assert (rows.copy_to_host() == np.arange(8)[:, None]).all()
halves = cuda.to_device(np.full(n, 4, np.float16))
roots[n // 256, 256](halves)
assert (halves.copy_to_host() == 6).all()
ones = twice(cuda.to_device(np.full(n * n, 0.5, np.float32)))
assert total(ones[::16]) == n * n // 16  # expect: uncoalesced-access arr
print("ok")
