// One host thread's way into compiled code and out again.
#pragma once

#include <vector>

#include "engine/interpret/executor.hpp"
#include "engine/native/packing.hpp"

namespace stridescope::engine::native {

class Runner {
 public:
  Runner(Executor& x, const Program& program, const Packer& packer);

  // Whether lanes that have been taken from the current warp's paths can run compiled. If not, its registers are whole.
  bool admits(const Path& path);
  bool is_willing() const { return resting_ == 0 && !x_.run.freed_memory; }

  // Runs admitted lanes until the warp's budget falls to `stop_at`. Where it stops, they are in Executor::mask, and the
  // registers are whole if the interpreter has to go on.
  const Stop& run(const Path& path, std::int64_t& stop_at);

  // The steps of `run`, for going from warp to warp of the current block.
  void turn_to_block(std::int64_t stop_at);
  const Stop& enter(Warp& warp, std::uint32_t block, LaneMask lanes) {
    frame_.warp = &warp;
    frame_.mask = lanes;
    frame_.local = warp.local.data();
    return stops_[entry_(frame_, warp, block)];
  }
  LaneMask lanes() const { return frame_.mask; }
  // With the current warp's stop, if the engine has to go on from that.
  void leave(const Stop* stop, std::uint64_t instructions);

  // After the interpreter has run a block: the objects that it found there are open to compiled code.
  void open_windows(std::uint32_t block);
  void close_windows();

  std::uint64_t instructions() const { return instructions_; }

 private:
  void count_fallback();

  Executor& x_;
  const Program& program_;
  const Packer& packer_;
  const Stop* stops_;
  Entry entry_;
  std::vector<Window> windows_;
  std::vector<LaneMask> waiting_;
  std::uint64_t instructions_ = 0, trusted_from_ = 0;
  std::int64_t penalty_ = 0;
  unsigned resting_ = 0;
  Frame frame_;
};

}  // namespace stridescope::engine::native
