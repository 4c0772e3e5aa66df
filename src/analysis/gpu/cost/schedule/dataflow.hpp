// Which PTX instructions feed which. Compilers write nearly every register once, so the order of execution is ignored.
#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <vector>

#include "engine/kernel.hpp"

namespace stridescope::analysis {

using SiteSet = std::vector<bool>;

// An access to memory other than the kernel's parameters.
inline bool touches_memory(const engine::Site& site) {
  return site.access != engine::AccessKind::none && site.space != engine::Space::parameter;
}

class Dataflow {
 public:
  using Filter = std::function<bool(std::uint32_t site)>;

  explicit Dataflow(const engine::Kernel& kernel);

  std::span<const std::uint32_t> writers(std::uint32_t reg) const { return writers_[reg]; }
  std::span<const std::uint32_t> readers(std::uint32_t reg) const { return readers_[reg]; }

  // The sites that these registers' values come from, or go to. A site that `passes` refuses is left out, and ends its
  // path.
  SiteSet sources_of(std::vector<std::uint32_t> registers, const Filter& passes) const;
  SiteSet uses_of(std::vector<std::uint32_t> registers, const Filter& passes) const;

  // The arithmetic that makes the values which the kernel stores, or by which it decides. The rest only finds addresses
  // and counts trips.
  SiteSet work_on_data() const;

 private:
  using Links = std::vector<std::vector<std::uint32_t>>;

  SiteSet follow(std::vector<std::uint32_t> registers, const Links& links,
                 std::vector<std::uint32_t> engine::Site::* onward, const Filter& passes) const;

  const engine::Kernel& kernel_;
  Links writers_, readers_;  // By register.
};

}  // namespace stridescope::analysis
