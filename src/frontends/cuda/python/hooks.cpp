// What the hooks in src/python call, through stridescope_hooks/model.py. Lists end with a null or an empty range.
#include <algorithm>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "device/gpu.hpp"
#include "frontends/cuda/core/libraries.hpp"
#include "frontends/cuda/core/made_images.hpp"
#include "frontends/cuda/libraries/call.hpp"
#include "frontends/cuda/python/script_lines.hpp"
#include "runtime/queues/queue.hpp"
#include "runtime/quick.hpp"
#include "runtime/state.hpp"
#include "toolchain/nvidia/fat_binary.hpp"

namespace stridescope::cuda::python {
namespace {

using libraries::Arithmetic;

std::vector<std::string> strings_in(const char* const* list) {
  std::vector<std::string> strings;
  for (; *list != nullptr; ++list) strings.emplace_back(*list);
  return strings;
}

std::vector<libraries::Operand> operands_in(const std::uint64_t* list) {
  std::vector<libraries::Operand> operands;
  for (; list[1] != 0; list += 2) operands.push_back({"a tensor", list[0], list[1]});
  return operands;
}

// model.Work.
struct Work {
  double operations, exponentials, idle_cycles, bytes, strided_number, elements, element_bytes, stride_bytes;
};

libraries::Effort effort_of(std::string_view format, const Work& work) {
  return {.arithmetic = format == "fp64"   ? Arithmetic::fp64
                        : format == "tf32" ? Arithmetic::tf32
                        : format == "fp16" ? Arithmetic::fp16
                        : format == "fp8"  ? Arithmetic::fp8
                                           : Arithmetic::fp32,
          .is_product = !format.empty(),
          .operations = work.operations,
          .exponentials = work.exponentials,
          .idle_cycles = work.idle_cycles,
          .bytes = work.bytes,
          .strided = {static_cast<std::uint32_t>(work.strided_number), work.elements, work.element_bytes,
                      work.stride_bytes}};
}

// No library holds a lock of its own while a hook runs, so the script's line can always be asked for.
void hook(Body body) { api(body, "stridescope_Launch"); }

}  // namespace

STRIDESCOPE_EXPORT void stridescope_python_refuse(const char* what, const char* advice) {
  hook([] {});
  unsupported(what, advice);
}

STRIDESCOPE_EXPORT void stridescope_python_note(const char* text) {
  query([&] { Context::get().note(text); });
}

STRIDESCOPE_EXPORT void stridescope_python_describe_kernel(const void* image, const char* const* ptx,
                                                           const char* const* options, const char* language,
                                                           const char* symbol, const char* name,
                                                           const char* configuration, const char* const* parameters) {
  query([&] {
    set_language(symbol, std::string_view(language) == "triton" ? profile::Language::triton : profile::Language::numba,
                 configuration);
    remember_image(toolchain::image_at(image), {.ptx = strings_in(ptx),
                                                .ptxas_options = strings_in(options),
                                                .parameter_names = {{symbol, strings_in(parameters)}},
                                                .kernel_names = {{symbol, name}}});
  });
}

STRIDESCOPE_EXPORT void stridescope_python_describe_source(const void* image, const char* file, const char* text) {
  query([&] {
    std::optional<runtime::ModuleSource> source = source_of_image(toolchain::image_at(image));
    if (!source) return;
    add_text(*source, file, text);
    remember_image(toolchain::image_at(image), *std::move(source));
  });
}

STRIDESCOPE_EXPORT void stridescope_python_tune(int change) {
  static int depth = 0;
  query([&] { set_tuning((depth += change) > 0); });
}

STRIDESCOPE_EXPORT void stridescope_python_fill_l2() {
  query([] {
    Context& context = Context::get();
    engine::Allocation* const other = context.memory().allocate(context.gpu().l2.bytes, engine::MemoryKind::device);
    if (other == nullptr) return;
    context.state().cost_model.note_transfer(*other, 0, other->size, true);
    context.free(*other);
  });
}

STRIDESCOPE_EXPORT double stridescope_python_busy_ns() {
  double time = 0;
  query([&] { time = runtime::device_busy_ns(); });
  return time;
}

// What a pair of events in a busy stream measures beside the work between them: their own time, and the gap before it.
STRIDESCOPE_EXPORT double stridescope_python_event_overhead_ns() {
  double time = 0;
  query([&] { time = Context::get().gpu().host.event_ns + Context::get().gpu().dispatch.queue_gap_ns; });
  return time;
}

STRIDESCOPE_EXPORT void* stridescope_python_host_address(std::uint64_t address, std::size_t size) {
  void* place = nullptr;
  hook([&] {
    const engine::Allocation* const allocation = Context::get().memory().find(address);
    if (allocation == nullptr || !allocation->holds(address, size))
      unsupported("An operator on memory that is not allocated");
    runtime::before_host_reads(*allocation);
    place = libraries::bytes_of({"", address, size});
  });
  return place;
}

STRIDESCOPE_EXPORT void stridescope_python_operator(const char* name, cudaStream_t stream, const std::uint64_t* reads,
                                                    const std::uint64_t* writes, const char* format, const Work* work,
                                                    void (*compute)()) {
  hook([&] {
    libraries::Call call{operands_in(reads), operands_in(writes), effort_of(format, *work)};
    if (compute != nullptr) {
      call.compute = [compute, reads = call.reads, writes = call.writes] {
        // The hook knows where the bytes lie, but they may not have been put there yet.
        for (const auto& operands : {reads, writes}) {
          for (const libraries::Operand& operand : operands) libraries::bytes_of(operand);
        }
        compute();
      };
    }
    libraries::queue(stream, std::move(call), name);
  });
}

}  // namespace stridescope::cuda::python
