"""Runs one of PyTorch's operators on the device's memory, and queues a library call that stands for it."""

import contextlib
import functools
from collections.abc import Callable, Iterator
from typing import Any

import torch

from . import model
from .torch_costs import ATTENTION, work_of
from .torch_on_cpu import CPU, HALVES, compute, each, taking, tensors_in

DEVICE, META = torch.device("cuda"), torch.device("meta")
# The beginnings of the names of those that take indices, lengths or factors from the host.
TAKE_HOST_TENSORS = (
    "index.",
    "index_put",
    "_index_put",
    "_unsafe_index",
    "_foreach",
    "_ctc_loss",
    "bernoulli",
    "copy_",
)


def _ranges(tensor: torch.Tensor) -> list[model.Range]:
    """The bytes of a tensor, in runs."""
    if tensor.is_contiguous():
        return [(tensor.data_ptr(), tensor.nbytes)]
    run, starts = tensor.element_size(), [tensor.data_ptr()]
    for stride, size in sorted(zip(tensor.stride(), tensor.shape)):
        step = stride * tensor.element_size()
        if step <= run or len(starts) * size > 4096:
            run += step * (size - 1)
        else:
            starts = [start + step * index for index in range(size) for start in starts]
    return [(start, run) for start in starts]


def _on_host(tensor: torch.Tensor) -> torch.Tensor:
    """The same elements in the same memory, as a CPU tensor. An empty one may be resized."""
    if tensor.layout != torch.strided:
        model.refuse("A sparse tensor on the device", "Use a dense one, or do that step on the CPU.")
    if tensor.numel() == 0:
        return torch.empty(tensor.shape, dtype=tensor.dtype, device=CPU)
    storage = tensor.untyped_storage()
    size = storage.nbytes()
    memory = torch._C._construct_storage_from_data_pointer(model.host_address(storage.data_ptr(), size), CPU, size)
    view = torch.empty(0, dtype=tensor.dtype, device=CPU)
    view.set_(memory, tensor.storage_offset(), tensor.shape, tensor.stride())
    if tensor.is_conj() or tensor.is_neg():
        torch._C._set_conj(view, tensor.is_conj())
        torch._C._set_neg(view, tensor.is_neg())
    return view


def _on_meta(tensor: torch.Tensor) -> torch.Tensor:
    return torch.empty_strided(tensor.shape, tensor.stride(), dtype=tensor.dtype, device=META)


@contextlib.contextmanager
def _seeded_from(generator: Any) -> Iterator[None]:
    """The device's generator decides the numbers, and the CPU's own is left as it was."""
    model.note("PyTorch's random numbers follow the seed, but are not the ones that a card would give.")
    offset, state = generator.get_offset(), torch.default_generator.get_state()
    generator.set_offset(offset + 4)
    torch.default_generator.manual_seed(hash((generator.initial_seed(), offset)) % 2**63)
    try:
        yield
    finally:
        torch.default_generator.set_state(state)


class _Arguments:
    """A call's arguments, with a stand-in for each of the device's tensors."""

    def __init__(self, args: Any, kwargs: Any, stand_in: Callable[[Any], torch.Tensor], device: torch.device) -> None:
        self.given: list[torch.Tensor] = []
        self.stand_ins: dict[int, torch.Tensor] = {}
        self.originals: dict[int, torch.Tensor] = {}
        self.has_halves = self.has_host_tensors = False

        def replaced(tensor: torch.Tensor) -> torch.Tensor:
            self.has_halves |= tensor.dtype in HALVES
            if not tensor.is_cuda:
                self.has_host_tensors |= tensor.dim() > 0 and tensor.numel() > 0
                return tensor.clone() if tensor.dim() == 0 else tensor  # A graph keeps the value.
            if id(tensor) not in self.stand_ins:
                self.stand_ins[id(tensor)] = stand_in(tensor)
                self.originals[id(self.stand_ins[id(tensor)])] = tensor
            self.given.append(tensor)
            return self.stand_ins[id(tensor)]

        self.args, self.kwargs = each(replaced, args, device), each(replaced, kwargs, device)


