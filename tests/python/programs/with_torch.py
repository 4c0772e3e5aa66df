"""PyTorch: its operators, a small network's training, Triton on its tensors, torch.compile and an extension."""

import copy

import torch
import triton
import triton.language as tl
from torch import nn
from torch.utils.cpp_extension import load_inline

torch.backends.cudnn.enabled = True
torch.manual_seed(0)
a = torch.rand(2048, 2048)
x = a.cuda()
y = x + x.T  # expect: uncoalesced-access
assert torch.equal(y.cpu(), a + a.T)
x[::2, 1].mul_(2)
a[::2, 1].mul_(2)
assert torch.equal(x.cpu(), a) and torch.equal(x[x > 1.5].sort().values.cpu(), a[a > 1.5].sort().values)
assert torch.equal(torch.add(x[0], 1, out=torch.empty(0, device="cuda")).cpu(), a[0] + 1)
torch.manual_seed(1)
first, second = torch.randn(8, device="cuda"), torch.randn(8, device="cuda")
torch.manual_seed(1)
assert torch.equal(torch.randn(8, device="cuda"), first) and not torch.equal(first, second)


def train(network, images, labels):
    optimizer = torch.optim.Adam(network.parameters(), lr=0.01)
    for _ in range(3):
        optimizer.zero_grad()
        loss = nn.functional.cross_entropy(network(images), labels)
        loss.backward()
        optimizer.step()
    return loss.item()


network = nn.Sequential(
    *(nn.Conv2d(1, 4, 3, bias=False), nn.BatchNorm2d(4), nn.ReLU(), nn.MaxPool2d(2), nn.Flatten(2)),
    *(nn.TransformerEncoderLayer(16, 2, 32, dropout=0, batch_first=True), nn.Flatten(), nn.Linear(64, 3)),
)
images, labels = torch.rand(8, 1, 10, 10), torch.randint(3, (8,))
on_device = train(copy.deepcopy(network).cuda(), images.cuda(), labels.cuda())
assert abs(on_device - train(network, images, labels)) < 1e-3
for recurrent in (nn.LSTM(10, 4), nn.GRU(10, 4)):
    assert torch.allclose(
        copy.deepcopy(recurrent).cuda()(images[0].cuda())[0].cpu(), recurrent(images[0])[0], atol=1e-6
    )
heads = a[:64, :32].reshape(1, 2, 32, 32)
with nn.attention.sdpa_kernel(nn.attention.SDPBackend.FLASH_ATTENTION):
    attended = nn.functional.scaled_dot_product_attention(*[heads.half().cuda()] * 3)
assert torch.allclose(attended.cpu().float(), nn.functional.scaled_dot_product_attention(*[heads] * 3), atol=1e-2)


@triton.jit
def clear(first_ptr, BLOCK: tl.constexpr):
    tl.store(first_ptr + tl.arange(0, BLOCK), 0.0)  # expect: out-of-bounds first_ptr


first, second = torch.ones(128, device="cuda"), torch.ones(128, device="cuda")
clear[(1,)](first, BLOCK=256)


def norm(x):
    return nn.functional.gelu(x * torch.rsqrt(x.pow(2).mean(-1, keepdim=True) + 1e-6))


assert torch.allclose(torch.compile(norm, mode="reduce-overhead")(x[:64]).cpu(), norm(a[:64]), atol=1e-4)

SOURCE = r"""
#include <ATen/core/Tensor.h>
__global__ void row_sums_kernel(const float* in, float* out, int columns) {
    int row = blockIdx.x * blockDim.x + threadIdx.x;
    float total = 0;
    for (int j = 0; j < columns; j++) total += in[row * columns + j];  // expect: uncoalesced-access in
    out[row] = total;
}
void row_sums(const at::Tensor& in, const at::Tensor& out) {
    row_sums_kernel<<<in.size(0) / 256, 256>>>(in.data_ptr<float>(), out.data_ptr<float>(), in.size(1));
}"""
BINDING = r"""
#include <ATen/core/Tensor.h>
#include <torch/library.h>
void row_sums(const at::Tensor& in, const at::Tensor& out);
TORCH_LIBRARY(mine, m) { m.def("row_sums", row_sums); }"""
load_inline("mine", BINDING, SOURCE, is_python_module=False, no_implicit_headers=True)
sums = torch.empty(65536, device="cuda")
torch.ops.mine.row_sums(x.view(-1, 64), sums)
assert torch.allclose(sums.cpu(), a.view(-1, 64).sum(1), rtol=1e-4)
print("ok")
