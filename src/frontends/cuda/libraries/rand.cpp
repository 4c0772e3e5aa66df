// The stand-in for cuRAND's host API. NVIDIA's library has generators that run on the host and give the device's
// sequences, so one of those stands behind each of the program's.
#include <dlfcn.h>

#include <algorithm>
#include <cstddef>
#include <map>
#include <memory>
#include <utility>

#include "frontends/cuda/core/nvidias_library.hpp"
#include "frontends/cuda/libraries/call.hpp"

namespace stridescope::cuda::libraries {
namespace {

using std::size_t;

// The numbers of curandStatus_t.
constexpr int kNotInitialized = 101, kLaunchFailure = 201;

std::string_view status_name(int status) {
  switch (status) {
    case kNotInitialized: return "CURAND_STATUS_NOT_INITIALIZED";
    case 102: return "CURAND_STATUS_ALLOCATION_FAILED";
    case 103: return "CURAND_STATUS_TYPE_ERROR";
    case 104: return "CURAND_STATUS_OUT_OF_RANGE";
    case 105: return "CURAND_STATUS_LENGTH_NOT_MULTIPLE";
    case kLaunchFailure: return "CURAND_STATUS_LAUNCH_FAILURE";
    default: return "CURAND_STATUS_INTERNAL_ERROR";
  }
}

int rand_entry(Body body, const char* entry = __builtin_FUNCTION()) {
  return entry_point({kLaunchFailure, status_name}, body, entry);
}

template <class... Arguments>
void call(const char* name, Arguments... arguments) {
  static void* const library = open_nvidias_library("libcurand.so.10", "nvidia-curand");
  const int status = reinterpret_cast<int (*)(Arguments...)>(dlsym(library, name))(arguments...);
  if (status != 0) throw Failed{status, "cuRAND's host generator refused it"};
}

// The stream of each generator that the program made for the device.
struct DeviceGenerators : std::map<const void*, cudaStream_t> {};

template <class... Parameters>
void generate(const char* name, void* generator, void* output, size_t count, size_t element_bytes,
              Parameters... parameters) {
  const auto stream = singleton<DeviceGenerators>().find(generator);
  if (stream == singleton<DeviceGenerators>().end()) return call(name, generator, output, count, parameters...);
  if (count == 0) return;
  const Operand numbers{"outputPtr", address_of(output), count * element_bytes};
  check_bounds(numbers);
  // They are drawn now, in the order of the calls that set seeds and offsets.
  const auto drawn = std::make_shared<std::vector<std::byte>>(numbers.run_bytes);
  call(name, generator, drawn->data(), count, parameters...);
  if (sizeof...(parameters) > 0) {
    Context::get().note(
        "cuRAND's normal, log-normal and Poisson numbers were computed on the host, and may differ from a card's in "
        "their last digits.");
  }
  // The default generator's few threads take as long for a number as the whole device for this many operations.
  constexpr double kOperationsForBits = 200, kOperationsForANormal = 800;
  queue(stream->second,
        {.writes = {numbers},
         .effort = {.other_operations = static_cast<double>(count) *
                                        (sizeof...(parameters) > 0 ? kOperationsForANormal : kOperationsForBits)},
         .compute = [=] { std::ranges::copy(*drawn, bytes_of(numbers)); }});
}

}  // namespace

#define STRIDESCOPE_RAND(name, parameters, ...)                \
  STRIDESCOPE_EXPORT int stridescope_curand##name parameters { \
    return rand_entry([&] { __VA_ARGS__; });                   \
  }
// These take at most two integers or pointers, which travel in registers.
#define STRIDESCOPE_FORWARD(name) STRIDESCOPE_RAND(name, (void* a, void* b), call("curand" #name, a, b))
#define STRIDESCOPE_GENERATE(name, T)                                   \
  STRIDESCOPE_RAND(name, (void* generator, void* output, size_t count), \
                   generate("curand" #name, generator, output, count, sizeof(T)))
#define STRIDESCOPE_GENERATE_NORMAL(name, T)                                                 \
  STRIDESCOPE_RAND(name, (void* generator, void* output, size_t count, T mean, T deviation), \
                   generate("curand" #name, generator, output, count, sizeof(T), mean, deviation))

STRIDESCOPE_EXPORT int stridescope_curandCreateGenerator(void** generator, int kind) {
  return rand_entry([&] {
    call("curandCreateGeneratorHost", generator, kind);
    singleton<DeviceGenerators>()[*generator] = nullptr;
  });
}

STRIDESCOPE_EXPORT int stridescope_curandDestroyGenerator(void* generator) {
  return rand_entry([&] {
    singleton<DeviceGenerators>().erase(generator);
    call("curandDestroyGenerator", generator);
  });
}

STRIDESCOPE_EXPORT int stridescope_curandSetStream(void* generator, cudaStream_t stream) {
  return rand_entry([&] {
    if (generator == nullptr) throw Failed{kNotInitialized, "the generator is null"};
    if (singleton<DeviceGenerators>().contains(generator)) singleton<DeviceGenerators>()[generator] = stream;
  });
}

STRIDESCOPE_FORWARD(CreateGeneratorHost)
STRIDESCOPE_FORWARD(GenerateSeeds)
STRIDESCOPE_FORWARD(GetDirectionVectors32)
STRIDESCOPE_FORWARD(GetDirectionVectors64)
STRIDESCOPE_FORWARD(GetProperty)
STRIDESCOPE_FORWARD(GetScrambleConstants32)
STRIDESCOPE_FORWARD(GetScrambleConstants64)
STRIDESCOPE_FORWARD(GetVersion)
STRIDESCOPE_FORWARD(SetGeneratorOffset)
STRIDESCOPE_FORWARD(SetGeneratorOrdering)
STRIDESCOPE_FORWARD(SetPseudoRandomGeneratorSeed)
STRIDESCOPE_FORWARD(SetQuasiRandomGeneratorDimensions)

STRIDESCOPE_GENERATE(Generate, std::uint32_t)
STRIDESCOPE_GENERATE(GenerateLongLong, std::uint64_t)
STRIDESCOPE_GENERATE(GenerateUniform, float)
STRIDESCOPE_GENERATE(GenerateUniformDouble, double)
STRIDESCOPE_GENERATE_NORMAL(GenerateNormal, float)
STRIDESCOPE_GENERATE_NORMAL(GenerateNormalDouble, double)
STRIDESCOPE_GENERATE_NORMAL(GenerateLogNormal, float)
STRIDESCOPE_GENERATE_NORMAL(GenerateLogNormalDouble, double)
STRIDESCOPE_RAND(GeneratePoisson, (void* generator, void* output, size_t count, double lambda),
                 generate("curandGeneratePoisson", generator, output, count, sizeof(std::uint32_t), lambda))

}  // namespace stridescope::cuda::libraries
