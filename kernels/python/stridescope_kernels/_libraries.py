"""What DLPack leaves to each library: new arrays, and the stream that the caller's work is on."""

import functools
import sys
from typing import Any


class Torch:
    name = "a PyTorch tensor"

    def __init__(self, torch: Any) -> None:
        self.torch = torch

    def export(self, tensor: Any) -> Any:
        if tensor.requires_grad:
            raise TypeError("a tensor that requires a gradient would lose it here: detach it first")
        return self.torch.utils.dlpack.to_dlpack(tensor.resolve_neg())

    def empty(self, like: Any, shape: list[int], dtype: str) -> Any:
        return like.new_empty(shape, dtype=getattr(self.torch, dtype))

    def contiguous(self, tensor: Any) -> Any:
        return tensor.clone(memory_format=self.torch.contiguous_format)

    def stream(self, device: int) -> int:
        return int(self.torch.cuda.current_stream(device).cuda_stream)


class CuPy:
    name = "a CuPy array"

    def __init__(self, cupy: Any) -> None:
        self.cupy = cupy

    def export(self, array: Any) -> Any:
        return array.__dlpack__(stream=-1)  # The work goes on the current stream, so nothing has to wait.

    def empty(self, like: Any, shape: list[int], dtype: str) -> Any:
        with like.device:
            return self.cupy.empty(shape, dtype)

    def contiguous(self, array: Any) -> Any:
        return array.copy(order="C")

    def stream(self, device: int) -> int:
        return int(self.cupy.cuda.get_current_stream(device).ptr)


@functools.cache
def library_of(kind: type) -> Torch | CuPy:
    """One object for each library. None is imported here: whoever has such an array has done that."""
    for library, module, name in ((Torch, "torch", "Tensor"), (CuPy, "cupy", "ndarray")):
        base = getattr(sys.modules.get(module), name, None)
        if base is not None and issubclass(kind, base):
            return library(sys.modules[module]) if kind is base else library_of(base)
    raise TypeError(f"expected a NumPy, PyTorch or CuPy array, not {kind.__name__}")
