// Checks, runs, prices and records one launch. queues/ decides when.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "analysis/gpu/ordering/footprint.hpp"
#include "engine/launch.hpp"
#include "profile/faults.hpp"
#include "runtime/module.hpp"

namespace stridescope::runtime {

using engine::Pause;

struct LaunchRequest {
  Dim3 grid, block;  // The grid counts blocks.
  std::uint64_t dynamic_shared_bytes = 0;
  // The most that the program has been granted. Empty: whatever the device gives a block without being asked.
  std::optional<std::uint64_t> dynamic_shared_limit;
  bool cooperative = false;  // All blocks must be resident at once.
  std::optional<Dim3> cluster;
  bool allows_large_clusters = false;  // Of more blocks than every device takes.

  // As in engine::Launch.
  std::span<const std::byte> arguments;
  std::vector<engine::Variable> shared_arguments;
  std::map<std::uint32_t, engine::Region> argument_regions;
  std::uint32_t stack_limit = ~0U;
  std::vector<std::uint32_t> environment;
  const engine::Textures* textures = nullptr;
  std::string* printed = nullptr;  // If set, the kernel's printf output is added to it and not written.
  std::function<bool(Pause)> park;
  bool parks_when_busy = false;
  double start_ns = 0;
  bool wants_footprint = false;
  std::size_t most_pending_children = 2048;
};

// Why the device could not hold a launch.
struct Refusal {
  using Resource = profile::LaunchResource;

  Resource resource = Resource::grid_size;
  std::string message;
};

struct LaunchResult {
  std::optional<Refusal> refusal;  // If set, nothing ran.
  engine::Outcome::End end = engine::Outcome::End::finished;
  // With its children.
  double duration_ns = 0;
  double bus_ns = 0;              // What the host's memory adds to that.
  double device_share = 0;        // Of the kernel that needs most.
  analysis::Footprint footprint;  // Of the blocks that were observed.
  bool footprint_is_whole = false;
  std::vector<engine::Touch> touched;  // Whether or not it had to run.
};

// How many blocks one SM holds at once, which may be 0. Only the block and the shared memory of the request count.
std::uint32_t resident_blocks(Function& function, const LaunchRequest& request);

// For a queue that must answer before the launch runs. A refusal goes into the report, whatever the program does
// with the error code.
std::optional<Refusal> refuse(Function& function, const LaunchRequest& request);

// Puts a refusal that a front end made itself into the report.
void record_refusal(Function& function, const Refusal& refusal);

// Calls refuse() itself, and writes the kernel's printf output. Throws Error for what cannot be modelled.
LaunchResult launch(Function& function, const LaunchRequest& request);

}  // namespace stridescope::runtime
