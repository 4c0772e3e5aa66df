"""Fits Python's GPU libraries to the model as they are imported. Every Python process runs this, so it imports little."""

from __future__ import annotations

import os
import sys
from importlib import import_module

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from importlib.machinery import ModuleSpec
    from types import ModuleType

# After a module has run, the function of a file here that changes it.
HOOKS = {
    "cuda.bindings.cyruntime": ("cuda_bindings", "use_our_runtime"),
    "cupy": ("cupy", "fit"),
    "cupy.cuda.thrust": ("cupy", "sort_on_host"),
    "cupy.linalg": ("cupy", "solve_on_host"),
    "cupy.random": ("cupy", "draw_on_host"),
    "cupyx.jit._compile": ("cupy", "keep_lines"),
    "numba.cuda.cudaimpl": ("numba", "name_arrays"),
    "numba.cuda.dispatcher": ("numba", "describe_kernels"),
    "pycuda.compiler": ("pycuda", "describe_modules"),
    "torch": ("torch", "fit"),
    "torch._inductor.compile_fx": ("torch", "fit_inductor"),
    "torch._inductor.runtime.triton_heuristics": ("triton", "keep_inductors_trials_apart"),
    "triton.compiler.compiler": ("triton", "describe_kernels"),
    "triton.profiler.profile": ("triton", "profile_nothing"),
    "triton.runtime.autotuner": ("triton", "keep_trials_apart"),
    "triton.runtime.jit": ("triton", "cache_by_file"),
    "triton.testing": ("triton", "time_once"),
}

# What a library caches here holds line information and modelled times, so none of it goes where a card's run looks.
CACHES = {
    "cupy": ["CUPY_CACHE_DIR"],
    "pycuda": ["PYCUDA_CACHE_DIR"],
    "torch": ["TORCHINDUCTOR_CACHE_DIR", "TORCH_EXTENSIONS_DIR"],
    "triton": ["TRITON_CACHE_DIR"],
}

SETTINGS = {
    # CuPy's build of CUB holds machine code only.
    "cupy": {"CUPY_ACCELERATORS": ""},
    "torch": {
        # Each tensor is then an allocation of its own, with its own bounds.
        "PYTORCH_ALLOC_CONF": "backend:cudaMallocAsync",
        "PYTORCH_CUDA_ALLOC_CONF": "backend:cudaMallocAsync",
        # An extension is built for the device at hand, with its PTX.
        "TORCH_CUDA_ARCH_LIST": "native",
        # Inductor loads and times its kernels through Triton.
        "TORCHINDUCTOR_USE_STATIC_CUDA_LAUNCHER": "0",
        "TORCHINDUCTOR_USE_EXPERIMENTAL_BENCHMARKER": "0",
    },
}


def _prepare(library: str) -> None:
    for variable in CACHES.get(library, []):
        os.environ[variable] = os.path.join(os.environ["STRIDESCOPE_PYTHON_CACHE"], variable.lower())
        os.makedirs(os.environ[variable], exist_ok=True)
    os.environ.update(SETTINGS.get(library, {}))
    if "-lineinfo" not in (flags := os.environ.get("NVCC_APPEND_FLAGS", "")):
        os.environ["NVCC_APPEND_FLAGS"] = f"{flags} -lineinfo"
    wheels = [nvidia for folder in sys.path if os.path.isdir(nvidia := os.path.join(folder, "nvidia"))]
    folders = [os.path.join(nvidia, name, "lib") for nvidia in wheels for name in sorted(os.listdir(nvidia))]
    os.environ["STRIDESCOPE_WHEEL_LIBRARIES"] = ":".join(folders)


def _run_hook(module: ModuleType) -> None:
    file, function = HOOKS[module.__name__]
    with import_module(".model", __name__).fitting(module.__name__):
        getattr(import_module(f".{file}", __name__), function)(module)


class _HookedLoader:
    """Stands for a module's loader until the module runs."""

    def __init__(self, loader: object) -> None:
        self._loader = loader

    def __getattr__(self, name: str) -> object:
        return getattr(self._loader, name)

    def exec_module(self, module: ModuleType) -> None:
        module.__loader__ = module.__spec__.loader = self._loader  # type: ignore[assignment, union-attr]
        self._loader.exec_module(module)  # type: ignore[attr-defined]
        _run_hook(module)


class _Finder:
    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        if name in CACHES or name in ("cuda", "numba", "nvidia"):
            _prepare(name)
        if name not in HOOKS:
            return None
        for finder in sys.meta_path:
            spec = None if finder is self or not hasattr(finder, "find_spec") else finder.find_spec(name, path, target)
            if spec is not None:
                if spec.loader is not None:
                    spec.loader = _HookedLoader(spec.loader)  # type: ignore[assignment]
                return spec
        return None


def install() -> None:
    if "STRIDESCOPE_PYTHON_CACHE" in os.environ:
        sys.meta_path.insert(0, _Finder())
