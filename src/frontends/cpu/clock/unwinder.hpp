// Finds a sample's chain of calls from its registers and its copy of the stack, with the unwind tables that every
// compiler leaves for exceptions. So it needs neither frame pointers nor debug information.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <string_view>
#include <vector>

#include "frontends/cpu/clock/samples.hpp"

namespace stridescope::cpu {

// As a mask of the kernel's register numbers: the general ones, the stack pointer and the program counter.
#if defined(__x86_64__)
inline constexpr std::uint64_t kSampledRegisters = 0xff01ff;
#else
inline constexpr std::uint64_t kSampledRegisters = (1ULL << 33) - 1;
#endif

// An address as the file's own tables count it. The name lives as long as the unwinder.
struct CodeAddress {
  std::string_view file;
  std::uint64_t address = 0;

  auto operator<=>(const CodeAddress&) const = default;
};

class Unwinder {
 public:
  explicit Unwinder(std::vector<ProcessEvent> events);
  ~Unwinder();

  // The innermost first. A caller's address lies in its call instruction.
  std::vector<CodeAddress> unwind(const Sample& sample);

 private:
  class AddressSpace;
  using Mappings = std::vector<CodeMapping>;

  // By process, and by the time from which they hold.
  std::map<std::pair<std::uint32_t, std::uint64_t>, Mappings> mappings_;
  std::map<Mappings, std::unique_ptr<AddressSpace>> spaces_;
};

}  // namespace stridescope::cpu
