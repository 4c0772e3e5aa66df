// A built OpenCL program on the modelled device, and the mapping of an NDRange onto a launch. The ICD and the
// launcher of lone kernels both stand on this.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "runtime/launch.hpp"
#include "toolchain/opencl/compiler.hpp"

namespace stridescope::opencl {

using Sizes = std::array<std::size_t, 3>;

// The units of a program, with the texts that reports quote, by file name.
struct Sources {
  std::vector<toolchain::OpenclUnit> units;
  std::map<std::string, std::string> texts;

  bool operator==(const Sources&) const = default;
};

class Executable {
 public:
  // Throws toolchain::OpenclBuildError if the program does not compile or link.
  explicit Executable(Sources sources);

  const std::string& log() const { return build_.log; }
  const std::vector<toolchain::OpenclKernel>& kernels() const { return build_.kernels; }
  // Decodes on first use. Throws Error if the kernel holds something that cannot be modelled.
  runtime::Function& function(const toolchain::OpenclKernel& kernel);

 private:
  Sources sources_;
  toolchain::OpenclBuild build_;
  std::unique_ptr<runtime::Module> module_;
};

struct NdRange {
  unsigned dimensions = 1;
  Sizes offset{0, 0, 0};
  Sizes global{1, 1, 1};
  std::optional<Sizes> local;
};

// The bytes of a value or of a buffer's address, or else the size of a __local argument.
struct ArgumentValue {
  std::vector<std::byte> bytes;
  std::uint64_t local_bytes = 0;
  std::optional<engine::Region> region;  // Of a sub-buffer, or of a buffer that kernels may only read or only write.
};

// An NDRange that OpenCL itself forbids.
class RangeError : public Error {
 public:
  enum class Cause : std::uint8_t { global_size, offset, work_group_size, work_item_size };

  RangeError(Cause cause, const std::string& message) : Error("{}", message), cause(cause) {}

  Cause cause;
};

// The most work-items in a group, for any kernel and for one.
std::size_t largest_work_group();
std::size_t largest_work_group(runtime::Function& function, const toolchain::OpenclKernel& kernel);

// The work-group that a null local size gets: it divides the range, and fills whole warps if it can.
Sizes choose_work_group(const Sizes& global, std::size_t most_items, const Sizes& largest, std::size_t warp_width);

// A launch with its own copy of the arguments, so that it can wait in a queue.
class RangeLaunch {
 public:
  // No size of the range may be 0. Throws RangeError.
  RangeLaunch(runtime::Function& function, const toolchain::OpenclKernel& kernel, const NdRange& range,
              std::span<const ArgumentValue> values);

  runtime::LaunchRequest request() const;

 private:
  runtime::LaunchRequest request_;
  std::vector<std::byte> arguments_;
};

}  // namespace stridescope::opencl
