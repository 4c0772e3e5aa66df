"""Computes an operator of the device on CPU tensors, where the CPU's own form is missing, slow or stricter."""

import functools
from collections.abc import Callable
from typing import Any

import torch

from . import model
from .torch_costs import ATTENTION, PRODUCTS

CPU = torch.device("cpu")
HALVES = (torch.float16, torch.bfloat16)


def each(function: Callable[[torch.Tensor], Any], value: Any, device: torch.device = CPU) -> Any:
    """The value with the function applied to its tensors, and this device in the place of any other."""
    if isinstance(value, torch.Tensor):
        return function(value)
    if isinstance(value, (tuple, list)):
        items = [each(function, item, device) for item in value]
        return items if isinstance(value, list) else tuple(items)
    if isinstance(value, dict):
        return {key: each(function, item, device) for key, item in value.items()}
    return device if isinstance(value, torch.device) else value


def tensors_in(value: Any) -> list[torch.Tensor]:
    found: list[torch.Tensor] = []
    each(found.append, value)
    return found


def _in_float(operator: Any, args: Any, kwargs: Any) -> Any:
    """As the device's tensor cores do, for 16-bit operands."""
    halves = {id(t): (t, t.float()) for t in tensors_in((args, kwargs)) if t.dtype in HALVES}
    wide_args, wide_kwargs = each(lambda t: halves[id(t)][1] if id(t) in halves else t, (args, kwargs))
    results = operator(*wide_args, **wide_kwargs)
    narrow = {id(wide): half for half, wide in halves.values()}
    dtype = next(iter(narrow.values())).dtype

    def narrowed(result: torch.Tensor) -> torch.Tensor:
        if id(result) in narrow:
            return narrow[id(result)].resize_(result.shape).copy_(result)
        return result.to(dtype) if result.dtype == torch.float32 else result

    return (narrowed(results[0]), results[1]) if operator._opname == ATTENTION else each(narrowed, results)


@functools.cache
def _places_of_tensors(operator: Any) -> list[int]:
    """Where the operator's Python form takes only a tensor."""
    if torch._C._should_allow_numbers_as_tensors(operator._opname):
        return []
    return [place for place, argument in enumerate(operator._schema.arguments) if str(argument.type) == "Tensor"]


def taking(operator: Any, args: Any) -> Any:
    """The overload for these arguments. The dispatcher has unwrapped the numbers that it had passed as tensors."""
    has_number = any(
        isinstance(args[at], (int, float, complex)) for at in _places_of_tensors(operator) if at < len(args)
    )
    return operator.overloadpacket if has_number else operator


def compute(operator: Any, args: Any, kwargs: Any, has_halves: bool) -> Any:
    name, overload = operator._opname, operator._overloadname
    if name in PRODUCTS and overload in ("dtype", "dtype_out"):
        factors = {key: value for key, value in kwargs.items() if key != "out"}
        result = operator.overloadpacket.default(*(value.float() for value in args[:-1]), **factors).to(args[-1])
        return kwargs["out"].resize_(result.shape).copy_(result) if "out" in kwargs else result
    if name == "histc" and not args[0].is_floating_point() and not kwargs:
        return operator(args[0].double(), *args[1:]).to(args[0].dtype)
    if name in PRODUCTS and has_halves and overload in ("default", "out"):
        return _in_float(operator, args, kwargs)
    if name in ("_softmax", "_log_softmax") and args[2]:  # Only the device can widen as it goes.
        return operator(args[0].float(), args[1], False, **kwargs)
    if name in ("_softmax_backward_data", "_log_softmax_backward_data") and not kwargs:
        return operator(*args[:3], args[0].dtype).to(args[3])
    try:
        return taking(operator, args)(*args, **kwargs)
    except RuntimeError as error:
        if has_halves and any(f"not implemented for '{dtype}'" in str(error) for dtype in ("Half", "BFloat16")):
            return _in_float(operator, args, kwargs)
        if "with arguments from the 'CPU' backend" not in str(error):
            if isinstance(error, NotImplementedError):
                model.note(f"The CPU's form of {operator} raised NotImplementedError, which a card's may not.")
            raise
    from torch._decomp import decomposition_table

    if operator not in decomposition_table:
        model.refuse(f"PyTorch's {operator}, which has no CPU form,", "Write that step with other operators.")
    return decomposition_table[operator](*args, **kwargs)
