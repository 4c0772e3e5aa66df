// How `run` starts a Python script, and what any program needs that may start Python or load wheels' libraries.
#pragma once

#include <map>
#include <string>

#include "cli/session.hpp"

namespace stridescope::cli {

bool is_script(const std::string& name);
// The interpreter that an executable script's first line names, or else python3 from PATH, and the script.
Words script_command(const std::string& script);

std::map<std::string, std::string> wheel_environment(const Session& session);

}  // namespace stridescope::cli
