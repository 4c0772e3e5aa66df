#include "ptx/lexer.hpp"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <bit>
#include <random>

#include "support/error.hpp"

namespace stridescope::ptx {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::ThrowsMessage;

Operand constant(std::string_view text) { return Lexer(text, 1).constant(); }

TEST(Lexer, SplitsTokensAndCountsLinesThroughComments) {
  Lexer lexer("ld.shared::cta /* a\nb */ %r1, // c\n[$x+1e-3]\n# 7 \"f\"\n\"a\\\"b\" <<", 10);
  std::vector<std::string> tokens;
  while (!lexer.at(Token::Kind::end)) {
    const Token token = lexer.take();
    tokens.push_back(fmt::format("{}:{}", token.line, token.text));
  }
  EXPECT_THAT(tokens, ElementsAre("10:ld", "10:shared::cta", "11:%r1", "11:,", "12:[", "12:$x", "12:+", "12:1e-3",
                                  "12:]", "14:a\\\"b", "14:<<"));
}

TEST(Lexer, ReadsIntegersInEveryBase) {
  for (const char* text : {"42", "0x2A", "0X2aU", "052", "0b101010", "42U"})
    EXPECT_EQ(constant(text).value, 42) << text;
  EXPECT_EQ(constant("0xFFFFFFFFFFFFFFFF").value, -1);
  EXPECT_EQ(constant("0x1E+1").value, 31);
}

TEST(Lexer, GivesALiteralTheBitsOfItsType) {
  EXPECT_EQ(constant("0f3FC00000").literal_bits(kF32), std::bit_cast<std::uint32_t>(1.5F));
  EXPECT_EQ(constant("-0d3FF8000000000000").literal_bits(kF64), std::bit_cast<std::uint64_t>(-1.5));
  EXPECT_EQ(constant("0f3FC00000").literal_bits(kF64), std::bit_cast<std::uint64_t>(1.5));
  EXPECT_EQ(constant("0.1").literal_bits(kF32), std::bit_cast<std::uint32_t>(0.1F));
}

struct Expression {
  std::string text;
  std::uint64_t value;
  unsigned level;  // How tightly its outermost operator binds.
};

// With parentheses only where C's precedence needs them.
Expression random_expression(std::mt19937& random, unsigned depth) {
  const std::uint64_t number = random() % 50;
  if (depth == 0)
    return random() % 4 == 0 ? Expression{fmt::format("~{}", number), ~number, 9}
                             : Expression{std::to_string(number), number, 9};
  const Expression a = random_expression(random, random() % depth), b = random_expression(random, random() % depth);
  const std::array<Expression, 7> choices{{{"|", a.value | b.value, 1},
                                           {"^", a.value ^ b.value, 2},
                                           {"&", a.value & b.value, 3},
                                           {"<<", a.value << b.value % 64, 4},
                                           {"+", a.value + b.value, 5},
                                           {"-", a.value - b.value, 5},
                                           {"*", a.value * b.value, 6}}};
  const Expression& chosen = choices[random() % choices.size()];
  const auto operand = [](const Expression& inner, unsigned least) {
    return inner.level >= least ? inner.text : "(" + inner.text + ")";
  };
  return {operand(a, chosen.level) + chosen.text + operand(b, chosen.level + 1), chosen.value, chosen.level};
}

TEST(Lexer, EvaluatesExpressionsAsCDoes) {
  std::mt19937 random(1);
  for (int trial = 0; trial < 1000; ++trial) {
    const Expression expression = random_expression(random, 5);
    ASSERT_EQ(constant(expression.text).value, static_cast<std::int64_t>(expression.value)) << expression.text;
  }
  EXPECT_EQ(constant("-7 / 2").value, -3);
  EXPECT_EQ(constant("-8 >> 1").value, -4);
}

TEST(Lexer, RefusesWhatIsNoNumber) {
  for (const auto& [text, message] : {std::pair{"09", "found '09'"},
                                      {"99999999999999999999", "a number"},
                                      {"1 / 0", "other than zero"},
                                      {"1.5 + 1", "integers"},
                                      {"(1", "the text ends"},
                                      {"\"open", "closing quote"}})
    EXPECT_THAT([text = text] { constant(text); }, ThrowsMessage<Error>(HasSubstr(message))) << text;
}

}  // namespace
}  // namespace stridescope::ptx
