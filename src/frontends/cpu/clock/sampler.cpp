#include "frontends/cpu/clock/sampler.hpp"

#include <fmt/core.h>
#include <linux/perf_event.h>
#include <poll.h>
#include <sched.h>
#include <sys/eventfd.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <bit>
#include <cerrno>
#include <cstring>
#include <ctime>

#include "analysis/cpu/trace.hpp"
#include "frontends/cpu/clock/unwinder.hpp"

namespace stridescope::cpu {
namespace {

// Both are prime, so as not to fall in step with the program.
constexpr std::uint64_t kClockPeriodNs = 1'002'017, kPageFaultPeriod = 251;
constexpr std::uint32_t kStackBytes = 16 << 10;
// The most that the kernel lets anyone lock for each core, unless it is told otherwise.
constexpr std::size_t kRingBytes = 512 << 10;

std::size_t mapped_bytes() { return kRingBytes + getpagesize(); }

double kernel_seconds_of_children() {
  rusage usage{};
  getrusage(RUSAGE_CHILDREN, &usage);
  return static_cast<double>(usage.ru_stime.tv_sec) + static_cast<double>(usage.ru_stime.tv_usec) / 1e6;
}

FileDescriptor open_event(bool is_clock, bool sees_kernel, int core) {
  perf_event_attr event{};
  event.size = sizeof event;
  event.type = PERF_TYPE_SOFTWARE;
  event.config = is_clock ? PERF_COUNT_SW_CPU_CLOCK : PERF_COUNT_SW_PAGE_FAULTS;
  event.sample_period = is_clock ? kClockPeriodNs : kPageFaultPeriod;
  event.sample_type =
      PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ADDR | PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
  event.sample_regs_user = kSampledRegisters;
  event.sample_stack_user = kStackBytes;
  // This process never calls exec, so only what it starts is sampled.
  event.disabled = event.inherit = event.enable_on_exec = 1;
  event.exclude_kernel = !sees_kernel;
  event.exclude_hv = 1;
  event.mmap = event.comm = event.comm_exec = event.task = event.sample_id_all = is_clock;
  event.use_clockid = 1;
  event.clockid = CLOCK_MONOTONIC;
  event.watermark = 1;
  event.wakeup_watermark = kRingBytes / 4;
  return FileDescriptor(static_cast<int>(syscall(SYS_perf_event_open, &event, 0, core, -1, PERF_FLAG_FD_CLOEXEC)));
}

template <class T>
T take_field(std::string_view& bytes) {
  T value{};
  const std::size_t size = bytes.copy(reinterpret_cast<char*>(&value), sizeof value);
  bytes.remove_prefix(size);
  return value;
}

}  // namespace

void ThinnedSamples::keep(Sample sample) {
  kept.push_back(std::move(sample));
  if (kept.size() <= kMost) return;
  std::size_t index = 0;
  std::erase_if(kept, [&](const Sample&) { return index++ % 2 != 0; });
  every *= 2;
}

ClockSampler::ClockSampler()
    : kernel_seconds_before_(kernel_seconds_of_children()), stop_signal_(eventfd(0, EFD_CLOEXEC)) {
  for (const bool sees_kernel : {true, false}) {
    samples_.sees_kernel = sees_kernel;
    if (open_rings()) {
      refusal_.clear();
      reader_ = std::thread(&ClockSampler::read_until_stopped, this);
      return;
    }
    refusal_ = fmt::format("perf_event_open: {}", std::strerror(errno));
    close_rings();
  }
}

ClockSampler::~ClockSampler() { stop(); }

bool ClockSampler::open_rings() {
  cpu_set_t cores;
  if (sched_getaffinity(0, sizeof cores, &cores) != 0) return false;
  for (int core = 0; core < CPU_SETSIZE; ++core) {
    if (!CPU_ISSET(core, &cores)) continue;
    Ring& ring = rings_.emplace_back(
        Ring{open_event(true, samples_.sees_kernel, core), open_event(false, samples_.sees_kernel, core)});
    if (!ring.clock || !ring.page_faults) return false;
    void* memory = mmap(nullptr, mapped_bytes(), PROT_READ | PROT_WRITE, MAP_SHARED, ring.clock.get(), 0);
    if (memory == MAP_FAILED) return false;
    ring.memory = memory;
    if (ioctl(ring.page_faults.get(), PERF_EVENT_IOC_SET_OUTPUT, ring.clock.get()) != 0) return false;
  }
  return true;
}

void ClockSampler::close_rings() {
  for (const Ring& ring : rings_) {
    if (ring.memory) munmap(ring.memory, mapped_bytes());
  }
  rings_.clear();
}

void ClockSampler::read_until_stopped() {
  std::vector<pollfd> sources = {{stop_signal_.get(), POLLIN, 0}};
  for (const Ring& ring : rings_) sources.push_back({ring.clock.get(), POLLIN, 0});
  while (sources.front().revents == 0) {
    poll(sources.data(), sources.size(), -1);
    for (const Ring& ring : rings_) drain(ring);
  }
}

void ClockSampler::drain(const Ring& ring) {
  auto& control = *static_cast<perf_event_mmap_page*>(ring.memory);
  const std::string_view data(static_cast<const char*>(ring.memory) + control.data_offset, kRingBytes);
  const std::uint64_t head = std::atomic_ref(control.data_head).load(std::memory_order_acquire);
  std::string wrapped;
  for (std::uint64_t tail = control.data_tail; tail < head;) {
    std::string_view start = data.substr(tail % kRingBytes);
    std::string_view record = start;
    const std::size_t size = take_field<perf_event_header>(start).size;
    if (size > record.size()) record = wrapped.assign(record).append(data.substr(0, size - record.size()));
    take(record.substr(0, size));
    tail += size;
  }
  std::atomic_ref(control.data_tail).store(head, std::memory_order_release);
}

void ClockSampler::take(std::string_view record) {
  const auto header = take_field<perf_event_header>(record);
  const auto word = [&] { return take_field<std::uint64_t>(record); };
  const auto half = [&] { return take_field<std::uint32_t>(record); };
  if (header.type == PERF_RECORD_LOST) {
    word();
    lost_ += static_cast<double>(word());
    return;
  }
  const std::uint32_t pid = half(), second = half();
  if (header.type == PERF_RECORD_SAMPLE) {
    Sample sample{pid, word(), (header.misc & PERF_RECORD_MISC_CPUMODE_MASK) == PERF_RECORD_MISC_KERNEL, word()};
    ThinnedSamples& series = sample.address != 0 ? samples_.of_page_faults : samples_.of_clock;
    if (model_processes_.contains(pid) || !series.wants_next()) return;
    if (word() != PERF_SAMPLE_REGS_ABI_NONE) {
      sample.registers.resize(std::popcount(kSampledRegisters));
      std::ranges::generate(sample.registers, word);
    }
    const std::uint64_t room = word();
    const std::string_view stack = record.substr(0, room);
    record.remove_prefix(stack.size());
    sample.stack = stack.substr(0, word());
    return series.keep(std::move(sample));
  }

  // Each of the others ends with its time.
  std::string_view end = record.substr(record.size() - std::min(record.size(), sizeof(std::uint64_t)));
  ProcessEvent event{.pid = pid, .time = take_field<std::uint64_t>(end)};
  if (header.type == PERF_RECORD_MMAP) {
    event.mapping = {word(), word(), word()};
    event.mapping.end += event.mapping.start;
    event.mapping.file = record.substr(0, record.find('\0'));
  } else if (header.type == PERF_RECORD_COMM && (header.misc & PERF_RECORD_MISC_COMM_EXEC) != 0) {
    constexpr std::size_t kLongestName = 15;
    event.kind = ProcessEvent::Kind::exec;
    if (record.starts_with(std::string_view(kModelProgram).substr(0, kLongestName))) model_processes_.insert(pid);
  } else if (header.type == PERF_RECORD_FORK && pid != second) {
    event.kind = ProcessEvent::Kind::fork;
    event.parent = second;
    model_processes_.erase(pid);
  } else {
    return;
  }
  samples_.events.push_back(std::move(event));
}

Samples ClockSampler::stop() {
  if (!reader_.joinable()) return {};
  eventfd_write(stop_signal_.get(), 1);
  reader_.join();
  close_rings();
  // Samples that did not fit in a ring are taken to be like the rest.
  const auto offered = static_cast<double>(samples_.of_clock.offered + samples_.of_page_faults.offered);
  const double with_lost = offered > 0 ? 1 + lost_ / offered : 1;
  samples_.seconds_each = static_cast<double>(samples_.of_clock.every * kClockPeriodNs) / 1e9 * with_lost;
  samples_.page_faults_each = static_cast<double>(samples_.of_page_faults.every * kPageFaultPeriod) * with_lost;
  samples_.kernel_seconds = kernel_seconds_of_children() - kernel_seconds_before_;
  return std::move(samples_);
}

}  // namespace stridescope::cpu
