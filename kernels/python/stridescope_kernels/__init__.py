"""Exact integer matrix products for NumPy, PyTorch and CuPy, DES key schedules and logic simulation."""

from stridescope_kernels._native import (
    AssertionFailure,
    Circuit,
    Simulator,
    des_schedules,
    has_cuda,
    matmul,
    set_num_threads,
)

__all__ = ["AssertionFailure", "Circuit", "Simulator", "des_schedules", "has_cuda", "matmul", "set_num_threads"]
