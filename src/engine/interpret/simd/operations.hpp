#pragma once

#include <map>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include "engine/code.hpp"

namespace stridescope::engine::simd {

// A function of each lane's operands, ready to run for a whole warp.
struct Operation {
  Handler run = nullptr;
  RegisterClass result = RegisterClass::word;
  std::vector<RegisterClass> operands;
  TaintRule taint = TaintRule::compute;
  Opcode opcode = Opcode::other;
};

using Operations = std::map<std::string, Operation, std::less<>>;

// The version for the host's best instruction set, or null. Names follow PTX: "add.b32", "lt.f64".
const Operation* find_operation(std::string_view name);

template <class T>
inline constexpr RegisterClass kClassOf = std::is_same_v<T, bool> ? RegisterClass::predicate
                                          : sizeof(T) == 8        ? RegisterClass::wide
                                                                  : RegisterClass::word;

}  // namespace stridescope::engine::simd
