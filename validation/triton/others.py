"""Triton kernels of other kinds, whose times had no part in making the model."""

# A kernel's types are Triton's own.
# mypy: allow-untyped-defs, allow-incomplete-defs, allow-untyped-decorators

import triton
import triton.language as tl


@triton.jit
def swiglu(gate_ptr, up_ptr, out_ptr, BLOCK: tl.constexpr):
    offsets = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    gate = tl.load(gate_ptr + offsets).to(tl.float32)
    tl.store(out_ptr + offsets, gate * tl.sigmoid(gate) * tl.load(up_ptr + offsets))


@triton.jit
def cross_entropy(logits_ptr, labels_ptr, out_ptr, classes, BLOCK: tl.constexpr):
    row = tl.program_id(0)
    logits_ptr += row * classes
    peak = -float("inf")
    mass = 0.0
    for start in range(0, classes, BLOCK):
        offsets = start + tl.arange(0, BLOCK)
        x = tl.load(logits_ptr + offsets, mask=offsets < classes, other=-float("inf"))
        new_peak = tl.maximum(peak, tl.max(x))
        mass = mass * tl.exp(peak - new_peak) + tl.sum(tl.exp(x - new_peak))
        peak = new_peak
    tl.store(out_ptr + row, peak + tl.log(mass) - tl.load(logits_ptr + tl.load(labels_ptr + row)))


@triton.jit
def transpose(in_ptr, out_ptr, n, TILE: tl.constexpr):
    rows = tl.program_id(0) * TILE + tl.arange(0, TILE)
    columns = tl.program_id(1) * TILE + tl.arange(0, TILE)
    tile = tl.load(in_ptr + rows[:, None] * n + columns[None, :])
    tl.store(out_ptr + columns[:, None] * n + rows[None, :], tl.trans(tile))


@triton.jit
def column_sums(in_ptr, out_ptr, rows, columns, BM: tl.constexpr, BN: tl.constexpr):
    across = tl.program_id(0) * BN + tl.arange(0, BN)
    sums = tl.zeros((BM, BN), tl.float32)
    for start in range(0, rows, BM):
        sums += tl.load(in_ptr + (start + tl.arange(0, BM))[:, None] * columns + across[None, :])
    tl.store(out_ptr + across, tl.sum(sums, 0))


@triton.jit
def linear(x_ptr, weight_ptr, bias_ptr, out_ptr, M, N, K, BM: tl.constexpr, BN: tl.constexpr, BK: tl.constexpr):
    """A layer with its bias and activation. Tiles are taken in bands of four rows."""
    band, place = tl.program_id(0) // (4 * (N // BN)), tl.program_id(0) % (4 * (N // BN))
    rows = (band * 4 + place % 4) * BM + tl.arange(0, BM)
    columns = place // 4 * BN + tl.arange(0, BN)
    total = tl.zeros((BM, BN), tl.float32)
    for start in range(0, K, BK):
        depth = start + tl.arange(0, BK)
        x = tl.load(x_ptr + rows[:, None] * K + depth[None, :])
        total = tl.dot(x, tl.load(weight_ptr + columns[None, :] * K + depth[:, None]), total)
    total += tl.load(bias_ptr + columns)[None, :]
    tl.store(out_ptr + rows[:, None] * N + columns[None, :], tl.where(total > 0, total, 0.01 * total))


@triton.jit
def full_attention(q_ptr, k_ptr, v_ptr, out_ptr, length, scale, DIM: tl.constexpr, BM: tl.constexpr, BN: tl.constexpr):
    features = tl.program_id(1) * length * DIM + tl.arange(0, DIM)[None, :]
    queries = (tl.program_id(0) * BM + tl.arange(0, BM))[:, None] * DIM + features
    q = tl.load(q_ptr + queries)
    peak = tl.full([BM], -float("inf"), tl.float32)
    mass = tl.zeros([BM], tl.float32)
    total = tl.zeros([BM, DIM], tl.float32)
    for start in range(0, length, BN):
        keys = (start + tl.arange(0, BN))[:, None] * DIM + features
        scores = tl.dot(q, tl.trans(tl.load(k_ptr + keys))) * scale
        new_peak = tl.maximum(peak, tl.max(scores, 1))
        weights = tl.exp(scores - new_peak[:, None])
        decay = tl.exp(peak - new_peak)
        mass = mass * decay + tl.sum(weights, 1)
        total = tl.dot(weights.to(q.dtype), tl.load(v_ptr + keys), total * decay[:, None])
        peak = new_peak
    tl.store(out_ptr + queries, total / mass[:, None])
