#pragma once

#include "support/process.hpp"

namespace stridescope::cli {

// From now on, Ctrl-C and its kin do not end this process, which still has a profile to deliver and a folder to remove.
void outlive_signals();
// The last such signal, or 0.
int received_signal();

// Runs the user's program to its end, passing those signals on.
process::Exit run_in_foreground(const process::Command& command);

}  // namespace stridescope::cli