class Operator:
    def __init__(self, qualified: str) -> None:
        self.name, _, overload = qualified.removeprefix("aten::").partition(".")
        self.own = getattr(getattr(torch.ops.aten, self.name), overload or "default")
        self.label = f"aten::{self.name}".replace(ATTENTION, "scaled_dot_product_attention")
        self.is_pointwise = torch.Tag.pointwise in self.own.tags or self.name == "copy_"
        self.is_random = torch.Tag.nondeterministic_seeded in self.own.tags
        self.takes_host_tensors = f"{self.name}.".startswith(TAKE_HOST_TENSORS)
        self.changed = [
            (place, argument.name, argument.is_out or self.name in ("copy_", "fill_", "zero_"))
            for place, argument in enumerate(self.own._schema.arguments)
            if argument.alias_info is not None and argument.alias_info.is_write
        ]

    def _compute(self, on_host: _Arguments) -> Any:
        args, kwargs = on_host.args, on_host.kwargs
        if not self.is_random:
            return compute(self.own, args, kwargs, on_host.has_halves)
        generators = [value for value in (*args, *kwargs.values()) if isinstance(value, torch.Generator)]
        args = tuple(None if isinstance(value, torch.Generator) else value for value in args)
        kwargs = {**kwargs, "generator": None} if "generator" in kwargs else kwargs
        with _seeded_from(generators[0] if generators else torch.cuda.default_generators[0]):
            return compute(self.own, args, kwargs, on_host.has_halves)

    def _replay(self, on_host: _Arguments, results: list[torch.Tensor]) -> None:
        try:
            with torch.inference_mode():
                for result, value in zip(results, tensors_in(self._compute(on_host))):
                    result.copy_(value)
        except (IndexError, RuntimeError) as error:
            model.refuse(f"A CUDA graph in which PyTorch's {self.own} fails ({error})", "Correct its operands.")

    def __call__(self, args: Any, kwargs: Any) -> Any:
        on_host = _Arguments(args, kwargs, _on_host, CPU)
        if on_host.has_host_tensors and not self.takes_host_tensors:
            raise RuntimeError(
                "Expected all tensors to be on the same device, but found at least two devices, cuda:0 and cpu!"
            )
        # A captured operator has only its results' shapes, until its graph is launched.
        is_captured = torch.cuda.is_current_stream_capturing()
        used = _Arguments(args, kwargs, _on_meta, META) if is_captured else on_host
        results = taking(self.own, args)(*used.args, **used.kwargs) if is_captured else self._compute(on_host)

        written, overwritten = [], set()
        for place, name, is_overwritten in self.changed:
            tensors = [t for t in tensors_in(args[place] if place < len(args) else kwargs.get(name)) if t.is_cuda]
            written += tensors
            overwritten |= {id(tensor) for tensor in tensors if is_overwritten}
        for tensor in written:
            if (view := used.stand_ins[id(tensor)]).shape != tensor.shape:
                tensor.resize_(view.shape)
                if not is_captured:
                    _on_host(tensor).copy_(view.clone())

        def on_device(result: torch.Tensor) -> torch.Tensor:
            if id(result) in used.originals:
                return used.originals[id(result)]
            written.append(torch.empty_like(result, device=DEVICE))
            if not is_captured:
                _on_host(written[-1]).copy_(result)
            return written[-1]

        results = each(on_device, results)
        written = [tensor for tensor in written if tensor.numel() > 0]
        read = [tensor for tensor in on_host.given if id(tensor) not in overwritten]
        model.record_operator(
            self.label,
            torch._C._cuda_getCurrentRawStream(0),
            [part for tensor in read for part in _ranges(tensor)],
            [part for tensor in written for part in _ranges(tensor)],
            work_of(self.name, self.is_pointwise, args, read, written[0]) if written else model.Work(),
            self._replayer(args, kwargs, results) if is_captured else None,
        )
        return results

    def _replayer(self, args: Any, kwargs: Any, results: Any) -> Callable[[], None]:
        on_host = _Arguments(args, kwargs, _on_host, CPU)
        on_host.given, on_host.originals = [], {}  # The graph frees its tensors as it goes.
        return functools.partial(self._replay, on_host, [_on_host(result) for result in tensors_in(results)])


operator_named = functools.cache(Operator)
