// A call of one of NVIDIA's libraries. The host computes it, as a command in a stream, and its time is estimated.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "engine/content_version.hpp"
#include "frontends/cuda/core/api.hpp"
#include "frontends/cuda/libraries/roofline.hpp"

namespace stridescope::cuda::libraries {

// Device memory that a call touches, in runs of one length.
struct Operand {
  std::string_view name;  // As the library's manual has it. A literal.
  std::uint64_t address = 0, run_bytes = 0;
  std::uint64_t runs = 1, run_pitch = 0;

  std::uint64_t span() const { return runs == 0 || run_bytes == 0 ? 0 : (runs - 1) * run_pitch + run_bytes; }
};

struct Call {
  std::vector<Operand> reads, writes;
  Effort effort;
  // Empty if the host has already put the results in place.
  std::function<void()> compute;
  // If set, stands for all that the result depends on but the memory that is read. A repeat is then not computed again.
  std::function<engine::ContentVersion()> command;
  bool returns_to_host = false;  // The call then waits for its result.
};

// Throws BadOperand, after reporting it, if an operand lies outside its allocation. The call is named after the entry
// point, unless a name is given.
void queue(cudaStream_t stream, Call call, std::string name = {});
struct BadOperand {};

void check_bounds(const Operand& operand);
// For what decides which memory a call touches. The stream's earlier work must have run.
std::span<const std::byte> read_now(cudaStream_t stream, const Operand& operand);

// The host's way to an operand's first byte, for a call's `compute`.
std::byte* bytes_of(const Operand& operand);

// For a call's `compute`: reports the bytes of an operand that nothing has written.
void expect_written(const Operand& operand);

// Thrown for a call that the library would refuse, with the library's own status.
struct Failed {
  int status = 0;
  std::string detail;
};

// What a library's entry points return for each thing that can go wrong, and what it calls its statuses.
struct Statuses {
  int execution_failed = 0;
  std::string_view (*name)(int) = nullptr;
};

// Runs the body of an entry point under the lock, reports a failure, and returns the library's status.
int entry_point(const Statuses& statuses, Body body, const char* entry);
// Ends the run at a use of the entry point in progress that has no stand-in.
[[noreturn]] void unsupported_use(std::string_view use);

}  // namespace stridescope::cuda::libraries
