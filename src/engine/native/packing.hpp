// Changes a warp's registers between the interpreter's form, in which all are whole, and compiled code's.
#pragma once

#include <span>

#include "engine/interpret/state.hpp"
#include "engine/native/program.hpp"

namespace stridescope::engine::native {

class Packer {
 public:
  Packer(const Program& program, std::span<const CacheLine> constants, unsigned width)
      : program_(program), tables_(program.patterns.evaluate(constants)), width_(width) {}

  const std::vector<PatternTable>& tables() const { return tables_; }

  // The warp's bank is at `registers`, and `scratch` is needed only in the middle of a block.
  void unpack(Warp& warp, std::byte* scratch = nullptr) const;
  // For the start of the path's block. False, with all registers whole, if some value does not have its shape.
  bool pack(Warp& warp, const Path& path) const;

 private:
  void make_whole(const PackedRegister& packed, std::byte* bank) const;
  bool make_packed(const PackedRegister& packed, const Warp& warp, const Path& path) const;

  const Program& program_;
  std::vector<PatternTable> tables_;
  unsigned width_;
};

}  // namespace stridescope::engine::native
