// Finds launches that would do exactly what an earlier one did, and gives memory the same contents without them.
//
// A launch is a function of its command and of the allocations that it reads, whose contents have versions. What it
// writes gets a version that follows from those, so a loop that clears or uploads its data comes round to the same
// versions at no cost. Other loops come round to the same bytes, which digests reveal; these are taken less and less
// often while they reveal nothing. Outputs are copied only once a state has come round, and put back only when needed.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <vector>

#include "engine/launch.hpp"

namespace stridescope::runtime {

struct Figures;

// Whether the host could see or steer the launch while it runs.
bool may_talk_to_host(const engine::Launch& launch);

class Repeats {
  using Version = engine::ContentVersion;

  struct Use {
    std::uint64_t address = 0;
    std::uint32_t id = 0;
    bool read = false, written = false;
    Version before, after;
    std::shared_ptr<const engine::Image> image;  // Of `after`.
  };

 public:
  // One execution that is remembered.
  struct Run {
    std::vector<Use> uses;
    std::uint64_t last_seen = 0;
    std::shared_ptr<const Figures> figures;  // The caller's.
  };

  // What is known of a launch before it runs.
  class Sighting {
   public:
    // Set if the launch may be skipped.
    std::shared_ptr<Run> repeated;

   private:
    friend class Repeats;
    std::optional<Version> command;           // Empty if the launch depends on more than memory.
    std::shared_ptr<Run> same_state;          // It began as this one does, but its outputs were not kept.
    std::map<std::uint32_t, Version> before;  // By id.
    bool takes_digests = false;
  };

  // `image_budget` bounds the bytes of the outputs that are kept.
  Repeats(engine::DeviceMemory& memory, std::uint64_t image_budget) : memory_(memory), image_budget_(image_budget) {}

  // `kernel` stands for the code, and for whatever else the caller wants launches told apart by.
  Sighting look_up(const Version& kernel, const engine::Launch& launch);
  // Leaves memory as the repeated launch would. Returns what that would touch.
  std::vector<engine::Touch> skip(const Sighting& sighting);
  // Lets fills of an allocation wait for `settle`.
  void defer_fills(engine::Allocation& allocation);
  // Call it before any launch runs, even a dry one.
  void settle();
  // After the launch has run to its end, with no other work in between. `instructions` were its warps'.
  void remember(const Sighting& sighting, const engine::Launch& launch, const engine::Outcome& outcome,
                double instructions, std::shared_ptr<const Figures> figures);

 private:
  struct Command {
    std::vector<Use> uses;  // Of its latest run, without images.
    double instructions = 0;
    std::uint64_t misses = 0;  // In a row.
  };

  engine::Allocation* allocation_of(const Use& use) const;
  Version canonical(const Version& version) const;
  void identify(engine::Allocation& allocation);
  bool worth_digests(const Command& command) const;
  void find_run(const Command& command, Sighting& sighting);
  void note_versions(const engine::Launch& launch, Sighting& sighting) const;
  void keep_images(Run& run);
  bool make_room(std::uint64_t bytes, std::uint64_t unused_since);

  engine::DeviceMemory& memory_;
  std::uint64_t image_budget_;
  std::uint64_t clock_ = 0;  // Counts launches.
  std::map<Version, Command> commands_;
  std::map<Version, std::vector<std::shared_ptr<Run>>> runs_;  // By command and the versions that it read.
  std::map<Version, Version> digests_;                         // Of contents that had another version first.
  struct KeptImage {
    std::weak_ptr<const engine::Image> image;
    std::uint64_t bytes = 0;
  };
  std::map<Version, KeptImage> images_;
  std::uint64_t image_bytes_ = 0, full_until_ = 0;
  std::vector<Use> deferred_;  // Allocations that may be out of date.
};

}  // namespace stridescope::runtime
