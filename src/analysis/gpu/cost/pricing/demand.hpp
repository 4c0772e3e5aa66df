// How long work keeps each part of the device busy.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

namespace stridescope::analysis {

enum class Server : std::uint8_t {
  // Each SM has its own.
  issue,
  fp32,
  multiply,
  alu,
  fp16,
  fp64,
  special,
  tensor,
  l1,
  constant,
  fill_link,
  write_link,
  // All SMs share these. Reads and writes take turns in the same slices of L2.
  l2_reads,
  l2_copies,  // Reads by cp.async, for which no warp waits at once.
  l2_writes,
  hot_atomics,
  dram_bytes,
  dram_pages,
};
inline constexpr std::size_t kServers = static_cast<std::size_t>(Server::dram_pages) + 1;
inline constexpr auto kFirstSharedServer = static_cast<std::size_t>(Server::l2_reads);

// In SM cycles.
struct Demand {
  std::array<double, kServers> cycles{};

  double operator[](Server server) const { return cycles[static_cast<std::size_t>(server)]; }
  double& operator[](Server server) { return cycles[static_cast<std::size_t>(server)]; }

  void add(const Demand& other, double times = 1) {
    for (std::size_t i = 0; i < kServers; ++i) cycles[i] += other.cycles[i] * times;
  }
};

}  // namespace stridescope::analysis
