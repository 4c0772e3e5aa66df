"""CuPy compiles its kernels with NVRTC, which needs no hook. Its pool and its sorts do."""

import ctypes
import math
import sys
from typing import Any

from . import model


def fit(cupy: Any) -> None:
    # Each array is then an allocation of its own, with its own bounds.
    cupy.cuda.set_allocator(cupy.cuda.malloc_async)


def sort_on_host(thrust: Any) -> None:
    """The wheel's build of Thrust holds machine code only."""
    import numpy

    def view(address: int, dtype: Any, shape: list[int]) -> tuple[Any, model.Range]:
        size = math.prod(shape) * numpy.dtype(dtype).itemsize
        memory = (ctypes.c_char * size).from_address(model.host_address(address, size))
        return numpy.frombuffer(memory, dtype).reshape(shape), (address, size)

    def record(name: str, read: model.Range, written: model.Range) -> None:
        model.record_operator(name, sys.modules["cupy"].cuda.get_current_stream().ptr, [read], [written])

    @model.wrap(thrust, "sort")
    def sort(_: Any, dtype: Any, data: int, _keys: int, shape: list[int]) -> None:
        values, where = view(data, dtype, shape)
        values.sort(kind="stable")
        record("cupy.sort", where, where)

    @model.wrap(thrust, "argsort")
    def argsort(_: Any, dtype: Any, order: int, data: int, _keys: int, shape: list[int]) -> None:
        (values, read), (indices, written) = view(data, dtype, shape), view(order, numpy.intp, shape)
        indices[...] = values.argsort(kind="stable")
        record("cupy.argsort", read, written)
