#include "engine/instructions/system_calls.hpp"

#include "engine/instructions/common.hpp"
#include "engine/instructions/memory.hpp"
#include "engine/interpret/access.hpp"
#include "engine/interpret/undefined_values.hpp"
#include "engine/semantics/printf.hpp"

namespace stridescope::engine {
namespace {

U64 pointer(const Executor& x, const Op& op, unsigned operand, unsigned lane) {
  return x.lanes<U64>(op.operand(operand))[lane];
}

MemoryReader reader_of(const Executor& x, const Op& op, unsigned lane) {
  return [&x, &op, lane](U64 address, std::span<std::byte> out) {
    if (!read_generic(x, lane, address, out)) return false;
    report_if_undefined_argument(x, op, lane, address);
    return true;
  };
}

void print(Executor& x, const Op& op) {
  x.progressed = true;
  for (const unsigned lane : SetBits(x.mask)) {
    const Printed printed = device_printf(reader_of(x, op, lane), pointer(x, op, 0, lane), pointer(x, op, 1, lane));
    if (x.run.launch.keeps_writes) x.sm->printed += printed.text;
    x.lanes<S32>(op.result())[lane] = printed.arguments;
  }
}

void fail_assertion(Executor& x, const Op& op) {
  if (!x.sm->end_site) x.sm->end_site = op.site;
  x.abort(Outcome::End::assertion);
  if (!x.run.launch.keeps_writes) return;
  for (const unsigned lane : SetBits(x.mask)) {
    const auto text = [&](unsigned operand) {
      return device_string(reader_of(x, op, lane), pointer(x, op, operand, lane));
    };
    const Dim3 block = x.block->position, thread = x.run.launch.block.position(x.thread(lane).thread);
    x.sm->errors += fmt::format("{}:{}: {}: block: [{},{},{}], thread: [{},{},{}] Assertion `{}` failed.\n", text(1),
                                x.lanes<U32>(op.operand(2))[lane], text(3), block.x, block.y, block.z, thread.x,
                                thread.y, thread.z, text(0));
  }
}

// Each piece of the heap is an allocation of its own, so it is checked like any other.
void allocate(Executor& x, const Op& op) {
  x.progressed = true;
  for (const unsigned lane : SetBits(x.mask)) {
    Allocation* const allocation = x.run.launch.memory->allocate(pointer(x, op, 0, lane), MemoryKind::heap);
    if (allocation != nullptr && x.run.undo) x.run.undo->allocated(*allocation);
    x.lanes<U64>(op.result())[lane] = allocation != nullptr ? allocation->address : 0;
  }
}

void release(Executor& x, const Op& op) {
  x.progressed = true;
  for (const unsigned lane : SetBits(x.mask)) {
    const U64 address = pointer(x, op, 0, lane);
    if (address == 0 || x.run.undo) continue;
    const ObjectBounds bounds = locate(x, Space::global, {}, address);
    Allocation* const allocation = bounds.allocation;
    const bool freed = allocation != nullptr && allocation->freed();
    if (allocation == nullptr || freed || allocation->address != address || allocation->kind != MemoryKind::heap) {
      x.report(
          fault_at(x, op, freed ? Fault::Kind::use_after_free : Fault::Kind::out_of_bounds, lane, bounds, address));
      continue;
    }
    x.run.launch.memory->free(*allocation);
    x.run.freed_memory = true;
    x.cached_bounds.assign(x.cached_bounds.size(), {});
  }
}

void prepare_child(Executor& x, const Op& op) {
  x.progressed = true;
  ChildLaunches* const children = x.run.launch.keeps_writes ? x.run.launch.children : nullptr;
  for (const unsigned lane : SetBits(x.mask)) {
    const auto word = [&](unsigned operand) { return x.lanes<U32>(op.operand(operand))[lane]; };
    const ChildLaunches::Request request{
        pointer(x, op, 0, lane), {word(1), word(2), word(3)}, {word(4), word(5), word(6)}, word(7)};
    x.lanes<U64>(op.result())[lane] = children != nullptr ? children->prepare(request) : 0;
  }
}

std::uint64_t thread_number(const Executor& x, unsigned lane) {
  const ThreadId id = x.thread(lane);
  return id.block * x.run.launch.block.count() + id.thread;
}

void submit_child(Executor& x, const Op& op) {
  ChildLaunches* const children = x.run.launch.keeps_writes ? x.run.launch.children : nullptr;
  for (const unsigned lane : SetBits(x.mask)) {
    x.lanes<U32>(op.result())[lane] =
        children != nullptr ? children->submit(pointer(x, op, 0, lane), pointer(x, op, 1, lane), thread_number(x, lane))
                            : 0;
  }
}

template <bool kClears>
void read_last_error(Executor& x, const Op& op) {
  ChildLaunches* const children = x.run.launch.keeps_writes ? x.run.launch.children : nullptr;
  for (const unsigned lane : SetBits(x.mask)) {
    x.lanes<U32>(op.result())[lane] = children != nullptr ? children->last_error(thread_number(x, lane), kClears) : 0;
  }
}

Value emit_call(Builder& b, Handler handler, const Values& arguments, std::initializer_list<RegisterClass> expected,
                std::optional<RegisterClass> result) {
  if (arguments.size() < expected.size() ||
      !std::equal(expected.begin(), expected.end(), arguments.begin(),
                  [&](RegisterClass kind, Value value) { return b.kind(value) == kind; })) {
    throw Error("it has the wrong arguments");
  }
  const Values results = result ? Values{b.temporary(*result)} : Values();
  b.emit(handler, results, arguments, TaintRule::opaque);
  return result ? results[0] : Value();
}

using enum RegisterClass;

Value call_printf(Builder& b, const Values& arguments) { return emit_call(b, print, arguments, {wide, wide}, word); }

Value call_assert(Builder& b, const Values& arguments) {
  emit_call(b, fail_assertion, arguments, {wide, wide, word, wide}, std::nullopt);
  b.end_block(Exit::finish, false);
  return {};
}

Value call_malloc(Builder& b, const Values& arguments) {
  b.open_gate(Gate::ordered);
  b.scope.kernel.uses.heap = true;
  return emit_call(b, allocate, arguments, {wide}, wide);
}

Value call_free(Builder& b, const Values& arguments) {
  b.open_gate(Gate::ordered);
  b.scope.kernel.uses.heap = true;
  return emit_call(b, release, arguments, {wide}, std::nullopt);
}

Value succeed(Builder& b, const Values& /*arguments*/) { return b.constant(0); }

Value call_prepare_child(Builder& b, const Values& arguments) {
  b.open_gate(Gate::ordered);
  b.scope.kernel.uses.child_launches = true;
  return emit_call(b, prepare_child, arguments, {wide, word, word, word, word, word, word, word}, wide);
}

Value call_submit_child(Builder& b, const Values& arguments) {
  b.open_gate(Gate::ordered);
  return emit_call(b, submit_child, arguments, {wide, wide}, word);
}

template <bool kClears>
Value call_last_error(Builder& b, const Values& arguments) {
  b.open_gate(Gate::ordered);
  return emit_call(b, read_last_error<kClears>, arguments, {}, word);
}

// Children run one after another, so the null handle serves for every stream and event.
Value call_create_handle(Builder& b, const Values& arguments) {
  if (arguments.empty() || b.kind(arguments[0]) != wide) throw Error("it has the wrong arguments");
  emit_store(b, {arguments[0]}, 8, {b.constant(0, wide)}, true);
  return succeed(b, arguments);
}

Value call_device_malloc(Builder& b, const Values& arguments) {
  if (arguments.size() != 2 || b.kind(arguments[0]) != wide) throw Error("it has the wrong arguments");
  constexpr U32 kOutOfMemory = 2;
  const Value memory = call_malloc(b, {arguments[1]});
  emit_store(b, {arguments[0]}, 8, {memory}, true);
  return b.compute("selp.b32",
                   {b.constant(kOutOfMemory), b.constant(0), b.compute("eq.b64", {memory, b.constant(0, wide)})});
}

Value call_device_free(Builder& b, const Values& arguments) {
  call_free(b, arguments);
  return succeed(b, arguments);
}

Value call_error_text(Builder& b, const Values& arguments) {
  if (arguments.empty()) throw Error("it has the wrong arguments");
  const auto text = [&](std::string_view words) {
    Allocation& storage = b.scope.loaded.allocate({.name = "error text", .size = words.size() + 1});
    b.scope.loaded.initialise(storage, {.initial = {words.begin(), words.end()}}, 0);
    return b.constant(storage.address, wide);
  };
  Value chosen = text("invalid configuration argument");
  for (const auto& [status, words] :
       {std::pair{0U, "no error"},
        {2U, "out of memory"},
        {69U, "launch failed because launch would exceed cudaLimitDevRuntimePendingLaunchCount"}}) {
    chosen = b.compute("selp.b64", {text(words), chosen, b.compute("eq.b32", {arguments[0], b.constant(status)})});
  }
  return chosen;
}

SystemCall device_runtime_call(std::string_view name) {
  if (name == "GetParameterBufferV2") return call_prepare_child;
  if (name.starts_with("LaunchDeviceV2")) return call_submit_child;
  if (name == "StreamCreateWithFlags" || name == "EventCreateWithFlags") return call_create_handle;
  if (name == "Malloc") return call_device_malloc;
  if (name == "Free") return call_device_free;
  if (name == "GetErrorString") return call_error_text;
  if (name.ends_with("LastError")) return name.starts_with("Get") ? call_last_error<true> : call_last_error<false>;
  const bool does_nothing =
      name.ends_with("Destroy") || name.starts_with("EventRecord") || name.starts_with("StreamWaitEvent");
  return does_nothing ? succeed : nullptr;
}

}  // namespace

SystemCall system_call(std::string_view name) {
  if (name.starts_with(kDeviceRuntimePrefix)) return device_runtime_call(name.substr(kDeviceRuntimePrefix.size()));
  if (name == "vprintf") return call_printf;
  if (name == "__assertfail") return call_assert;
  if (name == "malloc" || name == "__cuda_syscall_aligned_malloc") return call_malloc;
  if (name == "free") return call_free;
  return nullptr;
}

}  // namespace stridescope::engine
