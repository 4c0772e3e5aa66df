"""The calls that hooks make into the model (src/frontends/cuda/python/hooks.cpp)."""

from __future__ import annotations

import contextlib
import ctypes
import functools
import os
import sys
from collections.abc import Callable, Iterator, Sequence
from ctypes import c_char_p, c_double, c_int, c_size_t, c_uint64, c_void_p
from typing import Any, NamedTuple, NoReturn

# The versions that the hooks were tried with, as pip would be told.
TRIED = {
    "cuda": "cuda-bindings==13.5.*",
    "cupy": "cupy-cuda13x==14.3.*",
    "numba": "numba-cuda==0.30.*",
    "pycuda": "pycuda==2025.1.*",
    "torch": "torch==2.16.*",
    "triton": "triton==3.9.*",
}

Range = tuple[int, int]  # An address and a number of bytes.


@functools.cache
def library(file: str) -> ctypes.CDLL:
    return ctypes.CDLL(os.path.join(os.environ["STRIDESCOPE_LIBRARIES"], file))


@functools.cache
def _function(name: str, result: Any) -> Any:
    function = getattr(library("libstridescope-cuda.so"), f"stridescope_python_{name}")
    function.restype = result
    return function


def _call(name: str, *arguments: object, result: Any = c_int) -> Any:
    return _function(name, result)(*arguments)


def _strings(texts: Sequence[str]) -> Any:
    return (c_char_p * (len(texts) + 1))(*(text.encode() for text in texts))


def _ranges(ranges: Sequence[Range]) -> Any:
    return (c_uint64 * (2 * len(ranges) + 2))(*[number for pair in ranges if pair[1] > 0 for number in pair])


def refuse(what: str, advice: str) -> NoReturn:
    """Says that something cannot be modelled, on the script's line, and ends the run."""
    sys.stdout.flush()
    _call("refuse", what.encode(), advice.encode())
    raise AssertionError


@contextlib.contextmanager
def fitting(module: str) -> Iterator[None]:
    """Ends the run if the library is not as a hook expects."""
    try:
        yield
    except (AttributeError, ImportError, KeyError, TypeError) as error:
        package = module.partition(".")[0]
        version = getattr(sys.modules[package], "__version__", "")
        refuse(
            f"This version of {package} {version}".strip() + f", which stridescope's hook does not fit ({error}),",
            f"Install one that it fits: `pip install '{TRIED[package]}'`.",
        )


def wrap(owner: object, name: str) -> Callable[[Callable[..., Any]], None]:
    """Puts the decorated function in the place of an attribute. Its first argument is what was there."""
    original = getattr(owner, name)

    def replace(function: Callable[..., Any]) -> None:
        @functools.wraps(original)
        def wrapper(*args: Any, **kwargs: Any) -> Any:
            return function(original, *args, **kwargs)

        setattr(owner, name, wrapper)

    return replace


def note(text: str) -> None:
    _call("note", text.encode())


def describe_kernel(
    image: bytes,
    ptx: Sequence[str],
    language: str,
    symbol: str,
    name: str,
    parameters: Sequence[str],
    options: Sequence[str] = (),
    configuration: str = "",
) -> None:
    """Says what a cubin that the library is about to load stands for."""
    texts = (text.encode() for text in (language, symbol, name, configuration))
    _call("describe_kernel", image, _strings(ptx), _strings(options), *texts, _strings(parameters))


def describe_source(image: bytes, file: str, text: str) -> None:
    """Gives the text of a file that a cubin was compiled from."""
    _call("describe_source", image, file.encode(), text.encode())


@contextlib.contextmanager
def tuning() -> Iterator[None]:
    """Launches in here are timed and checked, but left out of the report's figures."""
    _call("tune", 1)
    try:
        yield
    finally:
        _call("tune", -1)


def cold_time_ms(function: Callable[[], object]) -> float:
    """What a pair of events would measure around what the function queues, after other data has filled L2."""
    _call("fill_l2")
    start = _call("busy_ns", result=c_double)
    function()
    return float(_call("busy_ns", result=c_double) - start + _call("event_overhead_ns", result=c_double)) / 1e6


def host_address(address: int, size: int) -> int:
    """Where the host can reach a range of device memory. Follow its use with `record_operator`."""
    return int(_call("host_address", c_uint64(address), c_size_t(size), result=c_void_p) or 0)


class Work(NamedTuple):
    """What an operator does beside reading and writing its operands once."""

    format: str = ""  # Of a product's operands.
    operations: float = 0
    exponentials: float = 0
    idle_cycles: float = 0
    bytes: int = 0  # If it moves only so many.
    # The number of an input that is not walked in order, its elements, and their size and distance in bytes.
    strided: tuple[int, int, int, int] = (0, 0, 0, 0)


_Compute = ctypes.CFUNCTYPE(None)
_captured: list[object] = []  # A graph may be launched at any time.


def record_operator(
    name: str,
    stream: int,
    reads: Sequence[Range],
    writes: Sequence[Range],
    work: Work,
    compute: Callable[[], None] | None = None,
) -> None:
    """Queues what stands for a library's operator. Unless `compute` is given, the host has computed it already."""
    if compute is not None:
        _captured.append(compute := _Compute(compute))
    numbers = (c_double * 8)(work.operations, work.exponentials, work.idle_cycles, work.bytes, *work.strided)
    operands = _ranges(reads), _ranges(writes)
    _call("operator", name.encode(), c_void_p(stream), *operands, work.format.encode(), numbers, compute)
