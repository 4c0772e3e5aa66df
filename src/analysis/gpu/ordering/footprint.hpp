// The bytes that a command reads and writes, and the observer that collects them from a launch.
#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "analysis/gpu/ordering/byte_set.hpp"
#include "engine/launch.hpp"
#include "support/source_line.hpp"

namespace stridescope::analysis {

enum class UseKind : std::uint8_t {
  read,
  write,
  atomic_read,
  atomic_write,
  signal,  // A write that is meant for whoever polls it, the host included.
  poll,    // A read in a loop that sees the writes of others.
};

constexpr bool writes(UseKind kind) {
  return kind == UseKind::write || kind == UseKind::atomic_write || kind == UseKind::signal;
}

struct Use {
  std::uint32_t allocation = 0;  // Its id; 0 for the host's ordinary memory.
  UseKind kind = UseKind::read;
  std::shared_ptr<const ByteSet> bytes;    // Never empty.
  std::shared_ptr<const SourceLine> line;  // In a kernel, one of the lines that do it.
};

using Footprint = std::vector<Use>;

// For each site, whether it polls: only a kernel with such a site can wait for others.
std::vector<bool> polling_sites(const engine::Kernel& kernel);

class FootprintObserver final : public engine::LaunchObserver {
 public:
  explicit FootprintObserver(const engine::Launch& launch);
  ~FootprintObserver() override;

  engine::Observer& observer(unsigned thread) override;
  // It may have observed several runs of parts of the launch.
  Footprint finish();
  bool saw_every_block() const;

 private:
  class Collector;

  const engine::Launch& launch_;
  const engine::Kernel& kernel_;
  std::vector<bool> polls_;
  std::vector<std::unique_ptr<Collector>> collectors_;
};

}  // namespace stridescope::analysis
