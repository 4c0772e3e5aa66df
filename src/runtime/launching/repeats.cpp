#include "runtime/launching/repeats.hpp"

#include <algorithm>
#include <bit>
#include <utility>

#include "engine/host_memory.hpp"
#include "engine/textures.hpp"

namespace stridescope::runtime {
namespace {

using engine::Allocation;
using engine::DeviceMemory;

constexpr std::size_t kMostRemembered = 8192, kMostRunsAlike = 4, kMostAllocations = 1024;
// Bytes for each warp instruction. Hashing the first costs next to nothing beside the launch; the second, a few times
// it.
constexpr double kCheapBytes = 0.25, kMostBytes = 256;
constexpr double kFreeBytes = 64 << 10;
constexpr std::uint64_t kTriesInARow = 4, kLargestUncheckedImage = 4 << 20;

// A fault of a stray pointer depends on what else is allocated.
bool depends_on_address_map(const engine::Kernel& kernel, const engine::Fault& fault) {
  using Kind = engine::Fault::Kind;
  const bool is_traced =
      fault.allocation != nullptr && kernel.sites[fault.site].origin.kind != engine::Origin::Kind::unknown;
  const bool is_on_chip = fault.space == engine::Space::shared || fault.space == engine::Space::local;
  return fault.kind == Kind::use_after_free || (fault.kind == Kind::out_of_bounds && !is_traced && !is_on_chip);
}

engine::ContentVersion command_of(const engine::ContentVersion& kernel, const engine::Launch& launch) {
  const Dim3 cluster = launch.cluster.value_or(Dim3());
  std::vector<std::uint64_t> words = {launch.grid.x,
                                      launch.grid.y,
                                      launch.grid.z,
                                      launch.block.x,
                                      launch.block.y,
                                      launch.block.z,
                                      launch.dynamic_shared_bytes,
                                      launch.blocks_per_sm,
                                      cluster.x,
                                      cluster.y,
                                      cluster.z,
                                      launch.stack_limit};
  words.insert(words.end(), launch.environment.begin(), launch.environment.end());
  for (const engine::Variable& variable : launch.shared_arguments)
    words.insert(words.end(), {variable.address, variable.size});
  for (const auto& [offset, region] : launch.argument_regions)
    words.insert(words.end(), {offset, region.size, region.readable, region.writable});
  const bool has_textures = launch.kernel->uses.textures && launch.textures != nullptr;
  return kernel.with(has_textures ? launch.textures->version() : engine::ContentVersion())
      .with_bytes(std::as_bytes(std::span(words)))
      .with_bytes(launch.arguments);
}

}  // namespace

bool may_talk_to_host(const engine::Launch& launch) {
  const auto talks = [](const engine::Site& site) {
    const bool is_far = site.space == engine::Space::global || site.space == engine::Space::generic;
    const bool is_ordered =
        site.is_fence || site.access == engine::AccessKind::atomic || site.order != engine::Order::weak;
    return is_far && (site.is_volatile || (is_ordered && site.scope == engine::Scope::system));
  };
  if (std::ranges::none_of(launch.kernel->sites, talks)) return false;
  if (const auto reachable = engine::reachable_allocations(launch))
    return std::ranges::any_of(*reachable, [](const engine::Touch& touch) { return touch.allocation->exposed; });
  bool any_exposed = false;
  launch.memory->for_each([&](const Allocation& allocation) { any_exposed |= allocation.exposed; });
  return any_exposed;
}

Allocation* Repeats::allocation_of(const Use& use) const {
  Allocation* const allocation = memory_.find(use.address);
  return allocation != nullptr && allocation->id == use.id ? allocation : nullptr;
}

Repeats::Version Repeats::canonical(const Version& version) const {
  const auto found = digests_.find(version);
  return found != digests_.end() ? found->second : version;
}

void Repeats::identify(Allocation& allocation) {
  const Version old = allocation.version;
  DeviceMemory::identify(allocation);
  // Fresh allocations of all sizes share the first version.
  if (!allocation.exposed && !old.is_digest() && old != Version()) digests_[old] = allocation.version;
}

bool Repeats::worth_digests(const Command& command) const {
  double bytes = 0;
  for (const Use& use : command.uses) {
    const Allocation* const allocation = allocation_of(use);
    if (allocation == nullptr || allocation->uncomputed) return false;
    if (use.written || allocation->exposed || !allocation->version.is_digest())
      bytes += static_cast<double>(allocation->size);
  }
  if (bytes <= kCheapBytes * command.instructions) return true;
  if (bytes > kFreeBytes + kMostBytes * command.instructions) return false;
  // A few launches after each power of four.
  const std::uint64_t power = command.misses == 0 ? 0 : 1ULL << (std::bit_width(command.misses) - 1) / 2 * 2;
  return command.misses - power < kTriesInARow;
}

void Repeats::find_run(const Command& command, Sighting& sighting) {
  Version key = *sighting.command;
  for (const Use& use : command.uses) {
    Allocation* const allocation = allocation_of(use);
    if (allocation == nullptr) return;
    if (!allocation->exposed) allocation->version = canonical(allocation->version);
    if (use.read) key = key.with(allocation->version);
  }
  const auto found = runs_.find(key);
  if (found == runs_.end()) return;
  for (const std::shared_ptr<Run>& run : found->second) {
    bool began_alike = true, can_skip = true;
    for (const Use& use : run->uses) {
      const Allocation* const allocation = allocation_of(use);
      const bool is_known = allocation != nullptr && !allocation->uncomputed &&
                            (!allocation->exposed || sighting.before.contains(allocation->id));
      const auto holds = [&](const Version& version) {
        return is_known && canonical(allocation->version) == canonical(version);
      };
      began_alike &= holds(use.before);
      can_skip &= !use.read || holds(use.before);
      can_skip &= !use.written || holds(use.after) || (use.image && holds(use.before) && !allocation->exposed);
    }
    if (can_skip) sighting.repeated = run;
    if (can_skip || began_alike) sighting.same_state = run;
    if (can_skip) return;
  }
}

void Repeats::note_versions(const engine::Launch& launch, Sighting& sighting) const {
  const auto note = [&](const Allocation& allocation) {
    if (!allocation.exposed && sighting.before.size() < kMostAllocations)
      sighting.before[allocation.id] = allocation.version;
  };
  if (const auto reachable = engine::reachable_allocations(launch)) {
    for (const engine::Touch& touch : *reachable) note(*touch.allocation);
  } else if (const auto known = commands_.find(*sighting.command); known != commands_.end()) {
    for (const Use& use : known->second.uses) {
      if (const Allocation* const allocation = allocation_of(use)) note(*allocation);
    }
  }
}

Repeats::Sighting Repeats::look_up(const Version& kernel, const engine::Launch& launch) {
  ++clock_;
  Sighting sighting;
  const engine::Facilities& uses = launch.kernel->uses;
  if (uses.clock || uses.heap || uses.child_launches || may_talk_to_host(launch)) return sighting;
  if (std::max({commands_.size(), runs_.size(), digests_.size() / 8}) > kMostRemembered) {
    commands_.clear();
    runs_.clear();
    digests_.clear();
  }
  sighting.command = command_of(kernel, launch);
  if (const auto known = commands_.find(*sighting.command); known != commands_.end()) {
    Command& command = known->second;
    find_run(command, sighting);
    if (!sighting.same_state && worth_digests(command)) {
      sighting.takes_digests = true;
      for (const Use& use : command.uses) {
        Allocation& allocation = *allocation_of(use);
        identify(allocation);
        sighting.before[use.id] = allocation.version;
      }
      find_run(command, sighting);
    }
    command.misses = sighting.same_state ? 0 : command.misses + 1;
  }
  if (!sighting.repeated) note_versions(launch, sighting);
  return sighting;
}

std::vector<engine::Touch> Repeats::skip(const Sighting& sighting) {
  std::vector<engine::Touch> touched;
  sighting.repeated->last_seen = clock_;
  for (const Use& use : sighting.repeated->uses) {
    Allocation& allocation = *allocation_of(use);
    touched.push_back({&allocation, use.read, use.written});
    if (use.written && canonical(allocation.version) != canonical(use.after))
      DeviceMemory::restore(allocation, use.image, canonical(use.after));
    defer_fills(allocation);
  }
  return touched;
}

void Repeats::defer_fills(Allocation& allocation) {
  if (!std::exchange(allocation.defers_fills, true)) deferred_.push_back({allocation.address, allocation.id});
}

void Repeats::settle() {
  for (const Use& use : std::exchange(deferred_, {})) {
    Allocation* const allocation = allocation_of(use);
    if (allocation == nullptr) continue;
    DeviceMemory::settle(*allocation);
    allocation->defers_fills = false;
  }
}

void Repeats::remember(const Sighting& sighting, const engine::Launch& launch, const engine::Outcome& outcome,
                       double instructions, std::shared_ptr<const Figures> figures) {
  if (!sighting.command || outcome.touched.size() > kMostAllocations || !outcome.printed.empty() ||
      std::ranges::any_of(outcome.touched,
                          [](const engine::Touch& touch) { return !touch.allocation->pools.empty(); }) ||
      std::ranges::any_of(outcome.faults,
                          [&](const engine::Fault& fault) { return depends_on_address_map(*launch.kernel, fault); })) {
    return;
  }
  if (const std::shared_ptr<Run>& known = sighting.same_state) {
    for (const Use& use : known->uses) {
      if (use.written) allocation_of(use)->version = canonical(use.after);
    }
    known->figures = std::move(figures);
    if (!sighting.repeated) keep_images(*known);
    known->last_seen = clock_;
    return;
  }

  auto run = std::make_shared<Run>(Run{{}, clock_, std::move(figures)});
  Version key = *sighting.command;
  bool knows_all = true;
  double written_bytes = 0;
  for (const auto& [allocation, read, written] : outcome.touched) {
    const auto before = sighting.before.find(allocation->id);
    knows_all &= before != sighting.before.end() && !allocation->uncomputed;
    run->uses.push_back({allocation->address, allocation->id, read, written});
    if (written) written_bytes += static_cast<double>(allocation->size);
    if (!knows_all) continue;
    run->uses.back().before = before->second;
    if (read) key = key.with(before->second);
  }
  Command& command = commands_[*sighting.command];
  const bool is_first = command.instructions == 0;
  command.uses = run->uses;
  command.instructions = instructions;
  if (!knows_all) return;

  const bool is_heavy = written_bytes <= kCheapBytes * instructions;
  for (Use& use : run->uses) {
    Allocation& allocation = *allocation_of(use);
    if (use.written) allocation.version = canonical(key.with(use.id, use.before));
    if (use.written && (sighting.takes_digests || is_heavy)) identify(allocation);
    use.after = allocation.version;
  }
  if (is_heavy && !is_first && command.misses < kTriesInARow) keep_images(*run);
  std::vector<std::shared_ptr<Run>>& alike = runs_[key];
  if (alike.size() == kMostRunsAlike) alike.pop_back();
  alike.insert(alike.begin(), std::move(run));
}

void Repeats::keep_images(Run& run) {
  for (Use& use : run.uses) {
    Allocation& allocation = *allocation_of(use);
    if (!use.written || use.image || allocation.exposed || canonical(use.before) == canonical(use.after)) continue;
    if (const auto kept = images_.find(allocation.version); kept != images_.end())
      use.image = kept->second.image.lock();
    if (use.image || !make_room(allocation.size, run.last_seen)) continue;
    if (allocation.size > kLargestUncheckedImage && allocation.size > engine::available_host_bytes() / 4) continue;
    use.image = DeviceMemory::image_of(allocation);
    KeptImage& kept = images_[allocation.version];
    image_bytes_ += allocation.size - kept.bytes;
    kept = {use.image, allocation.size};
  }
}

// Runs that have not come round since this one last did belong to an earlier loop.
bool Repeats::make_room(std::uint64_t bytes, std::uint64_t unused_since) {
  if (image_bytes_ + bytes <= image_budget_) return true;
  if (bytes > image_budget_ || clock_ < full_until_) return false;
  for (const auto& [key, alike] : runs_) {
    for (const std::shared_ptr<Run>& run : alike) {
      if (run->last_seen >= unused_since) continue;
      for (Use& use : run->uses) use.image.reset();
    }
  }
  std::erase_if(images_, [&](const auto& entry) {
    if (entry.second.image.expired()) image_bytes_ -= entry.second.bytes;
    return entry.second.image.expired();
  });
  const bool fits = image_bytes_ + bytes <= image_budget_;
  if (!fits) full_until_ = clock_ + runs_.size() / 8;
  return fits;
}

}  // namespace stridescope::runtime
