// This process's link to its model. Nothing here uses the heap, stdio or the C++ library, or keeps a descriptor open.
#pragma once

#include <cstddef>

#include "analysis/cpu/site_table.hpp"
#include "analysis/cpu/trace.hpp"

namespace stridescope::cpu {

// Keeps the variables that stridescope set, before the program can change them.
void remember_environment();
// False until then. A program's own malloc may run earlier, from another library's constructor.
bool is_loaded();
bool wants_exact_run();

// The shared memory, whose model starts on first use. Null in a process that stridescope did not start.
Header* session();
// The same, without starting anything.
Header* running_session();
// For the child of a fork, which needs a model of its own.
void leave_session();

// Gives the table's copy, which has the numbers of its first site and counter. Null if it is not analysed.
const ModuleRecord* add_module(const ModuleRecord& module, const GlobalRecord* globals);

// Waits until the slot has a free chunk. False if the model is gone.
bool wait_for_room(Header& header, std::size_t slot);

}  // namespace stridescope::cpu
