#pragma once

#include "engine/lower_ptx/builder.hpp"

namespace stridescope::engine {

// cp.async.bulk and cp.reduce.async.bulk, with or without a tensor map.
void expand_bulk_copy(Builder& b);

// st.async and red.async
void expand_remote_store(Builder& b);

}  // namespace stridescope::engine
