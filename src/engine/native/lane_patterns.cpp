#include "engine/native/lane_patterns.hpp"

#include <algorithm>
#include <cstring>

namespace stridescope::engine::native {
namespace {

using Factor = LanePatterns::Factor;

std::uint64_t value_of(const Factor& factor, std::span<const CacheLine> constants) {
  const auto known = static_cast<std::uint64_t>(factor.known);
  if (factor.type == Factor::Type::none) return known;
  const bool wide = factor.type == Factor::Type::wide;
  const std::uint64_t bits = constant_at(constants, factor.slot, wide ? RegisterClass::wide : RegisterClass::word);
  return known * (factor.type == Factor::Type::signed_word ? wrap(bits, false) : bits);
}

}  // namespace

std::uint64_t constant_at(std::span<const CacheLine> constants, Ref slot, RegisterClass kind, unsigned lane) {
  const std::size_t bytes = kind == RegisterClass::word ? 4 : 8;
  std::uint64_t value = 0;
  std::memcpy(&value, std::as_bytes(constants).data() + (slot & ~kBankBits) + lane * bytes, bytes);
  return value;
}

LanePatterns::LanePatterns(unsigned width) : width_(width) {
  intern(Term{.group = width});
  intern(Pattern{});
}

PatternId LanePatterns::intern(const Pattern& pattern) {
  const auto [known, added] = pattern_ids_.try_emplace(pattern, patterns_.size());
  if (added) patterns_.push_back(pattern);
  return known->second;
}

std::uint32_t LanePatterns::intern(const Term& term) {
  const auto [known, added] = term_ids_.try_emplace(term, terms_.size());
  if (added) terms_.push_back(term);
  return known->second;
}

PatternId LanePatterns::of(const PerLane<std::uint64_t>& values, bool wide) {
  Pattern pattern;
  for (unsigned lane = 0; lane < width_; ++lane) pattern.known[lane] = wrap(values[lane] - values[0], wide);
  return intern(pattern);
}

PatternId LanePatterns::combine(PatternId a, const Factor& factor, PatternId b, bool wide) {
  const Pattern left = patterns_[a], right = patterns_[b];
  const bool is_known_factor = factor.type == Factor::Type::none;
  Pattern result;
  for (unsigned lane = 0; lane < width_; ++lane) {
    const std::uint64_t scaled = is_known_factor ? static_cast<std::uint64_t>(left.known[lane]) * factor.known : 0;
    result.known[lane] = wrap(scaled + right.known[lane], wide);
  }
  Term term{is_known_factor ? intern(Pattern{.term = left.term}) : a, intern(Pattern{.term = right.term}), factor, wide,
            std::min(group(a), group(b))};
  const PerLane<std::int64_t> scaled = known(term.a);
  for (unsigned lane = 1; lane < width_; ++lane) {
    while (scaled[lane] != scaled[lane & ~(term.group - 1)]) term.group /= 2;
  }
  const auto fits = [&](std::uint32_t id) { return wide || !terms_[id].wide; };
  if (term.a == kUniform && fits(right.term)) {
    result.term = right.term;
  } else if (term.b == kUniform && factor == Factor{} && fits(left.term)) {
    result.term = left.term;
  } else {
    result.term = intern(term);
  }
  return intern(result);
}

std::int64_t LanePatterns::lowest_known(PatternId id) const { return std::ranges::min(known(id)); }
std::int64_t LanePatterns::highest_known(PatternId id) const { return std::ranges::max(known(id)); }

std::vector<PatternTable> LanePatterns::evaluate(std::span<const CacheLine> constants) const {
  std::vector<PatternTable> tables(patterns_.size());
  for (PatternId id = 1; id < patterns_.size(); ++id) {
    const Term& term = terms_[patterns_[id].term];
    const std::uint64_t factor = value_of(term.factor, constants);
    PatternTable& table = tables[id];
    for (unsigned lane = 0; lane < width_; ++lane) {
      const std::uint64_t unknown =
          wrap(tables[term.a].offsets[lane] * factor + tables[term.b].offsets[lane], term.wide);
      table.offsets[lane] = wrap(unknown + patterns_[id].known[lane], true);
      table.narrow[lane] = static_cast<std::int32_t>(table.offsets[lane]);
    }
    table.lowest = std::ranges::min(table.offsets);
    table.highest = std::ranges::max(table.offsets);
  }
  return tables;
}

}  // namespace stridescope::engine::native
