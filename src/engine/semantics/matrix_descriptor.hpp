// Where wgmma finds a factor in shared memory.
#pragma once

#include <cstdint>

#include "engine/tensor_map.hpp"

namespace stridescope::engine::tensor {

// A factor is made of chunks of 16 bytes. Its lines are A's rows or B's columns, and each is 32 bytes deep.
class MatrixDescriptor {
 public:
  explicit MatrixDescriptor(std::uint64_t bits)
      : start_(field(bits, 0)),
        leading_(field(bits, 16)),
        stride_(field(bits, 32)),
        phase_(bits >> 49 & 7),
        width_(bits >> 62 == 0 ? 16 : 256 >> (bits >> 62)) {}

  // The chunk with one half of a line.
  std::uint32_t along_line(unsigned line, unsigned half) const {
    return place(line / 8 * stride_ + line % 8 * width_ + half * (width_ == 16 ? leading_ : 16));
  }

  // Of a transposed factor, which has 16-bit elements: the chunk with one depth of the lines from 8 * group on.
  std::uint32_t across_lines(unsigned group, unsigned depth) const {
    if (width_ == 16) return place(group * stride_ + depth % 8 * 16 + depth / 8 * leading_);
    return place(16 * group % width_ + 16 * group / width_ * leading_ + depth % 8 * width_ + depth / 8 * stride_);
  }

 private:
  static std::uint32_t field(std::uint64_t bits, unsigned first) { return (bits >> first & 0x3FFF) * 16; }
  std::uint32_t place(std::uint32_t offset) const { return swizzled(start_ + offset, width_, phase_); }

  std::uint32_t start_, leading_, stride_, phase_, width_;
};

}  // namespace stridescope::engine::tensor
