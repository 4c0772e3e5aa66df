#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstdlib>

namespace stridescope::engine::special {

// A quadratic for one segment of a function's range, in fixed point. The constant includes the rounding.
struct Segment {
  std::int64_t constant;
  std::int32_t linear, quadratic;
};

// The same, with its constant in two parts, so that it can be evaluated in 32 bits.
struct SplitSegment {
  static constexpr unsigned kFineBits = 12;
  std::int32_t coarse, fine, linear, quadratic;
};

// Looking up is most of the unit's cost on the host, so a segment takes one load. From its highest bits on it holds
// the coarse constant (30), the end of the fine one (5), and the quadratic (13) and linear (16) coefficients.
template <std::size_t kSegments>
class Table {
 public:
  consteval Table(const Segment (&segments)[kSegments])
      : common_fine_(static_cast<std::int32_t>(segments[0].constant & 0xFE0)), least_linear_(segments[0].linear) {
    for (const Segment& segment : segments) least_linear_ = std::min(least_linear_, segment.linear);
    for (std::size_t index = 0; index < kSegments; ++index) {
      const auto [constant, linear, quadratic] = segments[index];
      packed_[index] = (constant >> SplitSegment::kFineBits << 5 | (constant & 31)) << 29 | (quadratic & 0x1FFF) << 16 |
                       (linear - least_linear_);
      const SplitSegment read = (*this)[static_cast<std::int32_t>(index)];
      if ((std::int64_t{read.coarse} << SplitSegment::kFineBits) + read.fine != constant || read.linear != linear ||
          read.quadratic != quadratic)
        std::abort();  // It does not fit, which stops the build.
    }
  }

  constexpr SplitSegment operator[](std::int32_t index) const {
    const auto low = static_cast<std::uint32_t>(packed_[index]),
               high = static_cast<std::uint32_t>(packed_[index] >> 32);
    return {static_cast<std::int32_t>(high >> 2), common_fine_ + static_cast<std::int32_t>((high & 3) << 3 | low >> 29),
            least_linear_ + static_cast<std::int32_t>(low & 0xFFFF), static_cast<std::int32_t>(low << 3) >> 19};
  }

 private:
  std::array<std::uint64_t, kSegments> packed_{};
  std::int32_t common_fine_, least_linear_;
};

// The roots' tables cover [1, 4), the sine's a quarter turn, and the others one octave or unit.
extern const Table<128> kReciprocal, kReciprocalRoot, kRoot;
extern const Table<64> kPowerOfTwo, kLogarithm, kSine;

}  // namespace stridescope::engine::special
