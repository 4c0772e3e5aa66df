#include "report/library_calls.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "support/format.hpp"

namespace stridescope::report {

std::vector<std::string> library_call_lines(const advice::Context& context) {
  constexpr double kOperationsForAByte = 4;  // Below this, the rate of arithmetic says little.
  std::vector<profile::LibraryCalls> all = context.profile().library_calls;
  std::ranges::stable_sort(all, std::ranges::greater(), &profile::LibraryCalls::estimated_ns);
  std::vector<std::string> lines;
  for (const profile::LibraryCalls& calls : all) {
    const std::string rate = calls.operations > kOperationsForAByte * calls.bytes
                                 ? format_number(calls.operations / calls.estimated_ns / 1000) + " TFLOP/s"
                                 : format_bytes(calls.bytes);
    lines.push_back(fmt::format(
        "{}{}: about {}{} ({})", calls.name, calls.where.line == 0 ? "" : " at " + context.place(calls.where),
        format_duration(calls.estimated_ns),
        calls.calls > 1 ? " in " + counted(static_cast<double>(calls.calls), "call") : "", rate));
  }
  return lines;
}

}  // namespace stridescope::report
