#include "ptx/parser.hpp"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <random>

#include "support/error.hpp"

namespace stridescope::ptx {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::ThrowsMessage;

TEST(Parser, ReadsAFileWithAByteOrderMarkAndCrlf) {
  const Unit unit = parse_unit(
      "\xEF\xBB\xBF// }\r\n.version 8.0\r\n\r\n.entry k()\r\n{ /* } */\r\nret;\r\n}\r\n.file 1 \"\\303\\251.cu\", 0, "
      "0\r\n");
  EXPECT_EQ(parse_body(unit.functions.at(0)).instructions.at(0).line, 6);
  EXPECT_EQ(unit.files.at(1), "é.cu");
}

TEST(Parser, FillsRowsOfAnInitialValueAndFindsItsAddresses) {
  const Unit unit = parse_unit(
      ".version 8.0 .const .u8 rows[2][3] = {{1}, {-2, 3 << 1}}; .global .u8 bytes[] = {7, 0xFF00(generic(rows)+2)};");
  EXPECT_THAT(unit.variables[0].initial, ElementsAre(1, 0, 0, 254, 6, 0));
  EXPECT_EQ(unit.variables[1].size, 2);
  const Variable::Relocation& relocation = unit.variables[1].relocations.at(0);
  EXPECT_EQ(std::tuple(relocation.offset, relocation.symbol, relocation.addend, relocation.first_byte),
            std::tuple(1, "rows", 2, 1));
}

TEST(Parser, InnerScopesHideRegistersAndLabels) {
  const Unit unit =
      parse_unit(".version 8.0 .entry k() { .reg .b32 %r<2>; bra L, %r1; { .reg .b32 %r1; bra L, %r1; L: } ret; L: }");
  const Body body = parse_body(unit.functions[0]);
  EXPECT_EQ(body.labels[body.instructions[0].operands[0].index].instruction, 3);
  EXPECT_EQ(body.labels[body.instructions[1].operands[0].index].instruction, 2);
  EXPECT_NE(body.instructions[0].operands[1].index, body.instructions[1].operands[1].index);
}

constexpr std::string_view kSample = R"(.version 8.0
.target sm_90, debug
.address_size 64
.extern .shared .align 16 .b8 dynamic[];
.global .attribute(.managed) .v2 .f32 pair = {1.0, 0f40000000};
.visible .entry k(.param .u64 .ptr .global .align 16 p, .param .align 8 .b8 s[24]) .maxntid 8, 4 .minnctapersm 2 {
  .reg .pred %p<2>; .reg .v2 .b32 v; .reg .b128 q; .reg .b64 a;
  .loc 1 7 3
  @!%p1 ld.global.v2.b32 {v.y, _}, [a+-8];
  .loc 2 30 1, function_name $name, inlined_at 1 7 3
  setp.lt.s32 %p0|%p1, %tid.x, -1;
  mov.b128 q, {a, a};
  table: .branchtargets first, second;
  first: call (v.x), f, (a, 3);
  second: ret;
}
.section .debug_str { $name: .b8 0 }
)";

TEST(Parser, ReadsDeclarations) {
  const Unit unit = parse_unit(kSample);
  const Variable &dynamic = unit.variables.at(0), &pair = unit.variables.at(1);
  EXPECT_EQ(std::tuple(dynamic.space, dynamic.external, dynamic.size, dynamic.alignment),
            std::tuple(Space::shared, true, 0, 16));
  EXPECT_EQ(std::tuple(pair.managed, pair.size, pair.alignment), std::tuple(true, 8, 8));
  EXPECT_THAT(pair.initial, ElementsAre(0, 0, 0x80, 0x3F, 0, 0, 0, 0x40));
  const Function& kernel = unit.functions.at(0);
  EXPECT_TRUE(kernel.is_kernel && kernel.visible);
  EXPECT_EQ(kernel.max_block, (Dim3{8, 4, 1}));
  EXPECT_EQ(kernel.parameters.at(0).alignment, 8);  // The 16 is that of what it points to.
  EXPECT_EQ(kernel.parameters.at(1).size, 24);
}

TEST(Parser, ReadsEveryFormOfOperand) {
  using Kind = Operand::Kind;
  const Body body = parse_body(parse_unit(kSample).functions.at(0));
  const Instruction &load = body.instructions.at(0), &comparison = body.instructions.at(1),
                    &call = body.instructions.at(3);
  EXPECT_EQ(load.opcode(), "ld.global.v2.b32");
  EXPECT_THAT(load.types, ElementsAre(kB32));
  EXPECT_TRUE(load.guard.value_or(Operand{}).negated);
  EXPECT_TRUE(load.operands.at(0).elements.at(0).is(Kind::reg) && load.operands[0].elements.at(1).is(Kind::sink));
  EXPECT_EQ(std::tuple(load.operands.at(1).kind, load.operands[1].value), std::tuple(Kind::address, -8));
  EXPECT_EQ(comparison.operands.at(0).elements.at(1).index, load.guard.value_or(Operand{}).index);
  EXPECT_EQ(std::tuple(comparison.operands.at(1).name, comparison.operands[1].component), std::tuple("%tid", "x"));
  EXPECT_EQ(body.registers.at(body.instructions.at(2).operands.at(0).elements.at(1).index), kB64);
  EXPECT_TRUE(call.operands.at(0).is(Kind::list) && call.operands.at(1).is(Kind::symbol));
  EXPECT_EQ(call.operands.at(2).elements.at(1).value, 3);
  EXPECT_EQ(body.labels.at(body.labels.at(0).targets.at(1)).instruction, 4);
}

TEST(Parser, FollowsInlinedPositions) {
  const Body body = parse_body(parse_unit(kSample).functions.at(0));
  const Position& inner = body.positions.at(body.instructions.at(1).position);
  EXPECT_EQ(std::tuple(inner.file, inner.line, inner.inlined_at), std::tuple(2, 30, body.instructions[0].position));
}

TEST(Parser, ReadsOrRefusesDamagedText) {
  std::mt19937 random(1);
  unsigned refused = 0;
  for (unsigned trial = 0; trial < 2000; ++trial) {
    std::string text(kSample);
    const std::size_t at = random() % text.size();
    trial % 4 == 0 ? text.resize(at)
                   : void(text.replace(at, random() % 6, kSample.substr(random() % kSample.size(), random() % 6)));
    try {
      for (const Function& function : parse_unit(text).functions) parse_body(function);
    } catch (const Error& error) {
      ASSERT_THAT(error.what(), testing::StartsWith("PTX")) << text;
      ++refused;
    }
  }
  EXPECT_GT(refused, 1000);
}

TEST(Parser, NamesTheLineAndTheCause) {
  const auto fails_with = [](const std::string& text, const char* message) {
    EXPECT_THAT([&] { parse_body(parse_unit(text).functions.at(0)); }, ThrowsMessage<Error>(HasSubstr(message)))
        << text.substr(0, 80);
  };
  fails_with("int main() {}", "'.version'");
  fails_with(".version 8.0\n.entry k() {\nret;", "line 2: this '{' is never closed");
  fails_with(".version 8.0\n.entry k() {\n\nadd.u32 a b; }", "line 4: expected ','");
  fails_with(".version 8.0\n.global .u8 a[4000000000][4000000000];", "larger than 1 TiB");
  fails_with(".version 8.0 .entry k() {" + std::string(100000, '{') + std::string(100001, '}'), "nest less deeply");
}

}  // namespace
}  // namespace stridescope::ptx
