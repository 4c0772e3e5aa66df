"""Numba loads its kernels as machine code, with no PTX and no lines, and numbers their parameters and arrays."""

import inspect
import itertools
import sys
import warnings
from collections.abc import Callable, Iterator
from typing import Any

from . import model

_LINES_FLAG = '!"Debug Info Version"'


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


def _ptx_of(code: Any) -> list[str]:
    """Calls of linked code, such as all arithmetic on halves, are inlined only at link time."""
    capability = code._ensure_cc(None)

    def linked(lto: bool) -> Any:
        linker = sys.modules["numba.cuda.cudadrv.driver"]._Linker(code._max_registers, True, capability, lto)
        code._link_all(linker, capability)
        return linker

    if code._lto and code._linking_files:
        linker = linked(True)
        if all(part.code_type == "ltoir" for part in linker._object_codes):
            return [linker.get_linked_ptx().decode()]
    return [part.code.decode() for part in linked(False)._object_codes if part.code_type == "ptx"]


def describe_kernels(dispatcher: Any) -> None:
    # Asking for lines makes Numba say so of the kernels that it writes itself.
    warnings.filterwarnings("ignore", "Could not find source for function")

    @model.wrap(dispatcher.CUDADispatcher, "__init__")
    def add_lines(original: Callable[..., None], self: Any, *args: Any, **kwargs: Any) -> None:
        original(self, *args, **kwargs)
        self.targetoptions["lineinfo"] = not self.targetoptions.get("debug")

    # Numba's cache lies beside the script, where a card's run would find it.
    @model.wrap(dispatcher.CUDADispatcher, "enable_caching")
    def never_cache(_: Any, _self: Any) -> None:
        pass

    @model.wrap(dispatcher._Kernel, "bind")
    def bind(original: Callable[[Any], None], self: Any) -> None:
        code = self._codelibrary
        with model.fitting("numba"):
            # Modules that both have lines link only if this flag is of the same kind as NVRTC's.
            code.llvm_strs[:] = [ir.replace(f"i32 2, {_LINES_FLAG}", f"i32 1, {_LINES_FLAG}") for ir in code.llvm_strs]
        image = code.get_cubin()
        with model.fitting("numba"):
            ptx = _ptx_of(code)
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
