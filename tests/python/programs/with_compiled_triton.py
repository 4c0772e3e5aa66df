"""A Triton kernel of the script's own, which torch.compile copies into the code that it writes."""

import torch
import triton
import triton.language as tl


@triton.jit
def fetch(source, offsets):
    return tl.load(source + offsets)  # expect: out-of-bounds source


@triton.jit
def double(source, target, n, BLOCK: tl.constexpr):
    offsets = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(target + offsets, 2 * fetch(source, offsets), offsets < n)


@torch.compile
def step(x):
    out = torch.empty_like(x)
    double[(4,)](x, out, x.numel(), BLOCK=256)
    return out + 1


assert step(torch.ones(1000, device="cuda")).sum() == 3000
print("ok")
