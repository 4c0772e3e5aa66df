"""cuda.bindings holds a static copy of NVIDIA's runtime, which CuPy and others call through Cython's capsules."""

import ctypes
import sys
from typing import Any

from . import model


def use_our_runtime(cyruntime: Any) -> None:
    major = sys.modules["cuda.bindings"].__version__.partition(".")[0]
    if major not in ("12", "13"):
        raise TypeError(f"it is made for CUDA {major}")
    runtime = model.library(f"libcudart.so.{major}")
    point = ctypes.PYFUNCTYPE(ctypes.c_int, ctypes.py_object, ctypes.c_void_p)(
        ("PyCapsule_SetPointer", ctypes.pythonapi)
    )
    # CUDA 12's header gives these names to later revisions.
    revised = ("cudaGetDeviceProperties", "cudaStreamGetCaptureInfo") if major == "12" else ()
    for name, capsule in cyruntime.__pyx_capi__.items():
        if function := getattr(runtime, f"{name}_v2" if name in revised else name, None):
            point(capsule, ctypes.cast(function, ctypes.c_void_p))
