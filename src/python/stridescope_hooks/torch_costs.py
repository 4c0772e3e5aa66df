"""What the model must know to price one of PyTorch's operators."""

import math
from typing import Any

import torch

from . import model

MATRIX_PRODUCTS = {"mm", "addmm", "bmm", "baddbmm", "_addmm_activation", "_scaled_mm", "_scaled_mm_v2", "_int_mm"}
CONVOLUTIONS = {"convolution", "convolution_backward"}
ATTENTION = "_scaled_dot_product_flash_attention_for_cpu"
ROWS_OF_A_BLOCK = 128  # Of queries, in fused attention.
PRODUCTS = {*MATRIX_PRODUCTS, *CONVOLUTIONS, ATTENTION, f"{ATTENTION}_backward"}
# These touch their first tensor only where the indices say.
GATHERS = {"index", "index_select", "gather", "take"}
SCATTERS = {"_index_put_impl_", "index_add_", "index_copy_", "scatter_", "scatter_add_", "scatter_reduce_", "put_"}


def _format(operand: torch.Tensor, allows_tf32: bool) -> str:
    if operand.element_size() <= 2:
        return "fp16" if operand.element_size() == 2 else "fp8"
    return "fp64" if operand.dtype in (torch.float64, torch.complex128) else "tf32" if allows_tf32 else "fp32"


def _product(name: str, args: Any, given: list[torch.Tensor], output: torch.Tensor) -> model.Work:
    if name in MATRIX_PRODUCTS:
        left = given[1 if "add" in name else 0]
        allows_tf32 = torch.backends.cuda.matmul.fp32_precision == "tf32"
        return model.Work(_format(left, allows_tf32), 2 * output.numel() * left.shape[-1])
    is_gradient = name.endswith("_backward")
    if name in CONVOLUTIONS:
        # A product of the filters and the patches. Each gradient is another.
        source, weight = given[is_gradient], given[1 + is_gradient]
        is_transposed = args[6 + is_gradient]
        image = source if is_transposed else given[0] if is_gradient else output
        count = sum(args[-1][:2]) if is_gradient else 1
        return model.Work(_format(weight, True), 2 * count * image.numel() * math.prod(weight.shape[1:]))
    query, key = given[is_gradient], given[1 + is_gradient]
    is_causal = args[7:8] == (True,) if is_gradient else args[4:5] == (True,)
    rows = math.prod(query.shape[:-1])
    # A causal mask leaves half the scores, but the last wave of blocks lasts as long as a whole row.
    waves = rows / ROWS_OF_A_BLOCK / torch.cuda.get_device_properties(0).multi_processor_count
    scores = rows * key.shape[-2] * (min(1, 0.5 + 1 / waves) if is_causal else 1)
    return model.Work(_format(query, False), 2 * (5 if is_gradient else 2) * scores * query.shape[-1], scores)


def _strided_input(inputs: list[torch.Tensor], output: torch.Tensor) -> tuple[int, int, int, int]:
    """The input of an elementwise operator that lies farthest apart along the output's contiguous axis."""
    if output.is_contiguous() and all(tensor.is_contiguous() for tensor in inputs):
        return 0, 0, 0, 0
    axes = [axis - output.dim() for axis, size in enumerate(output.shape) if output.stride(axis) == 1 and size >= 32]
    found = [
        (tensor.stride(axis) * tensor.element_size(), tensor.element_size(), number)
        for axis in axes
        for number, tensor in enumerate(inputs, 1)
        if tensor.dim() >= -axis and tensor.shape[axis] > 1 and tensor.stride(axis) > 1
    ]
    stride, size, number = max(found, default=(0, 0, 0))
    return number, output.numel(), size, stride


def work_of(name: str, is_pointwise: bool, args: Any, read: list[torch.Tensor], output: torch.Tensor) -> model.Work:
    if is_pointwise:
        return model.Work(strided=_strided_input(read, output))
    if name in PRODUCTS:
        return _product(name, args, read, output)
    if name in GATHERS:
        return model.Work(bytes=2 * output.nbytes + sum(indices.nbytes for indices in read[1:]))
    if name in SCATTERS:
        return model.Work(bytes=2 * sum(tensor.nbytes for tensor in read[1:]))
    return model.Work()
