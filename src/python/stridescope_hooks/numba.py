"""Numba links its kernels from LTO-IR, with no PTX and no lines, and numbers their parameters and arrays."""

import inspect
import itertools
import sys
from collections.abc import Callable, Iterator
from typing import Any

from . import model


def _parameters(name: str, kind: Any) -> Iterator[str]:
    """One name for each of the kernel's parameters that an argument becomes."""
    if hasattr(kind, "ndim") and hasattr(kind, "layout"):
        yield from (f"{name}.{field}" for field in ("meminfo", "parent", "size", "itemsize"))
        yield name
        yield from (f"{name}.{field}[{axis}]" for field in ("shape", "strides") for axis in range(kind.ndim))
    elif "Tuple" in type(kind).__name__:
        for index, member in enumerate(kind):
            yield from _parameters(f"{name}[{index}]", member)
    elif type(kind).__name__ == "Complex":
        yield from (f"{name}.real", f"{name}.imag")
    else:
        yield name


def describe_kernels(dispatcher: Any) -> None:
    make_linker = sys.modules["numba.cuda.cudadrv.driver"]._Linker

    @model.wrap(dispatcher.CUDADispatcher, "__init__")
    def add_lines(original: Callable[..., None], self: Any, *args: Any, **kwargs: Any) -> None:
        original(self, *args, **kwargs)
        self.targetoptions["lineinfo"] = not self.targetoptions.get("debug")
        self.targetoptions["lto"] = False

    # Numba's cache lies beside the script, where a card's run would find it.
    @model.wrap(dispatcher.CUDADispatcher, "enable_caching")
    def never_cache(_: Any, _self: Any) -> None:
        pass

    @model.wrap(dispatcher._Kernel, "bind")
    def bind(original: Callable[[Any], None], self: Any) -> None:
        code = self._codelibrary
        image = code.get_cubin()
        with model.fitting("numba"):
            capability = code._ensure_cc(None)
            linker = make_linker(max_registers=code._max_registers, cc=capability, lto=False)
            code._link_all(linker, capability)
            ptx = [part.code.decode() for part in linker._object_codes if part.code_type == "ptx"]
            arguments = zip(inspect.signature(self.py_func).parameters, self.argtypes)
            names = [name for argument in arguments for name in _parameters(*argument)]
            options = [f"-maxrregcount={code._max_registers}"] if code._max_registers else []
            model.describe_kernel(
                bytes(image.code), ptx, "numba", self.entry_name, self.py_func.__name__, names, options
            )
        original(self)


def name_arrays(cudaimpl: Any) -> None:
    numbers = itertools.count()

    @model.wrap(cudaimpl, "_generic_array")
    def named(original: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        frame: Any = inspect.currentframe()
        while frame is not None and frame.f_code.co_name != "lower_assign":
            frame = frame.f_back
        name = frame.f_locals["inst"].target.name.partition(".")[0] if frame is not None else ""
        if name.isidentifier() and name.isascii():
            scope = f"numba{next(numbers)}"
            kwargs["symbol_name"] = f"_ZN{len(scope)}{scope}{len(name)}{name}E"
        return original(*args, **kwargs)
