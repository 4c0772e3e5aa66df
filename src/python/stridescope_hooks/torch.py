"""PyTorch's operators ship without PTX, so its CPU operators take their place, working on the device's memory."""

import contextlib
import functools
import math
import warnings
from collections.abc import Callable, Iterator
from typing import Any

import torch

from . import model

CPU = torch.device("cpu")
AS_ON_CPU = torch._C.DispatchKeySet(torch._C.DispatchKey.CPU)

# These launch no kernel.
NATIVE = {
    *("empty", "empty_strided", "resize_", "set_", "record_stream", "is_set_to", "is_pinned", "_pin_memory"),
    *("as_strided", "view", "unfold", "_reshape_alias", "view_as_real", "view_as_complex", "_local_scalar_dense"),
    *("_fused_sdp_choice", "_efficientzerotensor"),
}
PRODUCTS = {"mm", "addmm", "bmm", "baddbmm", "_addmm_activation"}
# These are not the device's own operators, but would choose one that the CPU lacks.
COMPOSITE = ["aten::convolution", "aten::convolution_backward"]
FORMATS = {torch.float64: "fp64", torch.float16: "fp16", torch.bfloat16: "fp16", torch.complex128: "fp64"}

_registered: list[Any] = []  # Operators last as long as their library.


def _each(function: Callable[[torch.Tensor], Any], value: Any) -> Any:
    if isinstance(value, torch.Tensor):
        return function(value)
    if isinstance(value, dict):
        return {key: _each(function, item) for key, item in value.items()}
    if isinstance(value, tuple | list):
        return (list if isinstance(value, list) else tuple)(_each(function, item) for item in value)
    return CPU if isinstance(value, torch.device) else value


def _tensors(value: Any) -> list[torch.Tensor]:
    found: list[torch.Tensor] = []
    _each(found.append, value)
    return found


def _ranges(tensor: torch.Tensor) -> list[model.Range]:
    """The bytes of a tensor, in runs."""
    run, starts = tensor.element_size(), [tensor.data_ptr()]
    for stride, size in sorted(zip(tensor.stride(), tensor.shape)):
        step = stride * tensor.element_size()
        if step <= run or len(starts) * size > 4096:
            run += step * (size - 1)
        else:
            starts = [start + step * index for index in range(size) for start in starts]
    return [(start, run) for start in starts] if tensor.numel() > 0 else []


def _on_host(tensor: torch.Tensor) -> torch.Tensor:
    """The same elements in the same memory, as a CPU tensor. An empty one may be resized."""
    if tensor.numel() == 0:
        return torch.empty(tensor.shape, dtype=tensor.dtype, device=CPU)
    storage = tensor.untyped_storage()
    address = model.host_address(storage.data_ptr(), storage.nbytes())
    memory = torch._C._construct_storage_from_data_pointer(address, CPU, storage.nbytes())
    view = torch.empty(0, dtype=tensor.dtype, device=CPU)
    view.set_(memory, tensor.storage_offset(), tensor.shape, tensor.stride())
    torch._C._set_conj(view, tensor.is_conj())
    torch._C._set_neg(view, tensor.is_neg())
    return view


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


def _in_float(operator: Any, args: Any, kwargs: Any) -> Any:
    """As the device's tensor cores do, for 16-bit operands that the CPU is slow at or refuses."""
    halves = {id(t): (t, t.float()) for t in _tensors((args, kwargs)) if t.dtype in (torch.float16, torch.bfloat16)}
    wide_args, wide_kwargs = _each(lambda t: halves[id(t)][1] if id(t) in halves else t, (args, kwargs))
    results = operator(*wide_args, **wide_kwargs)
    narrow = {id(wide): half for half, wide in halves.values()}
    dtype = next(iter(narrow.values())).dtype

    def narrowed(result: torch.Tensor) -> torch.Tensor:
        if id(result) in narrow:
            return narrow[id(result)].resize_(result.shape).copy_(result)
        return result.to(dtype) if result.dtype == torch.float32 else result

    return _each(narrowed, results)


def _compute(operator: Any, args: Any, kwargs: Any) -> Any:
    has_halves = any(t.dtype in (torch.float16, torch.bfloat16) for t in _tensors(args))
    name = operator._opname
    if has_halves and operator._overloadname in ("default", "out") and (name in PRODUCTS or "convolution" in name):
        return _in_float(operator, args, kwargs)
    if name in ("_softmax", "_log_softmax") and args[2]:  # Only the device can widen as it goes.
        return operator(args[0].float(), args[1], False, **kwargs)
    if name in ("_softmax_backward_data", "_log_softmax_backward_data") and not kwargs:
        return operator(*args[:3], args[0].dtype).to(args[3])
    try:
        return operator(*args, **kwargs)
    except RuntimeError as error:
        if has_halves and any(f"not implemented for '{dtype}'" in str(error) for dtype in ("Half", "BFloat16")):
            return _in_float(operator, args, kwargs)
        if "with arguments from the 'CPU' backend" not in str(error):
            raise
    from torch._decomp import decomposition_table

    if operator not in decomposition_table:
        model.refuse(f"PyTorch's {operator}, which has no CPU form,", "Write that step with other operators.")
    return decomposition_table[operator](*args, **kwargs)


