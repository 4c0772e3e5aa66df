"""CuPy: kernels in strings, kernels that it writes, neighbours in its pool, and the libraries that it calls."""

import cupy as cp
import numpy as np
from cupyx import jit

SOURCE = r"""
extern "C" __global__ void transpose(const float* in, float* out, int n) {
    int x = blockIdx.x * 32 + threadIdx.x, y = blockIdx.y * 8 + threadIdx.y;
    out[x * n + y] = in[y * n + x];  // expect: uncoalesced-access out
}
extern "C" __global__ void clear(float* first) {
    first[threadIdx.x] = 0;  // expect: out-of-bounds first
}"""
module = cp.RawModule(code=SOURCE)
n = 1024
host = np.random.default_rng(0).random((n, n), dtype=np.float32)
a, out = cp.asarray(host), cp.empty((n, n), cp.float32)
module.get_function("transpose")((n // 32, n // 8), (32, 8), (a, out, np.int32(n)))
assert (out.get() == host.T).all()

first, second = cp.empty(128, cp.float32), cp.empty(128, cp.float32)
module.get_function("clear")((1,), (160,), (first,))

plain = a + out
strided = a + out.T  # expect: uncoalesced-access input 2
assert (plain.get() == host + host.T).all() and (strided.get() == 2 * host).all()

small = cp.asarray(host[:64, :64])
assert np.allclose((small @ small).get(), host[:64, :64] @ host[:64, :64])
assert np.allclose(float(small.sum()), host[:64, :64].sum())
assert np.allclose(cp.fft.rfft(small).get(), np.fft.rfft(host[:64, :64]), atol=1e-4)
assert (cp.sort(small).get() == np.sort(host[:64, :64])).all()
drawn, again = (cp.random.default_rng(1).random(4096, dtype=cp.float32).get() for _ in range(2))
assert (drawn == again).all() and drawn.dtype == np.float32 and abs(drawn.mean() - 0.5) < 0.05
wide = host[:64, :64].astype(float)
assert np.allclose(cp.linalg.solve(cp.asarray(wide), cp.asarray(wide[0])).get(), np.linalg.solve(wide, wide[0]))
assert np.allclose(cp.linalg.norm(small, 2).get(), np.linalg.norm(wide, 2))
assert np.allclose(cp.cumsum(small).get(), wide.cumsum(), rtol=1e-4)

cp.cuda.Device().synchronize()
with cp.cuda.Stream(non_blocking=True) as stream:
    stream.begin_capture()
    captured = small + small
    stream.end_capture().launch()
    assert (captured.get() == 2 * wide).all()


@jit.rawkernel()
def scatter(source, target):
    i = jit.grid(1)
    target[i * 32] = source[i]  # expect: uncoalesced-access target


scatter[n * n // 32 // 256, 256](a.ravel(), out.ravel())
assert (out.get().ravel()[::32] == host.ravel()[: n * n // 32]).all()
print("ok")
