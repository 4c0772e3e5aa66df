// The host program's own lines and variables. This process only takes stacks; the command resolves them.
#pragma once

#include <array>
#include <compare>
#include <cstdint>
#include <deque>
#include <string>
#include <unordered_map>

#include "engine/device_memory.hpp"
#include "support/source_line.hpp"

namespace stridescope::runtime {

struct Stack {
  std::array<void*, 16> returns{};  // Innermost first, then nulls.
  SourceLine script;                // Where an interpreter made the call.

  auto operator<=>(const Stack&) const = default;
};

// Cheap.
Stack current_stack();
// For an interpreter: tells the line of the calling thread's script, or else line 0.
void set_script_line(SourceLine (*line)());

// These two ask the command once for each stack. Hold Context::lock().
// The innermost call that the program's own source makes. Empty if it has no line information.
SourceLine program_line(const Stack& stack);
// The variable that the call allocates, or else "allocated at main.cu:12". Empty without line information.
std::string variable_allocated_at(const Stack& stack);

// The file of the program or library that holds an address, or nothing.
std::string binary_holding(const void* address);

// What the host program calls its allocations.
class HostNames {
 public:
  // Takes the calling thread's stack as the allocation's origin.
  void remember(const engine::Allocation& allocation);
  // The name outlasts this for a while, so that a use after free has one.
  void forget(const engine::Allocation& allocation);
  std::string name_of(const engine::Allocation& allocation) const;

 private:
  std::unordered_map<std::uint32_t, Stack> origins_;
  std::deque<std::uint32_t> forgotten_;
};

}  // namespace stridescope::runtime
