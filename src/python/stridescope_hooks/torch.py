"""PyTorch's operators ship without PTX, so its CPU operators take their place, working on the device's memory."""

import contextlib
import functools
import warnings
from collections.abc import Callable
from typing import Any

import torch

from . import model
from .torch_costs import ATTENTION
from .torch_operators import operator_named

AS_ON_CPU = torch._C.DispatchKeySet(torch._C.DispatchKey.CPU)

# These launch no kernel.
NATIVE = {
    *("empty", "empty_strided", "resize_", "set_", "record_stream", "is_set_to", "is_pinned", "_pin_memory"),
    *("as_strided", "view", "unfold", "_reshape_alias", "view_as_real", "view_as_complex", "_local_scalar_dense"),
    *("_fused_sdp_choice", "_efficientzerotensor", "_use_cudnn_ctc_loss", "_use_miopen_ctc_loss"),
}
# These serve every device, but would choose a kernel of the device's own.
SHARED = ["convolution", "convolution_backward", "ldexp.Tensor", "ldexp.out", "ldexp_"]

_registered: list[Any] = []  # Operators last as long as their library.


def _kernel(qualified: str, /, *args: Any, **kwargs: Any) -> Any:
    return operator_named(qualified)(args, kwargs)


def _copy(target: torch.Tensor, source: torch.Tensor, non_blocking: bool = False) -> Any:
    operator = operator_named("aten::copy_")
    if not isinstance(source, torch.Tensor):
        return target.fill_(source)
    alike = all(getattr(target, fact)() == getattr(source, fact)() for fact in ("size", "is_conj", "is_neg"))
    plain = alike and target.dtype == source.dtype and target.is_contiguous() and source.is_contiguous()
    # What torch.compile uploads to trace its patterns is none of the script's traffic.
    with contextlib.nullcontext() if torch._guards.CompileContext.try_get() is None else model.tuning():
        if plain or target.device != source.device:
            return operator.own.redispatch(AS_ON_CPU, target, source, non_blocking)  # One kernel serves all devices.
        return operator((target, source), {})


def _sleep(cycles: int) -> None:
    stream = torch.cuda.current_stream().cuda_stream
    model.record_operator("torch.cuda._sleep", stream, [], [], model.Work(idle_cycles=cycles))


def _attention(
    query: Any, key: Any, value: Any, mask: Any = None, dropout: float = 0, is_causal: bool = False, **options: Any
) -> Any:
    """In one operator, as on a card, where the CPU has such a form."""
    is_plain = query.dim() == 4 and key.shape == value.shape and query.dtype == key.dtype == value.dtype
    if options.get("enable_gqa") and is_plain:
        key, value = (tensor.repeat_interleave(query.shape[1] // key.shape[1], 1) for tensor in (key, value))
    is_plain = is_plain and key.shape[:2] == query.shape[:2] and key.shape[3] == query.shape[3] and key.numel() > 0
    if is_plain and mask is None and dropout == 0 and all(tensor.stride(3) == 1 for tensor in (query, key, value)):
        return getattr(torch.ops.aten, ATTENTION)(query, key, value, 0, is_causal, scale=options.get("scale"))[0]
    steps = torch.ops.aten.scaled_dot_product_attention.default
    return steps.decompose(query, key, value, mask, dropout, is_causal, **options)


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
        registered = torch._C._dispatch_get_registrations_for_dispatch_key
        shared = {f"aten::{name}" for name in SHARED}.intersection(registered("CompositeExplicitAutograd"))
        for qualified in (*registered("CUDA"), *shared, f"aten::{ATTENTION}", f"aten::{ATTENTION}_backward"):
            name = qualified.removeprefix("aten::")
            if name != qualified and name.partition(".")[0] not in NATIVE and name != "copy_":
                library.impl(name, functools.partial(_kernel, qualified), "CUDA", allow_override=True)
        library.impl("copy_", _copy, "CUDA", allow_override=True)
        for key in ("CUDA", "AutogradCUDA"):
            library.impl("scaled_dot_product_attention", _attention, key, allow_override=True)
            library.impl("_thnn_fused_lstm_cell", _lstm_cell, key, allow_override=True)
            library.impl("_thnn_fused_gru_cell", _gru_cell, key, allow_override=True)


def _keep_from_choosing_the_devices_own() -> None:
    """cuDNN and the device's forms of attention have operators that the CPU lacks, so a script cannot turn them on."""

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


def fit_inductor(compile_fx: Any) -> None:
    @model.wrap(compile_fx, "fx_codegen_and_compile")
    def compile_graph(original: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        with model.tuning():  # It tries out its templates.
            return original(*args, **kwargs)

    # Inductor's graphs need PyTorch's own pool.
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
    torch._C._cuda_sleep = _sleep
    # A backward pass then runs on the thread that has the script's line.
    torch.autograd.set_multithreading_enabled(False)
