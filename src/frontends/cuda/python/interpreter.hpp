// What the Python interpreter that this process may be can tell. It is reached through its C API by name, so nothing
// here is built for one version of Python.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "support/source_line.hpp"

namespace stridescope::cuda::python {

bool is_running();

// Call this at an entry point, before taking the context's lock, since it may wait for the interpreter's.
void note_caller(std::string_view entry);
// The innermost line of the user's own Python code when this thread last noted it. Line 0 if there is none.
SourceLine script_line();

// The files of the modules that the user wrote, as they were when device code was last compiled or loaded.
std::vector<std::string> script_files();

// Whether a file belongs to a package, to Python or to a library's cache of generated code.
bool is_package_file(std::string_view path);
// Whether a library wrote the file, in the folder that it is given for its cache.
bool is_in_library_cache(std::string_view path);

}  // namespace stridescope::cuda::python
