#include "frontends/cuda/python/interpreter.hpp"

#include <dlfcn.h>
#include <sys/types.h>

#include <algorithm>
#include <filesystem>
#include <initializer_list>
#include <memory>
#include <mutex>
#include <optional>

#include "frontends/cuda/core/api.hpp"
#include "runtime/host_names.hpp"
#include "support/process.hpp"

namespace stridescope::cuda::python {
namespace {

using Object = void*;

#define PYTHON_FUNCTION(Result, name, ...) \
  Result (*name)(__VA_ARGS__) = reinterpret_cast<Result (*)(__VA_ARGS__)>(dlsym(RTLD_DEFAULT, #name))

// All are in Python 3.9 and later.
struct Api {
  PYTHON_FUNCTION(int, Py_IsInitialized);
  PYTHON_FUNCTION(void, Py_IncRef, Object);
  PYTHON_FUNCTION(void, Py_DecRef, Object);
  PYTHON_FUNCTION(int, PyGILState_Check);
  PYTHON_FUNCTION(int, PyGILState_Ensure);
  PYTHON_FUNCTION(void, PyGILState_Release, int);
  PYTHON_FUNCTION(Object, PyGILState_GetThisThreadState);
  PYTHON_FUNCTION(Object, PyInterpreterState_Main);
  PYTHON_FUNCTION(Object, PyInterpreterState_ThreadHead, Object);
  PYTHON_FUNCTION(Object, PyThreadState_Next, Object);
  PYTHON_FUNCTION(Object, PyThreadState_GetFrame, Object);
  PYTHON_FUNCTION(Object, PyFrame_GetBack, Object);
  PYTHON_FUNCTION(Object, PyFrame_GetCode, Object);
  PYTHON_FUNCTION(int, PyFrame_GetLineNumber, Object);
  PYTHON_FUNCTION(Object, PyObject_GetAttrString, Object, const char*);
  PYTHON_FUNCTION(const char*, PyUnicode_AsUTF8, Object);
  PYTHON_FUNCTION(long, PyLong_AsLong, Object);
  PYTHON_FUNCTION(Object, PyImport_GetModuleDict);
  PYTHON_FUNCTION(int, PyDict_Next, Object, ssize_t*, Object*, Object*);
  PYTHON_FUNCTION(Object, PyModule_GetFilenameObject, Object);
  PYTHON_FUNCTION(void, PyErr_Clear);
  PYTHON_FUNCTION(void, PyErr_Fetch, Object*, Object*, Object*);
  PYTHON_FUNCTION(void, PyErr_Restore, Object, Object, Object);
};

const Api& api() { return singleton<Api>(); }

struct Release {
  void operator()(Object object) const { api().Py_DecRef(object); }
};
using Reference = std::unique_ptr<void, Release>;

// Holds the interpreter's lock, and keeps aside the exception that may be on its way.
class Visit {
 public:
  Visit() : lock_(api().PyGILState_Ensure()) { api().PyErr_Fetch(&type_, &value_, &traceback_); }
  Visit(const Visit&) = delete;
  Visit& operator=(const Visit&) = delete;
  ~Visit() {
    api().PyErr_Restore(type_, value_, traceback_);
    api().PyGILState_Release(lock_);
  }

 private:
  int lock_;
  Object type_ = nullptr, value_ = nullptr, traceback_ = nullptr;
};

std::string_view text_of(const Reference& string) {
  const char* const text = string ? api().PyUnicode_AsUTF8(string.get()) : nullptr;
  if (text == nullptr) api().PyErr_Clear();
  return text == nullptr ? "" : text;
}

std::string whole_path(std::string_view file) {
  std::error_code no_folder;
  return std::filesystem::absolute(file, no_folder).lexically_normal();
}

// The code that torch.compile puts in a function's place lies all on its `def` line, which says less than its call.
bool is_definition(Object code, int line) {
  const Reference first(api().PyObject_GetAttrString(code, "co_firstlineno"));
  return api().PyLong_AsLong(first.get()) == line &&
         !text_of(Reference(api().PyObject_GetAttrString(code, "co_name"))).starts_with('<');
}

SourceLine innermost_own_line(Object thread) {
  for (Reference frame(api().PyThreadState_GetFrame(thread)); frame; frame.reset(api().PyFrame_GetBack(frame.get()))) {
    const Reference code(api().PyFrame_GetCode(frame.get()));
    const Reference name(api().PyObject_GetAttrString(code.get(), "co_filename"));
    const std::string_view file = text_of(name);
    if (is_package_file(file)) continue;
    const int line = api().PyFrame_GetLineNumber(frame.get());
    if (!is_definition(code.get(), line)) return {whole_path(file), line};
  }
  return {};
}

std::vector<std::string> own_modules() {
  std::vector<std::string> files;
  Object key = nullptr, module = nullptr;
  for (ssize_t position = 0; api().PyDict_Next(api().PyImport_GetModuleDict(), &position, &key, &module) != 0;) {
    const Reference name(api().PyModule_GetFilenameObject(module));
    if (const std::string_view file = text_of(name); file.ends_with(".py") && !is_package_file(file))
      files.push_back(whole_path(file));
  }
  return files;
}

bool holds_any(std::string_view text, std::initializer_list<std::string_view> parts) {
  return std::ranges::any_of(parts, [&](std::string_view part) { return text.find(part) != std::string_view::npos; });
}

struct Modules {
  std::mutex mutex;
  std::vector<std::string> files;
};

// Never destroyed: libraries call CUDA from the destructors of their own thread-local objects.
SourceLine& noted_line() {
  thread_local auto* const line = new SourceLine;
  return *line;
}

}  // namespace

bool is_running() { return api().PyFrame_GetBack != nullptr && api().Py_IsInitialized() != 0; }

void note_caller(std::string_view entry) {
  if (!is_running()) return;
  static std::once_flag once;
  std::call_once(once, runtime::set_script_line, script_line);
  Object const thread = api().PyGILState_GetThisThreadState();
  // The collector makes these calls, at moments when frames must not be made.
  if (thread == nullptr || holds_any(entry, {"Free", "Destroy", "Unload"})) return;
  const bool loads = holds_any(entry, {"Load", "Link", "Register", "FuncSet", "FuncGet"});
  const bool is_alone = api().PyInterpreterState_ThreadHead(api().PyInterpreterState_Main()) == thread &&
                        api().PyThreadState_Next(thread) == nullptr;
  // An allocator makes the other calls under a lock of its own, which a thread that has the interpreter's may want.
  const bool may_wait =
      is_alone || loads || holds_any(entry, {"Launch", "Memcpy", "Memset", "cublas", "cufft", "curand"});
  if (!may_wait && api().PyGILState_Check() == 0) return;

  const Visit visit;
  noted_line() = innermost_own_line(thread);
  static std::string& latest_file = *new std::string;
  // Code that nvcc registered is loaded by its first launch.
  if (!loads && noted_line().file == latest_file) return;
  latest_file = noted_line().file;
  std::vector<std::string> files = own_modules();
  const std::scoped_lock lock(singleton<Modules>().mutex);
  singleton<Modules>().files = std::move(files);
}

SourceLine script_line() { return noted_line(); }

std::vector<std::string> script_files() {
  const std::scoped_lock lock(singleton<Modules>().mutex);
  std::vector<std::string> files = singleton<Modules>().files;
  // runpy and notebooks run code that is no module's.
  if (const SourceLine& line = noted_line(); line.line != 0 && std::ranges::count(files, line.file) == 0)
    files.push_back(line.file);
  return files;
}

bool is_in_library_cache(std::string_view path) {
  static const std::string& folder = *new std::string(process::variable("STRIDESCOPE_PYTHON_CACHE"));
  return !folder.empty() && path.starts_with(folder);
}

bool is_package_file(std::string_view path) {
  return path.empty() || path.starts_with('<') || is_in_library_cache(path) ||
         holds_any(path, {"/site-packages/", "/dist-packages/", "/lib/python3", "/share/stridescope/"});
}

}  // namespace stridescope::cuda::python
