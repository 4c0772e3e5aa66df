// Proposes changes to a kernel from its counters, and prices them by running a sample of its blocks again.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "profile/profile.hpp"
#include "replay/gpu/fusion.hpp"
#include "replay/gpu/measured_launch.hpp"
#include "replay/gpu/saved_inputs.hpp"

namespace stridescope::replay {

// Serves all the launches of one device, within a budget that grows with their work.
class GpuReplayer {
 public:
  // Both must outlive this.
  GpuReplayer(const device::Gpu& gpu, analysis::CostModel& model) : gpu_(gpu), model_(model), fusion_(gpu) {}

  // Call it before a launch runs. If it may be replayed, keeps the data that it starts from.
  void prepare(const engine::Launch& launch);
  // A copy, a fill or a launch that is not measured has come after the last launch.
  void note_other_work() { fusion_.interrupt(); }

  // This launch's part of its kernel's trials; the parts add up to totals for the run. Only the first launch of each
  // shape is replayed. Device memory is left as it was.
  std::vector<profile::Trial> trials(const MeasuredLaunch& measured);

 private:
  // With the code, since a library may give all of a kernel's forms one symbol.
  using Shape = std::tuple<const engine::Kernel*, Dim3, Dim3, std::uint32_t>;

  // What one replayed launch showed.
  struct Verdict {
    double duration_ns = 0;
    std::map<std::size_t, double> ratios;  // Of the time beyond the fixed cost of a launch, by index of the trial.
  };

  struct History {
    double total_ns = 0;
    std::vector<profile::Trial> trials;
    std::size_t reported = 0;  // How many of the trials the profile has.
    std::map<Shape, Verdict> verdicts;
    Shape longest;
    bool follows_data = false;  // Launches of one shape have differed in length.
  };

  bool worth_replaying(const History& history, const Shape& shape, double duration_ns) const;
  void replay(const MeasuredLaunch& measured, const Shape& shape, History& history);

  const device::Gpu& gpu_;
  analysis::CostModel& model_;
  std::map<std::string, History> kernels_;
  Fusion fusion_;
  std::optional<SavedInputs> inputs_;
  double saved_bytes_ = 0;
  double executed_ = 0, spent_ = 0;  // Warp instructions.
};

}  // namespace stridescope::replay
