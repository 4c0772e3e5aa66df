// What earlier launches of one kernel showed, from which those that are not observed take their counters.
#pragma once

#include <deque>
#include <map>
#include <memory>
#include <optional>
#include <vector>

#include "analysis/gpu/cost/sampling/scaling.hpp"
#include "engine/short_loops.hpp"
#include "runtime/launching/budget.hpp"

namespace stridescope::runtime {

struct Priced;

// The counters of an observed launch. They outlive its allocations.
class Reference {
 public:
  explicit Reference(analysis::Counters counters);
  Reference(const Reference&) = delete;
  Reference& operator=(const Reference&) = delete;

  const analysis::Counters& counters() const { return counters_; }
  // With the allocations of another launch, where it has them. The others point into this object.
  analysis::Counters counters_for(const engine::Launch& launch) const;

 private:
  analysis::Counters counters_;
  std::deque<engine::Allocation> stand_ins_;
};

// Launches of about one shape whose accesses spread alike.
struct LaunchKind {
  std::shared_ptr<const Reference> reference;  // Null until one has been observed.
  Acquaintance acquaintance;
  std::optional<analysis::AccessSignature> signature;  // From a survey of the reference's launch, if there was one.
  // Of launches that were scaled from the reference, by their setting and their executions.
  std::map<engine::ContentVersion, std::shared_ptr<const Priced>> prices;
};

// How much a launch does.
struct LaunchSize {
  double work = 0;              // Infinite if only a large lower bound is known.
  double short_block_work = 0;  // Of one block, with its loops as short as they can be made.
  double survey_work = 0;
  double instructions = 0;  // By warps; 0 if unknown.
};

// Launches of one shape with the same scalar arguments, on arrays of the same sizes.
struct LaunchVariant {
  std::shared_ptr<LaunchKind> kind;
  std::optional<LaunchSize> size;
  // Of the latest one.
  double blocks = 1;
  analysis::Executions executions;
  bool is_lower_bound = false;
};

// Stands for a launch's shape and the sizes and alignments of its arrays.
engine::ContentVersion setting_of(const engine::Launch& launch);

class KernelHistory {
 public:
  explicit KernelHistory(const engine::Kernel& kernel) : kernel_(kernel), has_loops_(engine::has_loops(kernel)) {}

  const engine::ContentVersion& identity() const { return identity_; }
  bool has_loops() const { return has_loops_; }
  engine::ShortLoops& short_loops();

  std::shared_ptr<LaunchVariant> variant_of(const engine::Launch& launch);
  // The latest variant of about this shape that has run, or null.
  std::shared_ptr<const LaunchVariant> neighbour_of(const engine::Launch& launch);
  void ran(const engine::Launch& launch, std::shared_ptr<const LaunchVariant> variant);
  // The kind that a survey shows the launch to be of. If there is none, a new one.
  std::shared_ptr<LaunchKind> kind_like(const engine::Launch& launch, const analysis::AccessSignature& signature);

  std::uint64_t launches = 0, launches_at_survey = 0;
  double computed_work = 0, unobserved_instructions = 0;

 private:
  struct Family {
    std::vector<std::shared_ptr<LaunchKind>> kinds;  // The most recently used first.
    std::shared_ptr<const LaunchVariant> latest;
  };

  Family& family_of(const engine::Launch& launch);

  const engine::Kernel& kernel_;
  bool has_loops_;
  engine::ContentVersion identity_ = engine::ContentVersion::unique();
  std::unique_ptr<engine::ShortLoops> short_loops_;
  std::map<std::pair<Dim3, int>, Family> families_;
  std::map<engine::ContentVersion, std::shared_ptr<LaunchVariant>> variants_;
};

}  // namespace stridescope::runtime
