// A lane pattern is how a value differs from lane 0 to each other lane, the same for every warp of a launch. Part of it
// is known when the kernel is compiled. The rest follows from the launch's arguments, such as the length of a row.
#pragma once

#include <compare>
#include <cstdint>
#include <map>
#include <span>
#include <vector>

#include "engine/code.hpp"
#include "engine/native/frame.hpp"

namespace stridescope::engine::native {

using PatternId = std::uint32_t;
inline constexpr PatternId kUniform = 0;

// Arithmetic in 32 or 64 bits. A narrow result is sign-extended.
constexpr std::int64_t wrap(std::uint64_t value, bool wide) {
  return wide ? static_cast<std::int64_t>(value) : static_cast<std::int32_t>(value);
}

class LanePatterns {
 public:
  // A number that is known now, times one of the launch's constants if there is a slot.
  struct Factor {
    enum class Type : std::uint8_t { none, signed_word, unsigned_word, wide };

    std::int64_t known = 1;
    Type type = Type::none;
    Ref slot = 0;

    auto operator<=>(const Factor&) const = default;
  };

  explicit LanePatterns(unsigned width);

  // Of lanes that hold these values.
  PatternId of(const PerLane<std::uint64_t>& values, bool wide);
  // a * factor + b
  PatternId combine(PatternId a, const Factor& factor, PatternId b, bool wide);

  const PerLane<std::int64_t>& known(PatternId id) const { return patterns_[id].known; }
  bool is_known(PatternId id) const { return patterns_[id].term == 0; }
  // Within aligned groups of so many lanes, they differ only by the known part.
  unsigned group(PatternId id) const { return terms_[patterns_[id].term].group; }
  std::int64_t lowest_known(PatternId id) const;
  std::int64_t highest_known(PatternId id) const;

  std::vector<PatternTable> evaluate(std::span<const CacheLine> constants) const;

 private:
  struct Pattern {
    PerLane<std::int64_t> known{};
    std::uint32_t term = 0;  // The part that is not known; 0 for none.

    auto operator<=>(const Pattern&) const = default;
  };
  // a * factor + b, which are older patterns.
  struct Term {
    PatternId a = kUniform, b = kUniform;
    Factor factor;
    bool wide = false;
    unsigned group = kMaxLanes;

    auto operator<=>(const Term&) const = default;
  };

  PatternId intern(const Pattern& pattern);
  std::uint32_t intern(const Term& term);

  unsigned width_;
  std::vector<Pattern> patterns_;
  std::vector<Term> terms_;
  std::map<Pattern, PatternId> pattern_ids_;
  std::map<Term, std::uint32_t> term_ids_;
};

// One lane of a slot in the bank of constants.
std::uint64_t constant_at(std::span<const CacheLine> constants, Ref slot, RegisterClass kind, unsigned lane = 0);

}  // namespace stridescope::engine::native