def _product(name: str, inputs: list[torch.Tensor], output: torch.Tensor) -> tuple[str, int, int, int, int]:
    allows_tf32 = name in PRODUCTS and torch.backends.cuda.matmul.allow_tf32 or name not in PRODUCTS
    number_format = FORMATS.get(output.dtype, "tf32" if allows_tf32 else "fp32")
    if name in PRODUCTS:
        left = inputs[0 if name in ("mm", "bmm") else 1]
        return number_format, output.shape[-1], output.shape[-2], left.shape[-1], math.prod(output.shape[:-2])
    # A convolution is a product of its filters and its patches, and its gradients are two.
    weight, image, count = (inputs[1], output, 1) if name == "convolution" else (inputs[2], inputs[0], 2)
    return number_format, len(weight), image.numel() // len(weight), weight[0].numel(), count


def _strided_input(inputs: list[torch.Tensor], output: torch.Tensor) -> tuple[int, int, int, int]:
    """The input of an elementwise operator that lies farthest apart along the output's contiguous axis."""
    axes = [axis - output.dim() for axis, size in enumerate(output.shape) if output.stride(axis) == 1 and size >= 32]
    found = [
        (tensor.stride(axis) * tensor.element_size(), tensor.element_size(), number)
        for axis in axes
        for number, tensor in enumerate(inputs, 1)
        if tensor.dim() >= -axis and tensor.shape[axis] > 1 and tensor.stride(axis) > 1
    ]
    stride, size, number = max(found, default=(0, 0, 0))
    return number, output.numel(), size, stride


def _run(operator: Any, args: Any, kwargs: Any) -> Any:
    name, given = operator._opname, _tensors((args, kwargs))
    if torch.cuda.is_current_stream_capturing():
        model.refuse(f"PyTorch's {operator} in a CUDA graph", "Run that step without the graph.")
    if (name in PRODUCTS or torch.Tag.pointwise in operator.tags) and any(t.is_cpu and t.dim() > 0 for t in given):
        raise RuntimeError(
            "Expected all tensors to be on the same device, but found at least two devices, cuda:0 and cpu!"
        )
    views = {id(tensor): _on_host(tensor) for tensor in given if tensor.is_cuda}
    originals = {id(views[id(tensor)]): tensor for tensor in given if tensor.is_cuda}
    host_args, host_kwargs = _each(lambda tensor: views.get(id(tensor), tensor), (args, kwargs))
    if torch.Tag.nondeterministic_seeded in operator.tags:
        generators = [value for value in (*args, *kwargs.values()) if isinstance(value, torch.Generator)]
        host_args = tuple(None if isinstance(value, torch.Generator) else value for value in host_args)
        host_kwargs.update({"generator": None} if "generator" in kwargs else {})
        with _seeded_from(generators[0] if generators else torch.cuda.default_generators[0]):
            results = _compute(operator, host_args, host_kwargs)
    else:
        results = _compute(operator, host_args, host_kwargs)

    values = {**{argument.name: value for argument, value in zip(operator._schema.arguments, args)}, **kwargs}
    changed = [a for a in operator._schema.arguments if a.alias_info is not None and a.alias_info.is_write]
    written = [tensor for tensor in _tensors([values.get(argument.name) for argument in changed]) if tensor.is_cuda]
    for tensor in written:
        if (view := views[id(tensor)]).shape != tensor.shape:
            _on_host(tensor.resize_(view.shape)).copy_(view.clone())

    def on_device(result: torch.Tensor) -> torch.Tensor:
        if id(result) in originals:
            return originals[id(result)]
        written.append(torch.empty_like(result, device="cuda"))
        _on_host(written[-1]).copy_(result)
        return written[-1]

    results = _each(on_device, results)
    overwritten = _tensors([values.get(a.name) for a in changed if a.is_out or name in ("copy_", "fill_", "zero_")])
    read = [tensor for tensor in given if tensor.is_cuda and not any(tensor is other for other in overwritten)]
    facts: dict[str, Any] = {}
    if (name in PRODUCTS or name in ("convolution", "convolution_backward")) and written and written[0].numel():
        facts["product"] = _product(name, given, written[0])
    elif torch.Tag.pointwise in operator.tags and written:
        facts["strided"] = _strided_input(read, written[0])
    reads, writes = ([part for tensor in tensors for part in _ranges(tensor)] for tensors in (read, written))
    model.record_operator(f"aten::{name}", torch._C._cuda_getCurrentRawStream(0), reads, writes, **facts)
    return results


