// What the proposals for one launch know about its code and its threads, each part worked out when first asked for.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "replay/gpu/evaluator.hpp"
#include "replay/gpu/restate/loops.hpp"

namespace stridescope::replay {

class Study {
 public:
  Study(EditEvaluator& launch_evaluator, const std::vector<Array>& launch_arrays);

  EditEvaluator& evaluator;
  const MeasuredLaunch& measured;
  const engine::Kernel& kernel;
  const std::vector<Array>& arrays;
  const analysis::Dataflow flow;
  const std::vector<LoopFacts> loops;
  const analysis::SiteSet indirect;  // The accesses whose addresses come from what each lane has loaded.

  // Of a block in the middle of the grid. Null if the budget allows no run.
  const Survey* survey();
  // Of the block next to that one.
  std::optional<Survey> survey_of_neighbour(unsigned dimension);

  const LoopFacts* innermost_loop_of(std::uint32_t site) const;
  // How far a site's address moves in one trip of the source's loop, if it moves regularly.
  std::optional<double> element_step(std::uint32_t site);
  // Whether other threads could take some of a loop's trips.
  bool can_spread(const LoopFacts& loop);

  double time_of(std::uint32_t site) const { return site_ns_[site]; }
  // The lines of these sites, the costliest first.
  std::vector<SourceLine> lines_of(const analysis::SiteSet& sites) const;
  // A change on the first of those lines, with the others as related.
  profile::Change change_on(profile::Rule rule, profile::ChangeDetails details, const analysis::SiteSet& sites) const;

 private:
  std::vector<double> site_ns_;
  std::uint64_t surveyed_block_ = 0;
  bool has_surveyed_ = false;
  std::optional<Survey> survey_;
};

// Whether the threads of a block work together, so that its size is part of the algorithm.
bool cooperates(const engine::Kernel& kernel);

}  // namespace stridescope::replay
