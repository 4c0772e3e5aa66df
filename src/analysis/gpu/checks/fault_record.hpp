// The parts that every fault's record shares.
#pragma once

#include "engine/launch.hpp"
#include "profile/profile.hpp"

namespace stridescope::analysis::checks {

// On the site's line. A generic space stands for none.
profile::Fault fault_at(const engine::Launch& launch, std::uint32_t site, engine::Space space,
                        profile::FaultDetails details);

profile::ThreadPlace place_of(const engine::Launch& launch, engine::ThreadId thread);

profile::AccessKind kind_of(const engine::Site& site, engine::Space space);

// What the thread did at a site, in that space and at that offset of the array.
profile::ThreadAccess access_of(const engine::Launch& launch, engine::ThreadId thread, std::uint32_t site,
                                engine::Space space, double offset);

}  // namespace stridescope::analysis::checks
