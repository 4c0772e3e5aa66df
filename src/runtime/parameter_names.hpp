// PTX numbers a kernel's parameters, so their names come from its definition in the source.
#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "analysis/gpu/array_names.hpp"
#include "runtime/source_files.hpp"

namespace stridescope::runtime {

// For the kernel that is defined at `where` with a name such as "ns::scale<float>". Empty if no definition there has
// those parameters.
std::vector<analysis::ArgumentName> find_argument_names(SourceFiles& files, const SourceLine& where,
                                                        std::string_view name,
                                                        std::span<const engine::Parameter> parameters);

}  // namespace stridescope::runtime
