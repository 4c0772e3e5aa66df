// The calls that nvcc writes into a program: at start-up, and for each <<<>>>.
#include <vector>

#include "frontends/cuda/core/libraries.hpp"
#include "frontends/cuda/core/streams.hpp"

namespace stridescope::cuda {
namespace {

struct Configuration {
  dim3 grid, block;
  std::size_t shared_bytes = 0;
  cudaStream_t stream = nullptr;
  runtime::Stack stack;
};

// A stack, since evaluating a launch's arguments may launch another kernel. It outlives the thread's destructors.
std::vector<Configuration>& configurations() {
  thread_local auto* const stack = new std::vector<Configuration>;
  return *stack;
}

}  // namespace

STRIDESCOPE_EXPORT void** stridescope___cudaRegisterFatBinary(void* image) {
  void** handle = nullptr;
  query([&] {
    auto& library = create<Library>();
    library.registered_image = image;
    handle = Handle{&library};
  });
  return handle;
}

STRIDESCOPE_EXPORT void stridescope___cudaRegisterFatBinaryEnd(void** /*handle*/) {}

STRIDESCOPE_EXPORT void stridescope___cudaUnregisterFatBinary(void** handle) {
  query([&] {
    finish_work_at_exit();
    unload_library(handle);
  });
}

// This and the next two take more arguments, which the PTX makes needless.
STRIDESCOPE_EXPORT void stridescope___cudaRegisterFunction(void** handle, const char* host_function, char* /*unused*/,
                                                           const char* symbol) {
  query([&] { singleton<Registry>().kernels.emplace(host_function, &lookup<Library>(handle).kernel(symbol)); });
}

STRIDESCOPE_EXPORT void stridescope___cudaRegisterVar(void** handle, char* host_variable, char* /*unused*/,
                                                      const char* symbol) {
  query([&] {
    singleton<Registry>().variables.emplace(host_variable, RegisteredVariable{&lookup<Library>(handle), symbol});
  });
}

STRIDESCOPE_EXPORT void stridescope___cudaRegisterManagedVar(void** handle, void** place, char* /*unused*/,
                                                             const char* symbol) {
  query([&] { lookup<Library>(handle).managed_variables.emplace_back(symbol, place); });
}

// Called before the host first touches a __managed__ variable.
STRIDESCOPE_EXPORT char stridescope___cudaInitModule(void** handle) {
  return static_cast<char>(query([&] { lookup<Library>(handle).module(); }).code == cudaSuccess);
}

STRIDESCOPE_EXPORT unsigned stridescope___cudaPushCallConfiguration(dim3 grid, dim3 block, std::size_t shared_bytes,
                                                                    cudaStream_t stream) {
  configurations().push_back({grid, block, shared_bytes, stream, runtime::current_stack()});
  return 0;
}

STRIDESCOPE_EXPORT cudaError_t stridescope___cudaPopCallConfiguration(dim3* grid, dim3* block,
                                                                      std::size_t* shared_bytes, cudaStream_t* stream) {
  if (configurations().empty()) return last_error() = cudaErrorMissingConfiguration;
  const Configuration& top = configurations().back();
  *grid = top.grid;
  *block = top.block;
  *shared_bytes = top.shared_bytes;
  *stream = top.stream;
  configured_from() = top.stack;
  configurations().pop_back();
  return cudaSuccess;
}

}  // namespace stridescope::cuda
