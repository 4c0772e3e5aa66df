"""Triton without PyTorch: a strided load and its quiet twin, an overrun, a reduction, a product and an autotuner."""

import ctypes

import numpy as np
import triton
import triton.language as tl
from triton import profiler

cuda = ctypes.CDLL("libcuda.so.1")


class Tensor:
    def __init__(self, host):
        self.host, self.address, self.dtype = host, ctypes.c_uint64(), getattr(tl, host.dtype.name)
        assert cuda.cuMemAlloc_v2(ctypes.byref(self.address), ctypes.c_size_t(host.nbytes)) == 0
        cuda.cuMemcpyHtoD_v2(self.address, ctypes.c_void_p(host.ctypes.data), ctypes.c_size_t(host.nbytes))

    def data_ptr(self):
        return self.address.value

    def get(self):
        out = np.empty_like(self.host)
        cuda.cuMemcpyDtoH_v2(ctypes.c_void_p(out.ctypes.data), self.address, ctypes.c_size_t(out.nbytes))
        return out


@triton.jit
def gather(x_ptr, STRIDE: tl.constexpr, out_ptr, BLOCK: tl.constexpr):
    offsets = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    x = tl.load(x_ptr + offsets * STRIDE)  # expect: uncoalesced-access x_ptr
    tl.store(out_ptr + offsets, x)


@triton.autotune([triton.Config({"BLOCK": block}, num_warps=1) for block in (32, 512)], key=[])
@triton.jit
def twice(data_ptr, out_ptr, BLOCK: tl.constexpr):
    offsets = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(out_ptr + offsets, 2 * tl.load(data_ptr + offsets))


@triton.jit
def row_sums(a_ptr, b_ptr, out_ptr, N: tl.constexpr):
    square = tl.arange(0, N)[:, None] * N + tl.arange(0, N)[None, :]
    product = tl.dot(tl.load(a_ptr + square), tl.load(b_ptr + square))
    tl.store(out_ptr + tl.arange(0, N), tl.sum(product, axis=0))


@triton.jit
def overrun(short_ptr, BLOCK: tl.constexpr):
    tl.store(short_ptr + tl.arange(0, BLOCK), 1.0)  # expect: out-of-bounds short_ptr


@triton.autotune([triton.Config({"BLOCK": block}, num_warps=1) for block in (128, 8192)], key=[])
@triton.jit
def clamp(data_ptr, BLOCK: tl.constexpr):
    offsets = tl.arange(0, BLOCK)
    values = tl.load(data_ptr + offsets)  # expect: out-of-bounds data_ptr
    tl.store(data_ptr + offsets, tl.clamp(values, -2.0, 2.0), mask=offsets < 128)


profiler.start()
triton.runtime.driver.active.set_current_device(0)
random = np.random.default_rng(0)
n = 1 << 19
x, out = Tensor(random.random(8 * n, dtype=np.float32)), Tensor(np.zeros(n, np.float32))
for stride in (8, 1):
    gather[(n // 1024,)](x, stride, out, BLOCK=1024)
    assert (out.get() == x.host[::stride][:n]).all()
twice[lambda meta: (n // meta["BLOCK"],)](x, out)
assert (out.get() == 2 * x.host[:n]).all() and twice.best_config.kwargs == {"BLOCK": 512}
a, b = random.integers(-3, 4, (2, 32, 32)).astype(np.float16)
row_sums[(1,)](Tensor(a), Tensor(b), out, N=32)
assert (out.get()[:32] == (a.astype(int) @ b.astype(int)).sum(0)).all()
overrun[(1,)](Tensor(np.zeros(1000, np.float32)), BLOCK=1024)
few = Tensor(np.arange(-64, 64, dtype=np.float32))
clamp[(1,)](few)
assert (few.get() == few.host.clip(-2, 2)).all()
profiler.finalize()
print("ok")
