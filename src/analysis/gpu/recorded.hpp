// The profile's words for the engine's.
#pragma once

#include "engine/kernel.hpp"
#include "profile/profile.hpp"

namespace stridescope::analysis {

inline profile::Space recorded_space(engine::Space space) {
  switch (space) {
    case engine::Space::shared: return profile::Space::shared;
    case engine::Space::constant: return profile::Space::constant;
    case engine::Space::local: return profile::Space::local;
    default: return profile::Space::global;
  }
}

inline profile::AccessKind recorded_kind(engine::AccessKind kind) {
  if (kind == engine::AccessKind::atomic) return profile::AccessKind::atomic;
  return kind == engine::AccessKind::store ? profile::AccessKind::store : profile::AccessKind::load;
}

}  // namespace stridescope::analysis