@functools.cache
def _operator(qualified: str) -> Any:
    name, _, overload = qualified.removeprefix("aten::").partition(".")
    return getattr(getattr(torch.ops.aten, name), overload or "default")


def _kernel(qualified: str, *args: Any, **kwargs: Any) -> Any:
    return _run(_operator(qualified), args, kwargs)


def _copy(target: torch.Tensor, source: torch.Tensor, non_blocking: bool = False) -> Any:
    operator = _operator("aten::copy_")
    if not isinstance(source, torch.Tensor):
        return target.fill_(source)
    alike = all(getattr(target, fact)() == getattr(source, fact)() for fact in ("size", "is_conj", "is_neg"))
    plain = alike and target.dtype == source.dtype and target.is_contiguous() and source.is_contiguous()
    # What torch.compile uploads to trace its patterns is none of the script's traffic.
    is_traced = target.is_cuda and torch._guards.CompileContext.try_get() is not None
    if not is_traced and (plain or target.device != source.device):
        return operator.redispatch(AS_ON_CPU, target, source, non_blocking)  # One kernel serves all devices.
    return _run(operator, (target, source), {})


def _biased(gates: torch.Tensor, bias: torch.Tensor | None) -> torch.Tensor:
    return gates if bias is None else gates + bias


# Recurrent layers call these two on the device only. Their last result is for a fused gradient, which is not used.
def _lstm_cell(inputs: Any, hidden: Any, state: Any, input_bias: Any = None, hidden_bias: Any = None) -> Any:
    enter, keep, new, leave = (_biased(inputs, input_bias) + _biased(hidden, hidden_bias)).chunk(4, 1)
    state = keep.sigmoid() * state + enter.sigmoid() * new.tanh()
    return leave.sigmoid() * state.tanh(), state, state.new_empty(0)


def _gru_cell(inputs: Any, hidden: Any, state: Any, input_bias: Any = None, hidden_bias: Any = None) -> Any:
    inputs, hidden = _biased(inputs, input_bias).chunk(3, 1), _biased(hidden, hidden_bias).chunk(3, 1)
    new = (inputs[2] + (inputs[0] + hidden[0]).sigmoid() * hidden[2]).tanh()
    return new + (inputs[1] + hidden[1]).sigmoid() * (state - new), state.new_empty(0)


def _replace_operators() -> None:
    with model.fitting("torch"), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        library = torch.library.Library("aten", "IMPL")
        _registered.append(library)
        for qualified in torch._C._dispatch_get_registrations_for_dispatch_key("CUDA") + COMPOSITE:
            name = qualified.removeprefix("aten::")
            if name != qualified and name.partition(".")[0] not in NATIVE and name != "copy_":
                library.impl(name, functools.partial(_kernel, qualified), "CUDA", allow_override=True)
        library.impl("copy_", _copy, "CUDA", allow_override=True)
        for key in ("CUDA", "AutogradCUDA"):
            library.impl("_thnn_fused_lstm_cell", _lstm_cell, key, allow_override=True)
            library.impl("_thnn_fused_gru_cell", _gru_cell, key, allow_override=True)


def _keep_from_choosing_the_devices_own() -> None:
    """cuDNN and the fused forms of attention have operators that the CPU lacks, so a script cannot turn them on."""

    def ignore(_: bool) -> None:
        pass

    for name in ("cudnn_enabled", "sdp_use_flash", "sdp_use_mem_efficient", "sdp_use_cudnn", "sdp_use_math"):
        getattr(torch._C, f"_set_{name}")(name == "sdp_use_math")
        setattr(torch._C, f"_set_{name}", ignore)
    vars(type(torch.backends.cudnn))["enabled"].setter = ignore


def _profile_the_host_only() -> None:
    """The device's side would need CUPTI, which reads a card's driver."""

    @model.wrap(torch.autograd.profiler.profile, "__init__")
    def start(original: Callable[..., None], self: Any, *args: Any, **kwargs: Any) -> None:
        original(self, *args, **kwargs)
        if self.use_device == "cuda":
            model.note("torch.profiler saw only the host. The device's times are in this report, and in --trace.")
            self.use_device, self.kineto_activities = None, {torch.autograd.ProfilerActivity.CPU}


def launch_without_graphs(compile_fx: Any) -> None:
    """Inductor's graphs need PyTorch's own pool, and would capture operators that run on the host."""

    @model.wrap(compile_fx, "cudagraphify")
    def cudagraphify(_: Any, function: Any, *_args: Any, **_kwargs: Any) -> Any:
        model.note("torch.compile ran without CUDA graphs, so its launches cost more than they would on a card.")
        return function


def fit(_: Any) -> None:
    if torch.version.cuda is None:
        return
    torch.cuda._lazy_call(_replace_operators)
    _keep_from_choosing_the_devices_own()
    _profile_the_host_only()
    # A backward pass then runs on the thread that has the script's line.
    torch.autograd.set_multithreading_enabled(False)
