"""PyTorch's operators where the device's differ from the CPU's, and in CUDA graphs."""

import copy

import torch
from torch import nn
from torch.nn import functional

torch.manual_seed(0)
a = torch.rand(64, 64)
x = a.cuda()
square = torch.rand(2048, 2048, device="cuda")
square.T.contiguous()  # expect: uncoalesced-access

counts = torch.arange(10)
assert torch.equal((counts.cuda() % 5).cpu(), counts % 5)
assert torch.equal(counts.cuda().histc(5, 0, 10).cpu(), torch.full((5,), 2))
assert torch.equal(torch.ldexp(x[0, :10], counts.cuda()).cpu(), a[0, :10] * 2**counts)
assert torch.equal(x[counts].cpu(), a[:10]) and torch.equal((x + torch.tensor(2.0)).cpu(), a + 2)
wide = torch.mm(x.half(), x.half(), out_dtype=torch.float32)
assert torch.allclose(wide.cpu(), a.half().float() @ a.half().float())
try:
    x + a
    print("tensors of two devices were added")
except RuntimeError as error:
    assert "same device" in str(error)


def attention_gradient(heads):
    functional.scaled_dot_product_attention(*[heads.requires_grad_()] * 3, is_causal=True).square().sum().backward()
    return heads.grad.float().cpu()


heads = a.view(2, 4, 32, 16)
assert torch.allclose(attention_gradient(heads.half().cuda()), attention_gradient(heads.clone()), atol=0.02, rtol=0.02)


def trainer(network, inputs):
    optimizer = torch.optim.SGD(network.parameters(), lr=0.01)

    def step():
        optimizer.zero_grad()
        loss = network(inputs).square().mean()
        loss.backward()
        optimizer.step()
        return loss

    return step


network = nn.Sequential(nn.Linear(64, 16), nn.ReLU(), nn.Linear(16, 1))
on_device, on_host = trainer(copy.deepcopy(network).cuda(), x), trainer(network, a)
graph = torch.cuda.CUDAGraph()
with torch.cuda.graph(graph):
    captured = on_device()
for _ in range(3):
    x.mul_(2), a.mul_(2)
    graph.replay()
    assert torch.allclose(captured.cpu(), on_host(), rtol=1e-4)

start, end = torch.cuda.Event(enable_timing=True), torch.cuda.Event(enable_timing=True)
start.record(), torch.cuda._sleep(2_000_000), end.record(), end.synchronize()
assert 1 < start.elapsed_time(end) < 1.3
print("ok")
