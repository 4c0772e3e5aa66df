// Names the arrays of one launch as the kernel's source names them.
#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <string>

#include "engine/launch.hpp"

namespace stridescope::analysis {

// A parameter, or a member of one ("p.data"), by its byte offset in the kernel's arguments.
struct ArgumentName {
  std::uint32_t offset = 0;
  std::string name;
  std::string type;  // Of a parameter, as the source declares it: "unsigned int*".
};

// Cheap to make and slow to ask: key counters by site and allocation, and ask for names when the launch has ended.
class ArrayNames {
 public:
  // What the host program calls an allocation, or "".
  using HostName = std::function<std::string(const engine::Allocation&)>;

  // The launch and the arguments, which are sorted by offset, must outlive this.
  explicit ArrayNames(const engine::Launch& launch, std::span<const ArgumentName> arguments = {},
                      HostName host_name = {});

  // The array that a site touched; never empty. In global and constant memory `allocation` says where the access
  // fell, and is null for a wild pointer. In shared and local memory `address` does, as in Access::base.
  std::string name(std::uint32_t site, engine::Space space, const engine::Allocation* allocation,
                   std::uint64_t address = 0) const;
  std::string name(const engine::Access& access) const {
    return name(access.site, access.space, access.allocation, access.base);
  }
  std::string name(const engine::Fault& fault) const;

  // The name of an allocation, whatever instruction touches it.
  std::string name(const engine::Allocation& allocation) const;
  // The name of what lies at an address of shared or local memory.
  std::string on_chip_name(engine::Space space, std::uint64_t address) const;

  // Whether a site's pointer is a parameter that is declared to point to structs.
  bool holds_structs(std::uint32_t site) const;

 private:
  std::string argument_at(std::uint32_t offset, const engine::Allocation* allocation) const;
  std::uint64_t argument_word(std::uint32_t offset) const;

  const engine::Launch* launch_;
  std::span<const ArgumentName> arguments_;
  HostName host_name_;
};

}  // namespace stridescope::analysis
