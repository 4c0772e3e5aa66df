// The parts that every fault's record shares.
#pragma once

#include <string>

#include "engine/launch.hpp"
#include "profile/profile.hpp"

namespace stridescope::analysis::checks {

// With the site's line, and the kind and width of its access.
profile::Fault fault_at(const engine::Launch& launch, std::string rule, std::uint32_t site, engine::Space space);

// Records a thread's place as the texts PREFIXthread and PREFIXblock, such as "(3,1)".
void add_thread(profile::Evidence& evidence, const std::string& prefix, const engine::Launch& launch,
                engine::ThreadId thread);

std::string access_name(const engine::Site& site, engine::Space space);  // "load", "store" or "atomic".

}  // namespace stridescope::analysis::checks
