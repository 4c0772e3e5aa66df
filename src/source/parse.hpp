// Runs clang's parser on one unit, in a process of its own, and caches what it finds.
#pragma once

#include <optional>

#include "source/facts.hpp"
#include "source/questions.hpp"

namespace stridescope::source {

bool is_cuda(const Unit& unit);

// CUDA is read as the device's compiler sees it, which includes the host's functions. Nothing if the parser fails.
std::optional<Facts> parse(const Unit& unit, int capability);
std::optional<Facts> parse(const OpenclText& program);

}  // namespace stridescope::source
