// What stridescope-logic does, once its options are parsed.
#pragma once

#include <cstdint>
#include <iosfwd>
#include <optional>
#include <string>
#include <vector>

namespace stridescope::kernels::logic {

struct Options {
  std::string circuit;
  std::vector<std::string> stimulus_files;
  std::optional<std::uint64_t> cycles, seed, stimuli;
  std::vector<std::string> held, pulsed;
  std::uint64_t shown = 0;
  std::string vcd;
  std::vector<std::string> signals;
  bool signatures = false, quiet = false, x_is_zero = false, cuda = false, list = false, no_assertions = false;
};

// Returns false if an assertion fails. Throws an exception whose message is for the user.
bool simulate(const Options& options, std::istream& in, std::ostream& out, std::ostream& notes);

}  // namespace stridescope::kernels::logic
