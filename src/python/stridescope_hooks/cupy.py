"""CuPy compiles its kernels with NVRTC, which needs no hook. Its pool, its sorts and its generators do."""

import ctypes
import functools
import math
import sys
from typing import Any

import numpy

from . import model


def fit(cupy: Any) -> None:
    runtime = cupy.cuda.runtime

    @functools.cache
    def keep_freed_memory() -> None:
        runtime.memPoolSetAttribute(runtime.deviceGetMemPool(0), runtime.cudaMemPoolAttrReleaseThreshold, 2**63 - 1)

    # Each array is then an allocation of its own, with its own bounds, and costs as little as in CuPy's pool.
    def allocate(size: int) -> Any:
        keep_freed_memory()
        return cupy.cuda.malloc_async(size)

    cupy.cuda.set_allocator(allocate)


def _view(address: int, dtype: Any, shape: list[int]) -> tuple[Any, model.Range]:
    size = math.prod(shape) * numpy.dtype(dtype).itemsize
    memory = (ctypes.c_char * size).from_address(model.host_address(address, size))
    return numpy.frombuffer(memory, dtype).reshape(shape), (address, size)


def _record(name: str, reads: list[model.Range], written: model.Range) -> None:
    model.record_operator(name, sys.modules["cupy"].cuda.get_current_stream().ptr, reads, [written])


class _Generator:
    """NumPy's generator, with its numbers on the device."""

    def __init__(self, seed: Any) -> None:
        self._on_host = numpy.random.default_rng(seed)

    def __getattr__(self, name: str) -> Any:
        cupy = sys.modules["cupy"]
        getattr(cupy.random.Generator, name)  # It has only some of NumPy's distributions.
        if not callable(distribution := getattr(self._on_host, name)):
            model.refuse(f"A CuPy generator's {name}", "Seed the generator with a number.")

        def on_host(value: Any) -> Any:
            return value.get() if isinstance(value, cupy.ndarray) else value

        def draw(*args: Any, out: Any = None, **kwargs: Any) -> Any:
            model.note("The numbers of cupy.random.default_rng follow the seed, but are not those of a card.")
            kwargs.update({} if out is None else {"size": out.shape})
            numbers = numpy.asarray(distribution(*map(on_host, args), **{k: on_host(v) for k, v in kwargs.items()}))
            result = cupy.empty(numbers.shape, numbers.dtype)
            if result.size > 0:
                values, written = _view(result.data.ptr, result.dtype, result.shape)
                values[...] = numbers
                _record(f"Generator.{name}", [], written)
            if out is None:
                return result
            out[...] = result
            return out

        return draw


def draw_on_host(random: Any) -> None:
    """The wheel's generators hold machine code only."""

    @model.wrap(random, "default_rng")
    def default_rng(_: Any, seed: Any = None) -> _Generator:
        return seed if isinstance(seed, _Generator) else _Generator(seed)


def sort_on_host(thrust: Any) -> None:
    """The wheel's build of Thrust holds machine code only."""

    def order_of(values: Any, descending: bool) -> Any:
        """Stable, with NaNs last."""
        if not descending:
            return values.argsort(kind="stable")
        order = values.shape[-1] - 1 - values[..., ::-1].argsort(kind="stable")[..., ::-1]
        is_nan = numpy.isnan(numpy.take_along_axis(values, order, -1))
        return numpy.take_along_axis(order, is_nan.argsort(kind="stable"), -1)

    @model.wrap(thrust, "sort")
    def sort(_: Any, dtype: Any, data: int, _keys: int, shape: list[int], descending: bool = False) -> None:
        values, where = _view(data, dtype, shape)
        values[...] = numpy.take_along_axis(values, order_of(values, descending), -1)
        _record("cupy.sort", [where], where)

    @model.wrap(thrust, "argsort")
    def argsort(
        _: Any, dtype: Any, order: int, data: int, _keys: int, shape: list[int], descending: bool = False
    ) -> None:
        (values, read), (indices, written) = _view(data, dtype, shape), _view(order, numpy.intp, shape)
        indices[...] = order_of(values, descending)
        _record("cupy.argsort", [read], written)

    @model.wrap(thrust, "lexsort")
    def lexsort(_: Any, dtype: Any, order: int, data: int, count: int, length: int) -> None:
        (keys, read), (indices, written) = _view(data, dtype, [count, length]), _view(order, numpy.intp, [length])
        indices[...] = numpy.lexsort(keys)
        _record("cupy.lexsort", [read], written)
