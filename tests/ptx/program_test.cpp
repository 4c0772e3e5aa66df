#include "ptx/program.hpp"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

namespace stridescope::ptx {
namespace {

TEST(Program, LinksVisibleNamesAndKeepsOthersToTheirUnit) {
  const Program program(
      {".version 8.0 .extern .func f(); .extern .global .u32 v; .func own() { ret; } .weak .func w() { ret; }",
       ".version 8.0 .visible .func f() { ret; } .visible .global .u32 v; .func own() { ret; } .weak .func w() { ret; "
       "} .alias g, f;"});
  EXPECT_EQ(program.resolve(0, "f"), (Symbol{true, 1, 0}));
  EXPECT_EQ(program.resolve(0, "g"), program.resolve(0, "f"));
  EXPECT_EQ(program.resolve(0, "v"), (Symbol{false, 1, 0}));
  EXPECT_NE(program.resolve(0, "own"), program.resolve(1, "own"));
  EXPECT_EQ(program.resolve(1, "w"), (Symbol{true, 0, 1}));
  EXPECT_EQ(program.find("absent"), std::nullopt);
}

TEST(Program, KnowsWhichFunctionsAPointerMayHold) {
  Program program({R"(.version 8.0
    .func in_table() { ret; } .func moved() { ret; } .func called() { ret; }
    .global .u64 table[1] = {in_table};
    .entry k() { .reg .b64 p; mov.u64 p, moved; mov.u64 p, k; call called; })"});
  EXPECT_THAT(program.address_taken_functions(), testing::ElementsAre(Symbol{true, 0, 0}, Symbol{true, 0, 1}));
}

TEST(Program, ParsesABodyOnlyWhenItIsNeeded) {
  Program program({".version 8.0 .entry good() { ret; } .entry bad() { add a b; }"});
  EXPECT_EQ(program.body({true, 0, 0}).instructions.size(), 1);
  EXPECT_ANY_THROW(program.body({true, 0, 1}));
}

}  // namespace
}  // namespace stridescope::ptx
