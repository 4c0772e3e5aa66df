"""CuPy compiles its kernels with NVRTC, which needs no hook. Its pool, sorts, solvers and generators do."""

import ctypes
import functools
import json
import math
import sys
from collections.abc import Sequence
from typing import Any

import numpy

from . import model


def fit(cupy: Any) -> None:
    runtime = cupy.cuda.runtime

    @functools.cache
    def keep_freed_memory() -> None:
        runtime.memPoolSetAttribute(runtime.deviceGetMemPool(0), runtime.cudaMemPoolAttrReleaseThreshold, 2**63 - 1)

    of_graphs = []  # The pool would still hold these when the graph is launched.

    # Each array is then an allocation of its own, with its own bounds, and costs as little as in CuPy's pool.
    def allocate(size: int) -> Any:
        if cupy.cuda.get_current_stream().is_capturing():
            of_graphs.append(cupy.cuda.Memory(size))
            return cupy.cuda.MemoryPointer(of_graphs[-1], 0)
        keep_freed_memory()
        return cupy.cuda.malloc_async(size)

    cupy.cuda.set_allocator(allocate)


def _view(address: int, dtype: Any, shape: list[int]) -> tuple[Any, model.Range]:
    size = math.prod(shape) * numpy.dtype(dtype).itemsize
    memory = (ctypes.c_char * size).from_address(model.host_address(address, size))
    return numpy.frombuffer(memory, dtype).reshape(shape), (address, size)


def _record(name: str, reads: list[model.Range], written: model.Range) -> None:
    model.record_operator(name, sys.modules["cupy"].cuda.get_current_stream().ptr, reads, [written], model.Work())


def _on_host(value: Any) -> Any:
    """An array as NumPy's, without a copy over the bus."""
    cupy = sys.modules["cupy"]
    if not isinstance(value, cupy.ndarray):
        return value
    array = cupy.asarray(value, order="C")
    return _view(array.data.ptr, array.dtype, array.shape)[0].copy() if array.size > 0 else array.get()


def _on_device(name: str, value: Any, operands: Sequence[Any] = ()) -> Any:
    """Gives the device what NumPy has computed, as a library's call would."""
    cupy, numbers = sys.modules["cupy"], numpy.asarray(value)
    result = cupy.empty(numbers.shape, numbers.dtype)
    if result.size > 0:
        values, written = _view(result.data.ptr, result.dtype, result.shape)
        values[...] = numbers
        arrays = [array for array in operands if isinstance(array, cupy.ndarray) and array.flags.forc]
        _record(name, [(array.data.ptr, array.nbytes) for array in arrays], written)
    return result


def solve_on_host(linalg: Any) -> None:
    """cuSOLVER holds machine code only."""

    def solve(name: str, _: Any, *args: Any, **kwargs: Any) -> Any:
        model.note("NumPy computed cupy.linalg's factorisations. Their times count only the bytes, and are too short.")
        options = {key: _on_host(value) for key, value in kwargs.items()}
        results = getattr(numpy.linalg, name)(*map(_on_host, args), **options)
        if isinstance(results, tuple):
            return tuple(_on_device(f"cupy.linalg.{name}", result, args) for result in results)
        return _on_device(f"cupy.linalg.{name}", results, args)

    for name in ("cholesky", "eig", "eigh", "eigvals", "eigvalsh", "inv", "lstsq", "pinv", "qr", "solve", "svd"):
        if hasattr(linalg, name):
            home = sys.modules[getattr(linalg, name).__module__]  # Through which its neighbours call it.
            model.wrap(linalg, name)(functools.partial(solve, name))
            setattr(home, name, getattr(linalg, name))


class _Generator:
    """NumPy's generator, with its numbers on the device."""

    def __init__(self, seed: Any) -> None:
        self._on_host = numpy.random.default_rng(seed)

    def __getattr__(self, name: str) -> Any:
        cupy = sys.modules["cupy"]
        getattr(cupy.random.Generator, name)  # It has only some of NumPy's distributions.
        if not callable(distribution := getattr(self._on_host, name)):
            model.refuse(f"A CuPy generator's {name}", "Seed the generator with a number.")

        def draw(*args: Any, out: Any = None, **kwargs: Any) -> Any:
            model.note("The numbers of cupy.random.default_rng follow the seed, but are not those of a card.")
            kwargs.update({} if out is None else {"size": out.shape})
            numbers = distribution(*map(_on_host, args), **{key: _on_host(value) for key, value in kwargs.items()})
            result = _on_device(f"Generator.{name}", numbers)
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


def keep_lines(compiler: Any) -> None:
    """cupyx.jit writes CUDA C++ for a Python function."""
    functions: list[Any] = []  # The innermost is last.

    def directive(line: int) -> str:
        code = functions[-1].__code__
        return f"#line {code.co_firstlineno + line - 1} {json.dumps(code.co_filename, ensure_ascii=False)}"

    @model.wrap(compiler, "_transpile_func_obj")
    def function(original: Any, func: Any, *args: Any) -> Any:
        functions.append(func)
        try:
            return original(func, *args)
        finally:
            functions.pop()

    @model.wrap(compiler, "_transpile_function")
    def definition(original: Any, tree: Any, *args: Any, **kwargs: Any) -> Any:
        code, environment = original(tree, *args, **kwargs)
        return f"\n{directive(getattr(tree, 'lineno', 1))}\n{code}", environment

    @model.wrap(compiler, "_transpile_stmt")
    def statement(original: Any, tree: Any, *args: Any) -> Any:
        mark = directive(getattr(tree, "lineno", 1))
        return [line for part in original(tree, *args) for line in (mark, part)]
