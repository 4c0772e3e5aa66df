// Every instruction family against results recorded on a Hopper card.
#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>

#include "engine/card/instruction_case.hpp"
#include "engine/fixture.hpp"

namespace stridescope::engine {
namespace {

// The card evaluates these with tables that the engine does not have. docs/accuracy.md gives the differences.
constexpr std::array kKnownToDiffer = {"tanh.approx.f32 d, a;", "tanh.approx.f16x2 d, a;", "ex2.approx.f16x2 d, a;",
                                       "ex2.approx.ftz.bf16x2 d, a;"};

std::vector<card::Output> run_case(const card::Case& tested, const std::vector<card::Input>& inputs) {
  Fixture fixture({card::kernel_text(tested)});
  const Allocation& out = fixture.undefined(card::kThreads * sizeof(card::Output));
  const Outcome outcome =
      fixture.run(card::kThreads / card::kBlock, card::kBlock, {fixture.buffer(inputs).address, out.address});
  // One case records what the card reads from an absent lane.
  EXPECT_TRUE(std::ranges::all_of(outcome.faults, [](const Fault& fault) {
    return fault.kind == Fault::Kind::absent_lane;
  })) << tested.instructions;
  return contents<card::Output>(out);
}

TEST(Instructions, GiveTheCardsResults) {
  const std::vector<card::Input> inputs = card::make_inputs();
  const std::vector<card::Case> cases = card::read_cases("tests/engine/card/instructions.txt");
  ASSERT_GT(cases.size(), 600);
  for (const card::Case& tested : cases) {
    const bool differs = std::ranges::find(kKnownToDiffer, tested.instructions) != kKnownToDiffer.end();
    EXPECT_EQ(card::hash_of(tested, inputs, run_case(tested, inputs)) != tested.hash, differs) << tested.instructions;
  }
}

TEST(Instructions, ApproximateTanhIsWithinTheDocumentedError) {
  const std::vector<card::Input> inputs = card::make_inputs();
  const std::vector<card::Output> outputs = run_case({0, "tanh.approx.f32 d, t0;"}, inputs);
  for (std::size_t thread = 0; thread < inputs.size(); ++thread) {
    const double exact = std::tanh(double{std::bit_cast<float>(inputs[thread].floats[0])});
    ASSERT_NEAR(std::bit_cast<float>(outputs[thread][0]), exact, std::abs(exact) * 0x1p-11);
  }
}

}  // namespace
}  // namespace stridescope::engine
