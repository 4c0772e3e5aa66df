#include "frontends/cuda/libraries/call.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <iterator>
#include <utility>

#include "analysis/gpu/checks/unwritten_bytes.hpp"
#include "device/gpu.hpp"
#include "frontends/cuda/core/memory.hpp"
#include "frontends/cuda/core/streams.hpp"
#include "frontends/cuda/libraries/repeated_calls.hpp"
#include "runtime/quick.hpp"
#include "runtime/state.hpp"

namespace stridescope::cuda::libraries {
namespace {

// With --quick, a call is not computed if it alone, or the run's calls so far, take more operations than this. The host
// converts a byte in the time of many operations.
constexpr double kMostQuickOperations = 2e10, kMostQuickOperationsInAll = 2e11, kOperationsOfAByte = 50;

struct CallHistory {
  RepeatedCalls repeats;
  double operations = 0;
};

thread_local const char* entry_in_progress = "";
thread_local const profile::LibraryCalls* call_in_progress = nullptr;

// "cublasSgemm" for stridescope_cublasSgemm_v2.
std::string entry_name() {
  const std::string_view entry = entry_in_progress, name = entry.substr(entry.find('_') + 1);
  return std::string(name.substr(0, name.find('_')));
}

engine::Allocation& allocation_of(const Operand& operand) {
  engine::Allocation* const allocation = Context::get().memory().find(operand.address);
  if (allocation == nullptr || !allocation->holds(operand.address, operand.span())) throw BadOperand();
  return *allocation;
}

// A graph, or a stream that had to wait, runs a call after the program may have freed its operands.
bool are_still_allocated(const Call& call, const profile::LibraryCalls& record) {
  for (const std::vector<Operand>* operands : {&call.reads, &call.writes}) {
    for (const Operand& operand : *operands) {
      const engine::Allocation* const holder = Context::get().memory().find(operand.address);
      if (holder != nullptr && !holder->freed() && holder->holds(operand.address, operand.span())) continue;
      const profile::LibraryOverrun details{.call = record.name, .is_freed = true};
      Context::get().record(
          {.faults = {{.details = details, .where = record.where, .array = std::string(operand.name)}}});
      return false;
    }
  }
  return true;
}

std::vector<engine::Allocation*> allocations_of(const std::vector<Operand>& operands) {
  std::vector<engine::Allocation*> allocations;
  std::ranges::transform(operands, std::back_inserter(allocations),
                         [](const Operand& operand) { return &allocation_of(operand); });
  std::ranges::sort(allocations, {}, &engine::Allocation::id);
  allocations.erase(std::ranges::unique(allocations).begin(), allocations.end());
  return allocations;
}

void compute(const Call& call, bool is_left_out) {
  if (call.compute && !is_left_out) {
    call.compute();
    singleton<CallHistory>().operations += call.effort.operations + kOperationsOfAByte * call.effort.bytes;
  }
  for (const Operand& operand : call.writes) {
    engine::Allocation& allocation = allocation_of(operand);
    engine::DeviceMemory::settle(allocation);
    for (std::uint64_t i = 0, offset = operand.address - allocation.address; i < operand.runs; ++i)
      allocation.defined.define(offset + i * operand.run_pitch, operand.run_bytes);
    engine::DeviceMemory::changed(allocation);
    if (is_left_out) runtime::leave_uncomputed(allocation);
  }
}

void run(const Call& call) {
  auto& history = singleton<CallHistory>();
  const std::vector<engine::Allocation*> reads = allocations_of(call.reads);
  const bool is_long = Context::get().options().quick && (call.effort.operations > kMostQuickOperations ||
                                                          history.operations > kMostQuickOperationsInAll);
  const bool is_left_out = call.compute && (std::ranges::any_of(reads, &engine::Allocation::uncomputed) ||
                                            (is_long && !call.returns_to_host));
  if (call.returns_to_host) {
    for (const engine::Allocation* allocation : reads) runtime::before_host_reads(*allocation);
  }
  if (call.command && !is_left_out && !call.returns_to_host && !Context::get().options().exact) {
    history.repeats.run(call.command(), reads, allocations_of(call.writes), call.effort.bytes,
                        [&] { compute(call, false); });
  } else {
    compute(call, is_left_out);
  }
  for (const Operand& operand : call.writes) {
    const engine::Allocation& allocation = allocation_of(operand);
    for (std::uint64_t i = 0, offset = operand.address - allocation.address; i < operand.runs; ++i)
      Context::get().written(allocation, offset + i * operand.run_pitch, operand.run_bytes);
  }
}

}  // namespace

void check_bounds(const Operand& operand) {
  const engine::DeviceMemory& memory = Context::get().memory();
  const engine::Allocation* const holder = memory.find(operand.address);
  if (holder != nullptr && holder->holds(operand.address, operand.span())) return;
  profile::LibraryOverrun overrun{.call = entry_name(), .bytes = static_cast<double>(operand.span())};
  const engine::Allocation* const near = holder != nullptr ? holder : memory.nearest(operand.address);
  if (near != nullptr && (near == holder || near->kind != engine::MemoryKind::host)) {
    overrun.offset = static_cast<double>(static_cast<std::int64_t>(operand.address - near->address));
    overrun.array_bytes = static_cast<double>(near->size);
    overrun.is_freed = near->freed();
  }
  Context::get().record(
      {.faults = {{.details = overrun, .where = Context::calling_line(), .array = std::string(operand.name)}}});
  throw BadOperand();
}

std::span<const std::byte> read_now(cudaStream_t stream, const Operand& operand) {
  if (operand.span() == 0) return {};
  find_stream(stream);
  check_bounds(operand);
  runtime::before_host_reads(allocation_of(operand));
  return {bytes_of(operand), operand.span()};
}

std::byte* bytes_of(const Operand& operand) {
  if (operand.span() == 0) return nullptr;
  engine::Allocation& allocation = allocation_of(operand);
  engine::DeviceMemory::settle(allocation);
  return allocation.data + (operand.address - allocation.address);
}

// Rows of padding may be left unwritten, if their results are not used.
void expect_written(const Operand& operand) {
  if (operand.span() == 0 || !Context::get().options().checks) return;
  const engine::Allocation& allocation = allocation_of(operand);
  const std::uint64_t start = operand.address - allocation.address;
  if (allocation.exposed || allocation.defined.all(start, operand.span())) return;
  profile::UninitializedCopy copy{.copied_bytes = static_cast<double>(operand.runs * operand.run_bytes),
                                  .library_call = call_in_progress->name};
  for (std::uint64_t run = operand.runs; run-- > 0;) {
    const auto holes =
        analysis::checks::unwritten_bytes(allocation.defined, start + run * operand.run_pitch, operand.run_bytes);
    if (!holes) continue;
    copy.offset = holes->offset;
    copy.unwritten_bytes += holes->unwritten_bytes;
  }
  if (copy.unwritten_bytes == 0) return;
  copy.may_be_ignored = copy.unwritten_bytes < copy.copied_bytes;
  if (copy.may_be_ignored) Context::get().leave_unchecked("uses of what a library computed from unwritten bytes");
  Context::get().record({.faults = {{.details = copy,
                                     .where = call_in_progress->where,
                                     .array = std::string(operand.name),
                                     .space = profile::Space::global}}});
}

void queue(cudaStream_t stream, Call call, std::string name) {
  if (name.empty()) name = entry_name();
  double bytes = 0;
  for (std::vector<Operand>* operands : {&call.reads, &call.writes}) {
    std::erase_if(*operands, [](const Operand& operand) { return operand.span() == 0; });
    for (const Operand& operand : *operands) {
      check_bounds(operand);
      bytes += static_cast<double>(operand.runs * operand.run_bytes);
    }
  }
  if (call.effort.bytes == 0) call.effort.bytes = bytes;
  const Effort& effort = call.effort;
  const double time = estimate_ns(Context::get().gpu(), effort);
  const StridedInput& strided = effort.strided;
  const profile::LibraryCalls record{name,
                                     Context::calling_line(),
                                     1,
                                     time,
                                     effort.operations,
                                     effort.bytes,
                                     strided.number,
                                     strided.element_bytes,
                                     strided.stride_bytes,
                                     stride_ns(Context::get().gpu(), effort)};
  runtime::LibraryCall queued{.name = name, .duration_ns = time};
  for (const Operand& read : call.reads)
    queued.reads.push_back({read.address, read.run_bytes, read.runs, read.run_pitch});
  for (const Operand& written : call.writes)
    queued.writes.push_back({written.address, written.run_bytes, written.runs, written.run_pitch});
  const bool waits = call.returns_to_host;
  queued.compute = [call = std::move(call), record] {
    if (!are_still_allocated(call, record)) return;
    call_in_progress = &record;
    run(call);
    Context::get().record({.library_calls = {record}});
  };
  submit(stream, std::move(queued));
  if (waits) synchronise(stream);
}

int entry_point(const Statuses& statuses, Body body, const char* entry) {
  int status = statuses.execution_failed;  // If a kernel has failed, the body does not run.
  api(
      [&] {
        const char* const outer = std::exchange(entry_in_progress, entry);
        try {
          body();
          status = 0;
        } catch (const Failed& failed) {
          status = failed.status;
          const profile::FailedCall details{entry_name(), std::string(statuses.name(status)), failed.detail};
          Context::get().record({.faults = {{.details = details, .where = Context::calling_line()}}});
        } catch (const BadOperand&) {
          status = statuses.execution_failed;
        }
        entry_in_progress = outer;
      },
      entry);
  return status;
}

void unsupported_use(std::string_view use) { unsupported(fmt::format("{} with {}", entry_name(), use)); }

}  // namespace stridescope::cuda::libraries
