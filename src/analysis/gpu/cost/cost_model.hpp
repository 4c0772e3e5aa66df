// The counters, caches and time of launches on one device:
//
//   const Occupancy fit = occupancy(gpu, {compiled.resources, threads, dynamic_shared_bytes});
//   launch.sms = gpu.sms, launch.blocks_per_sm = fit.blocks_per_sm;
//   const auto observer = model.observer(launch, compiled);
//   const Outcome outcome = engine::run(launch, {observer.get(), ...});
//   const Counters counters = observer->finish(outcome);
//   const Price cost = price(gpu, compiled, shape_of(launch), counters);
//   profile::Kernel record = describe(gpu, compiled, launch, counters, cost, names);
#pragma once

#include <cstdint>
#include <memory>

#include "analysis/gpu/array_names.hpp"
#include "analysis/gpu/cost/price.hpp"
#include "engine/launch.hpp"
#include "profile/profile.hpp"

namespace stridescope::analysis {

struct GridTrends;

// Observes one launch. A wrapper may forward changed events, if equal pattern ids still mean equal patterns.
// A global or constant access needs an allocation, whose `physical` places it in the caches.
class CostObserver : public engine::LaunchObserver {
 public:
  virtual Counters finish(const engine::Outcome& outcome) = 0;
};

// Lives as long as the device, so that L2 stays warm between launches. It measures one launch at a time.
class CostModel {
 public:
  // With `cold`, every launch starts with empty caches. The device must outlive this.
  CostModel(const device::Gpu& gpu, bool cold);
  ~CostModel();

  // The launch's `sms` and `threads` must be final. A dry run uses scratch caches,
  // which start empty, and leaves the device's own as they are.
  std::unique_ptr<CostObserver> observer(const engine::Launch& launch, const CompiledKernel& compiled);

  // For a dry run whose counters are to stand for the whole launch. Its SMs get their share of a scratch L2.
  std::unique_ptr<CostObserver> sample_observer(const engine::Launch& sample, const CompiledKernel& compiled);
  // Once those counters are scaled to the launch: puts their DRAM traffic right, and leaves L2 as the launch would.
  void finish_sample(const engine::Launch& launch, const GridTrends& trends, Counters& counters);
  // The same for an empty L2, which leaves the device's as it is.
  void preview_sample(const engine::Launch& launch, const GridTrends& trends, Counters& counters);
  // Leaves L2 about as a launch with these counters would.
  void note_unobserved(const Counters& counters);

  // A copy passes through L2 and leaves its last bytes there. A fill is a kernel, whose last bytes stay dirty.
  void note_transfer(const engine::Allocation& to, std::uint64_t offset, std::uint64_t bytes, bool is_fill = false);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

// A card lays textures and surfaces out in tiles, so their addresses here say little about coalescing.
inline bool is_texture_access(const engine::Site& site) {
  return site.is(engine::SiteKind::texture, engine::SiteKind::surface);
}

// The toolkit's barriers count their arrivals with atomics, which the program cannot change.
bool is_in_barrier(const engine::Kernel& kernel, std::uint32_t site);

// What the rows of a site's array must start at a multiple of. The lanes of a matrix load each name a row of 16 bytes.
inline unsigned alignment_of(const engine::Site& site) {
  return site.is(engine::SiteKind::matrix_access) ? 16 : site.width;
}

LaunchShape shape_of(const engine::Launch& launch);

// The record of one launch, lacking only its name and dialect.
profile::Kernel describe(const device::Gpu& gpu, const CompiledKernel& compiled, const engine::Launch& launch,
                         const Counters& counters, const Price& cost, const ArrayNames& names);

// Shows each line of a record with its machine code. Once for a kernel is enough, since records are merged.
void add_machine_code(const CompiledKernel& compiled, const Counters& counters, profile::Kernel& record);

}  // namespace stridescope::analysis
