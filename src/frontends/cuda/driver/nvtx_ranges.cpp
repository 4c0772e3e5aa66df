// NVTX's ranges, which become spans of the timeline. Names in wide characters are left out.
#define NVTX_NO_IMPL
#include <nvtx3/nvToolsExt.h>

#include <map>
#include <set>
#include <string>
#include <vector>

#include "frontends/cuda/core/api.hpp"
#include "runtime/queues/queue.hpp"

namespace stridescope::cuda {
namespace {

struct Range {
  std::string name;
  double start_ns = 0;
};

// Those that may end in any order, and on any thread.
struct StartedRanges {
  std::map<nvtxRangeId_t, Range> by_id;
  nvtxRangeId_t last_id = 0;
};

std::vector<Range>& pushed_ranges() {
  thread_local auto* const stack = new std::vector<Range>;
  return *stack;
}

const char* name_of(const nvtxEventAttributes_t* attributes) {
  if (attributes == nullptr) return nullptr;
  if (attributes->messageType == NVTX_MESSAGE_TYPE_REGISTERED)
    return reinterpret_cast<const char*>(attributes->message.registered);
  return attributes->messageType == NVTX_MESSAGE_TYPE_ASCII ? attributes->message.ascii : nullptr;
}

Range begin(const char* name) { return {name != nullptr ? name : "", runtime::host_time_ns()}; }

int push_range(const char* name) {
  const auto lock = Context::lock();
  pushed_ranges().push_back(begin(name));
  return static_cast<int>(pushed_ranges().size()) - 1;
}

int pop() {
  const auto lock = Context::lock();
  std::vector<Range>& stack = pushed_ranges();
  if (stack.empty()) return -1;
  runtime::add_range(stack.back().name, stack.size() - 1, stack.back().start_ns);
  stack.pop_back();
  return static_cast<int>(stack.size());
}

nvtxRangeId_t start(const char* name) {
  const auto lock = Context::lock();
  auto& [by_id, last_id] = singleton<StartedRanges>();
  by_id[++last_id] = begin(name);
  return last_id;
}

void end(nvtxRangeId_t id) {
  const auto lock = Context::lock();
  auto& by_id = singleton<StartedRanges>().by_id;
  if (const auto range = by_id.extract(id))
    runtime::add_range(range.mapped().name, by_id.size() + pushed_ranges().size(), range.mapped().start_ns);
}

// The handle is the text.
nvtxStringHandle_t register_string(nvtxDomainHandle_t /*domain*/, const char* text) {
  const auto lock = Context::lock();
  struct Texts : std::set<std::string> {};
  return reinterpret_cast<nvtxStringHandle_t>(
      const_cast<char*>(singleton<Texts>().emplace(text != nullptr ? text : "").first->c_str()));
}

}  // namespace

STRIDESCOPE_EXPORT int stridescope_InitializeInjectionNvtx2(NvtxGetExportTableFunc_t get_table) {
  using Attributes = const nvtxEventAttributes_t*;
  using Domain = nvtxDomainHandle_t;
  const auto& callbacks = *static_cast<const NvtxExportTableCallbacks*>(get_table(NVTX_ETID_CALLBACKS));
  const auto set = [&](NvtxCallbackModule module, unsigned id, auto* function) {
    NvtxFunctionTable table = nullptr;
    unsigned size = 0;
    if (callbacks.GetModuleFunctionTable(module, &table, &size) != 0 && id < size) {
      *table[id] = reinterpret_cast<NvtxFunctionPointer>(function);
    }
  };
  set(NVTX_CB_MODULE_CORE, NVTX_CBID_CORE_RangePushA, push_range);
  set(NVTX_CB_MODULE_CORE, NVTX_CBID_CORE_RangePushW, +[](const wchar_t*) { return push_range(nullptr); });
  set(NVTX_CB_MODULE_CORE, NVTX_CBID_CORE_RangePushEx, +[](Attributes given) { return push_range(name_of(given)); });
  set(NVTX_CB_MODULE_CORE, NVTX_CBID_CORE_RangePop, pop);
  set(NVTX_CB_MODULE_CORE, NVTX_CBID_CORE_RangeStartA, start);
  set(NVTX_CB_MODULE_CORE, NVTX_CBID_CORE_RangeStartEx, +[](Attributes given) { return start(name_of(given)); });
  set(NVTX_CB_MODULE_CORE, NVTX_CBID_CORE_RangeEnd, end);
  set(
      NVTX_CB_MODULE_CORE2, NVTX_CBID_CORE2_DomainRangePushEx,
      +[](Domain, Attributes given) { return push_range(name_of(given)); });
  set(NVTX_CB_MODULE_CORE2, NVTX_CBID_CORE2_DomainRangePop, +[](Domain) { return pop(); });
  set(
      NVTX_CB_MODULE_CORE2, NVTX_CBID_CORE2_DomainRangeStartEx,
      +[](Domain, Attributes given) { return start(name_of(given)); });
  set(NVTX_CB_MODULE_CORE2, NVTX_CBID_CORE2_DomainRangeEnd, +[](Domain, nvtxRangeId_t id) { end(id); });
  set(NVTX_CB_MODULE_CORE2, NVTX_CBID_CORE2_DomainRegisterStringA, register_string);
  return 1;
}

}  // namespace stridescope::cuda
