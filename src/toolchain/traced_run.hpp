// Runs a compiler and learns what its result depends on, from the files that it really opened or looked for.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "support/process.hpp"
#include "toolchain/cache.hpp"

namespace stridescope::toolchain {

class Trace {
 public:
  // The compiler's temporary files go in `scratch`, and nothing in that folder counts as an input.
  explicit Trace(const std::filesystem::path& scratch);

  // The preprocessor then reads this text when it opens the file, which must exist.
  void substitute(const std::string& file, const std::string& text);
  // The command, with what makes it and its children write to this trace.
  process::Command around(process::Command command) const;
  // Once the commands have ended. Empty if they could not be traced.
  std::vector<Input> inputs() const;

 private:
  std::filesystem::path scratch_, log_;
  bool substitutes_ = false;
};

}  // namespace stridescope::toolchain
