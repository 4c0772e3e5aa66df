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

    def order_of(values: Any, descending: bool) -> Any:
        """Stable, with NaNs last."""
        if not descending:
            return values.argsort(kind="stable")
        order = values.shape[-1] - 1 - values[..., ::-1].argsort(kind="stable")[..., ::-1]
        is_nan = numpy.isnan(numpy.take_along_axis(values, order, -1))
        return numpy.take_along_axis(order, is_nan.argsort(kind="stable"), -1)

    @model.wrap(thrust, "sort")
    def sort(_: Any, dtype: Any, data: int, _keys: int, shape: list[int], descending: bool = False) -> None:
        values, where = view(data, dtype, shape)
        values[...] = numpy.take_along_axis(values, order_of(values, descending), -1)
        record("cupy.sort", where, where)

    @model.wrap(thrust, "argsort")
    def argsort(
        _: Any, dtype: Any, order: int, data: int, _keys: int, shape: list[int], descending: bool = False
    ) -> None:
        (values, read), (indices, written) = view(data, dtype, shape), view(order, numpy.intp, shape)
        indices[...] = order_of(values, descending)
        record("cupy.argsort", read, written)

    @model.wrap(thrust, "lexsort")
    def lexsort(_: Any, dtype: Any, order: int, data: int, count: int, length: int) -> None:
        (keys, read), (indices, written) = view(data, dtype, [count, length]), view(order, numpy.intp, [length])
        indices[...] = numpy.lexsort(keys)
        record("cupy.lexsort", read, written)
