#pragma once

#include <map>
#include <string>
#include <vector>

namespace stridescope::opencl {

// Gives file names to sources that reach the driver as strings. The same text always gets the same name.
class SourceNames {
 public:
  // A file near the program that holds this text, or else "generated/KERNEL.cl" after its first
  // kernel. That name stays the same when the text is edited, so two profiles can be compared.
  std::string name_of(const std::string& text, const std::vector<std::string>& options);

 private:
  std::map<std::string, std::string> names_;  // By text.
  std::map<std::string, unsigned> uses_;      // By kernel.
};

}  // namespace stridescope::opencl
