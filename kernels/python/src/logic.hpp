#pragma once

#include <nanobind/nanobind.h>

namespace stridescope::kernels::python {

// Adds Circuit, Simulator and AssertionFailure.
void define_logic(nanobind::module_& module);

}  // namespace stridescope::kernels::python
