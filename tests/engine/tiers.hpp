// Runs one kernel in each of the engine's ways, to compare all that they leave behind.
#pragma once

#include <gtest/gtest.h>

#include <algorithm>
#include <tuple>

#include "engine/fixture.hpp"

namespace stridescope::engine {

enum class Way : std::uint8_t {
  as_observed,  // Interpreted, in the card's order.
  interpreted,  // In the order of unobserved launches, as are the others.
  compiled,
  compiled_late,  // From the third round on.
};

struct Trial {
  std::string ptx;
  Dim3 grid{4}, block{64};
  std::vector<std::uint32_t> input;  // At the first argument.
  std::size_t output_bytes = 4;      // At the second, and not yet written.
  unsigned width = 32;
};

struct Result {
  std::vector<std::uint32_t> input, output;
  std::vector<bool> written;  // For each byte of the output.
  std::vector<std::tuple<std::uint64_t, std::uint64_t, std::uint64_t>> counts;
  std::vector<std::tuple<int, std::uint32_t, std::uint64_t, std::uint64_t, std::uint32_t, std::uint64_t>> faults;
  Outcome::End end = Outcome::End::finished;
  std::string printed;
  double compiled_share = 0;  // Of the instructions.
};

inline void choose(Launch& launch, Way way) {
  launch.check_definedness = false;
  launch.expected_instructions = way == Way::as_observed ? 0 : 1;
  launch.waits_for_compiler = way == Way::compiled;
  launch.progress = [&launch, way, rounds = 0](const LaunchProgress&) mutable {
    launch.waits_for_compiler |= way == Way::compiled_late && ++rounds == 2;
    return LaunchControl::proceed;
  };
}

inline Result run_trial(const Trial& trial, Way way, unsigned threads = 1) {
  Fixture fixture({trial.ptx}, trial.width);
  const Allocation &input = fixture.buffer(trial.input), &output = fixture.undefined(trial.output_bytes);
  const std::array arguments{input.address, output.address};
  Launch& launch = fixture.launch;
  choose(launch, way);
  launch.grid = trial.grid;
  launch.block = trial.block;
  launch.threads = threads;
  launch.arguments = std::as_bytes(std::span(arguments));
  const Outcome outcome = run(launch, {});
  EXPECT_EQ(outcome.compiler_error, "");

  Result result{.input = contents<std::uint32_t>(input),
                .output = contents<std::uint32_t>(output),
                .end = outcome.end,
                .printed = outcome.printed + outcome.errors};
  for (std::size_t byte = 0; byte < std::min<std::size_t>(output.size, 1 << 18); ++byte)
    result.written.push_back(output.defined.all(byte, 1));
  std::uint64_t instructions = 0;
  for (std::size_t i = 0; i < outcome.counts.size(); ++i) {
    const BasicBlockCount& count = outcome.counts[i];
    result.counts.emplace_back(count.executions, count.lanes, count.divergent);
    instructions +=
        count.executions * (launch.kernel->basic_blocks[i].end_site - launch.kernel->basic_blocks[i].first_site);
  }
  for (const Fault& fault : outcome.faults)
    result.faults.emplace_back(static_cast<int>(fault.kind), fault.site, fault.count, fault.thread.block,
                               fault.thread.thread, fault.address);
  result.compiled_share = static_cast<double>(outcome.compiled_instructions) / static_cast<double>(instructions);
  return result;
}

inline testing::AssertionResult same_results(const Result& a, const Result& b) {
  const auto first_difference = [](const auto& left, const auto& right) {
    return std::ranges::mismatch(left, right).in1 - left.begin();
  };
  if (a.end != b.end) return testing::AssertionFailure() << "they end differently";
  if (a.counts != b.counts)
    return testing::AssertionFailure() << "basic block " << first_difference(a.counts, b.counts) << " has other counts";
  if (a.input != b.input)
    return testing::AssertionFailure() << "input word " << first_difference(a.input, b.input) << " differs";
  if (a.output != b.output)
    return testing::AssertionFailure() << "output word " << first_difference(a.output, b.output) << " differs";
  if (a.written != b.written)
    return testing::AssertionFailure() << "byte " << first_difference(a.written, b.written)
                                       << " is written in one only";
  if (a.faults != b.faults)
    return testing::AssertionFailure() << testing::PrintToString(a.faults) << " are not "
                                       << testing::PrintToString(b.faults);
  return a.printed == b.printed ? testing::AssertionSuccess() : testing::AssertionFailure() << "they print differently";
}

}  // namespace stridescope::engine
