"""Five Triton kernels of the kinds that its tutorials teach."""

# A kernel's types are Triton's own.
# mypy: allow-untyped-defs, allow-incomplete-defs, allow-untyped-decorators

import triton
import triton.language as tl


@triton.jit
def add(x_ptr, y_ptr, out_ptr, n, BLOCK: tl.constexpr):
    offsets = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    inside = offsets < n
    x = tl.load(x_ptr + offsets, mask=inside)
    y = tl.load(y_ptr + offsets, mask=inside)
    tl.store(out_ptr + offsets, x + y, mask=inside)


@triton.jit
def softmax(in_ptr, out_ptr, columns, BLOCK: tl.constexpr):
    offsets = tl.arange(0, BLOCK)
    inside = offsets < columns
    row = tl.program_id(0) * columns
    x = tl.load(in_ptr + row + offsets, mask=inside, other=-float("inf"))
    weights = tl.exp(x - tl.max(x, axis=0))
    tl.store(out_ptr + row + offsets, weights / tl.sum(weights, axis=0), mask=inside)


@triton.jit
def layer_norm(in_ptr, weight_ptr, bias_ptr, out_ptr, columns, BLOCK: tl.constexpr):
    in_ptr += tl.program_id(0) * columns
    out_ptr += tl.program_id(0) * columns
    sums = tl.zeros([BLOCK], dtype=tl.float32)
    for start in range(0, columns, BLOCK):
        offsets = start + tl.arange(0, BLOCK)
        sums += tl.load(in_ptr + offsets, mask=offsets < columns, other=0.0).to(tl.float32)
    mean = tl.sum(sums, axis=0) / columns
    squares = tl.zeros([BLOCK], dtype=tl.float32)
    for start in range(0, columns, BLOCK):
        offsets = start + tl.arange(0, BLOCK)
        x = tl.load(in_ptr + offsets, mask=offsets < columns, other=0.0).to(tl.float32)
        centred = tl.where(offsets < columns, x - mean, 0.0)
        squares += centred * centred
    scale = 1 / tl.sqrt(tl.sum(squares, axis=0) / columns + 1e-5)
    for start in range(0, columns, BLOCK):
        offsets = start + tl.arange(0, BLOCK)
        inside = offsets < columns
        x = tl.load(in_ptr + offsets, mask=inside, other=0.0).to(tl.float32)
        weight = tl.load(weight_ptr + offsets, mask=inside)
        bias = tl.load(bias_ptr + offsets, mask=inside)
        tl.store(out_ptr + offsets, (x - mean) * scale * weight + bias, mask=inside)


@triton.jit
def matmul(a_ptr, b_ptr, c_ptr, M, N, K, BM: tl.constexpr, BN: tl.constexpr, BK: tl.constexpr):
    rows = tl.program_id(0) * BM + tl.arange(0, BM)
    columns = tl.program_id(1) * BN + tl.arange(0, BN)
    depth = tl.arange(0, BK)
    a_ptrs = a_ptr + (rows % M)[:, None] * K + depth[None, :]
    b_ptrs = b_ptr + depth[:, None] * N + (columns % N)[None, :]
    total = tl.zeros((BM, BN), dtype=tl.float32)
    for step in range(tl.cdiv(K, BK)):
        a = tl.load(a_ptrs, mask=depth[None, :] < K - step * BK, other=0.0)
        b = tl.load(b_ptrs, mask=depth[:, None] < K - step * BK, other=0.0)
        total = tl.dot(a, b, total)
        a_ptrs += BK
        b_ptrs += BK * N
    inside = (rows[:, None] < M) & (columns[None, :] < N)
    tl.store(c_ptr + rows[:, None] * N + columns[None, :], total.to(tl.float16), mask=inside)


@triton.jit
def attention(q_ptr, k_ptr, v_ptr, out_ptr, length, scale, DIM: tl.constexpr, BM: tl.constexpr, BN: tl.constexpr):
    head = tl.program_id(1) * length * DIM
    queries = tl.program_id(0) * BM + tl.arange(0, BM)
    features = tl.arange(0, DIM)
    q = tl.load(q_ptr + head + queries[:, None] * DIM + features[None, :])
    peak = tl.full([BM], -float("inf"), tl.float32)
    mass = tl.zeros([BM], tl.float32)
    total = tl.zeros([BM, DIM], tl.float32)
    for start in range(0, (tl.program_id(0) + 1) * BM, BN):
        keys = start + tl.arange(0, BN)
        k = tl.load(k_ptr + head + keys[None, :] * DIM + features[:, None])
        scores = tl.where(queries[:, None] >= keys[None, :], tl.dot(q, k) * (scale * 1.44269504), -1.0e6)
        new_peak = tl.maximum(peak, tl.max(scores, 1))
        weights = tl.math.exp2(scores - new_peak[:, None])
        decay = tl.math.exp2(peak - new_peak)
        mass = mass * decay + tl.sum(weights, 1)
        v = tl.load(v_ptr + head + keys[:, None] * DIM + features[None, :])
        total = tl.dot(weights.to(tl.float16), v, total * decay[:, None])
        peak = new_peak
    tl.store(out_ptr + head + queries[:, None] * DIM + features[None, :], (total / mass[:, None]).to(tl.float16))
