#include "runtime/context.hpp"

#include <pthread.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <thread>
#include <utility>

#include "device/catalog.hpp"
#include "runtime/queues/queue.hpp"
#include "runtime/state.hpp"
#include "runtime/unwritten_memory.hpp"
#include "support/error.hpp"
#include "support/exit_watch.hpp"
#include "support/text.hpp"
#include "toolchain/installation.hpp"

namespace stridescope::runtime {
namespace {

// A program that repeats a mistake with new figures each time must not fill the profile.
constexpr std::size_t kMostMessages = 100;

std::recursive_mutex context_mutex;

void complain(std::string_view text) { fmt::print(stderr, "stridescope: {}\n", printable(text)); }

[[noreturn]] void end_process() {
  std::fflush(nullptr);
  std::_Exit(kFailureStatus);
}

profile::RunOptions options_of_this_process() {
  profile::RunOptions unrecorded;
  unrecorded.gpu_device = toolchain::data_folder() / "devices" / fmt::format("{}.toml", device::kDefaultGpu);
  unrecorded.replay = unrecorded.checks = false;
  profile::RunOptions options = profile::RunOptions::from_environment().value_or(unrecorded);
  if (options.threads == 0) options.threads = std::max(1U, std::thread::hardware_concurrency());
  return options;
}

// Whether a message is to be recorded. The last one that fits says that there were more.
bool is_new(std::set<std::string>& seen, std::string& text) {
  if (seen.contains(text)) return false;
  if (seen.size() >= kMostMessages) text = fmt::format("Only the first {} such messages are shown.", kMostMessages);
  return seen.insert(text).second;
}

}  // namespace

Context::State::State(profile::RunOptions run_options)
    : options(std::move(run_options)),
      gpu(device::load_gpu(options.gpu_device)),
      memory(gpu.dram.bytes),
      cost_model(gpu, options.cold) {
  if (!options.folder.empty()) recorder = std::make_unique<profile::Recorder>(options.folder);
}

Context::Context() {
  try {
    state_ = std::make_unique<State>(options_of_this_process());
    record({});
  } catch (const std::exception& error) {
    complain(error.what());
    end_process();
  }
  // A child cannot unlock the mutex, which remembers a thread of its parent.
  pthread_atfork([] { context_mutex.lock(); }, [] { context_mutex.unlock(); },
                 [] { std::construct_at(&context_mutex); });
}

Context& Context::get() {
  static auto* const context = new Context;
  return *context;
}

std::unique_lock<std::recursive_mutex> Context::lock() { return std::unique_lock(context_mutex); }

const profile::RunOptions& Context::options() const { return state_->options; }
const device::Gpu& Context::gpu() const { return state_->gpu; }
engine::DeviceMemory& Context::memory() { return state_->memory; }

void Context::written(const engine::Allocation& to, std::uint64_t offset, std::uint64_t bytes) {
  state_->cost_model.note_transfer(to, offset, bytes);
}

void Context::allocated(const engine::Allocation& allocation) {
  state_->host_names.remember(allocation);
  watch_for_host_writes(allocation);
}

void Context::free(engine::Allocation& allocation) {
  state_->host_names.forget(allocation);
  state_->memory.free(allocation);
}

SourceLine Context::calling_line() { return program_line(current_stack()); }

void Context::record(profile::Profile part) {
  part.gpu_device = gpu().name;
  if (state_->edit_record) state_->edit_record(part);
  if (!state_->recorder) return;
  ExitWatch::start(options().folder.c_str());
  state_->recorder->add(part);
}

void Context::edit_records(std::function<void(profile::Profile&)> edit) { state_->edit_record = std::move(edit); }

void Context::pause_replays(bool paused) {
  static const bool wanted = state_->options.replay;
  state_->options.replay = wanted && !paused;
}

void Context::note(const std::string& text) {
  if (std::string shown = text; is_new(state_->notes, shown)) record({.notes = {shown}});
}

void Context::leave_unchecked(const std::string& faults) {
  if (std::string shown = faults; options().checks && is_new(state_->notes, shown))
    record({.run = {.unchecked = {shown}}});
}

void Context::leave_unjudged(const std::string& cause) {
  if (std::string shown = cause; is_new(state_->notes, shown)) record({.run = {.unjudged = {shown}}});
}

void Context::fail(const std::string& text) {
  std::string shown = text;
  if (!is_new(state_->failures, shown)) return;
  if (!state_->recorder) complain(shown);
  record({.failures = {shown}});
}

void Context::fail_and_exit(const std::string& text) {
  fail(text);
  complete_record();
  record({.complete = false});
  end_process();
}

}  // namespace stridescope::runtime
