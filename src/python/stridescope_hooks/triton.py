"""Triton's kernels get their names and lines, and its benchmarks the model's time."""

import contextlib
import hashlib
import re
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from . import model


def _parameters(name: str, kind: Any) -> Iterator[str]:
    """One name for each of the kernel's parameters that an argument becomes."""
    if isinstance(kind, tuple):
        for index, member in enumerate(kind):
            yield from _parameters(f"{name}[{index}]", member)
    elif shape := re.match(r"tensordesc\w*<[^[]*\[([^]]*)\]", kind):
        yield name
        axes = range(shape[1].count(",") + 1)
        yield from (f"{name}.{field}[{axis}]" for field in ("shape", "strides") for axis in axes)
    elif kind != "constexpr":
        yield name


def _with_true_lines(ptx: str) -> str:
    """LLVM counts on through the lines of inline assembly as if they stood in the script."""
    blocks = re.compile(r"// begin inline asm.*?// end inline asm", re.DOTALL)
    return blocks.sub(lambda block: re.sub(r"\n\s*\.loc\b.*", "", block[0]), ptx)


def _form(kernel: Any) -> dict[str, object]:
    source = kernel.src
    constants = getattr(source, "constants", {}).items()
    named = {
        source.fn.arg_names[path[0]]: getattr(value, "value", value) for path, value in constants if len(path) == 1
    }
    return {**named, "num_warps": kernel.metadata.num_warps, "num_stages": kernel.metadata.num_stages}


def describe_kernels(compiler: Any) -> None:
    @model.wrap(compiler.CompiledKernel, "_init_handles")
    def load(original: Callable[[Any], None], self: Any) -> None:
        if self.module is not None:
            return
        with model.fitting("triton"):
            # Each form of a kernel has a symbol of its own, so that their figures are not added up.
            name, symbol = self.name, f"{self.name}_{self.hash[:8]}"
            ptx = re.sub(rf"(\.entry\s+){name}\b", rf"\g<1>{symbol}", _with_true_lines(self.asm["ptx"]))
            names = [part for item in self.src.signature.items() for part in _parameters(str(item[0]), item[1])]
            form = ", ".join(f"{key}={value}" for key, value in _form(self).items())
            options = [] if getattr(self.metadata, "enable_fp_fusion", True) else ["--fmad=false"]
            model.describe_kernel(self.kernel, [ptx], "triton", symbol, name, names, options, form)
        self.name = symbol
        try:
            original(self)
        finally:
            self.name = name


def cache_by_file(jit: Any) -> None:
    """Triton's key leaves out the file, so a script that has moved would get the lines of its old place."""
    original = jit.JITFunction.cache_key.fget

    def cache_key(self: Any) -> str:
        return hashlib.sha256(repr((original(self), self.fn.__code__.co_filename)).encode()).hexdigest()

    jit.JITFunction.cache_key = property(cache_key)


def time_once(testing: Any) -> None:
    """The model gives the same time at each repetition."""

    def measure(
        fn: Callable[[], object],
        grad_to_none: Sequence[Any] | None = None,
        quantiles: Sequence[float] | None = None,
        return_mode: str = "mean",
    ) -> float | list[float]:
        def run() -> None:
            for tensor in grad_to_none or ():
                tensor.grad = None
            fn()

        time = model.cold_time_ms(run)
        if quantiles is not None:
            return [time] * len(quantiles) if len(quantiles) > 1 else time
        return [time] if return_mode == "all" else time

    @model.wrap(testing, "do_bench")
    def do_bench(_: Any, fn: Callable[[], object], warmup: int = 0, rep: int = 0, *args: Any, **kwargs: Any) -> Any:
        return measure(fn, *args, **kwargs)

    @model.wrap(testing, "do_bench_cudagraph")
    def do_bench_cudagraph(_: Any, fn: Callable[[], object], rep: int = 0, *args: Any, **kwargs: Any) -> Any:
        return measure(fn, *args, **kwargs)


@contextlib.contextmanager
def _trials(name: str) -> Iterator[None]:
    with model.tuning():
        yield
    model.note(f"The configurations that the autotuner tried for {name} were checked, but only its choice is reported.")


def keep_trials_apart(autotuner: Any) -> None:
    @model.wrap(autotuner.Autotuner, "_bench")
    def bench(original: Callable[..., Any], self: Any, *args: Any, **kwargs: Any) -> Any:
        with _trials(self.base_fn.__name__):
            return original(self, *args, **kwargs)


def keep_inductors_trials_apart(heuristics: Any) -> None:
    @model.wrap(heuristics.CachingAutotuner, "bench")
    def bench(original: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        with _trials("torch.compile"):
            return original(*args, **kwargs)


def profile_nothing(proton: Any) -> None:
    """Proton would need CUPTI, which reads a card's driver."""

    def ignore(*_args: Any, **_kwargs: Any) -> None:
        model.note("Proton saw nothing, and wrote no file. The device's times are in this report, and in --trace.")

    for name in ("start", "activate", "deactivate", "finalize"):
        model.wrap(proton, name)(ignore)
