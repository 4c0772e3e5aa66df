#pragma once

#include "engine/interpret/state.hpp"

namespace stridescope::engine {

// Lanes that come to where others are join them. Those may have been waiting for just that.
inline void add_path(Warp& warp, const Path& path) {
  const auto joinable = [](const Path& some) { return some.state != Path::State::at_barrier && some.partners == 0; };
  for (Path& other : warp.paths) {
    if (other.block != path.block) continue;
    if (joinable(other) && joinable(path)) {
      other.state = Path::State::runnable;
    } else if (other.state != path.state || other.barrier != path.barrier || other.partners != path.partners) {
      continue;
    }
    other.lanes |= path.lanes;
    return;
  }
  warp.paths.push_back(path);
}

// Makes the paths in one state runnable. Returns whether there were any.
inline bool wake(Warp& warp, Path::State state) {
  bool any = false;
  for (Path& path : warp.paths) {
    if (path.state != state) continue;
    path.state = Path::State::runnable;
    any = true;
  }
  return any;
}

}  // namespace stridescope::engine
