#include "analysis/cpu/host_probe.hpp"

#include <sys/mman.h>

#include <algorithm>
#include <bit>
#include <chrono>
#include <cmath>
#include <cstdint>
#include <utility>
#include <vector>

#include "memory/cpu/indexing.hpp"
#include "memory/cpu/zeroed_array.hpp"
#include "support/bits.hpp"

namespace stridescope::cpu {
namespace {

using Figures = std::map<std::string, double>;

constexpr std::size_t kLine = 64, kSteps = 4096, kMostPages = 16384;

// Keeps the compiler from removing or merging the work that made a value.
template <class T>
void keep(T& value) {
  asm volatile("" : "+r"(value));
}

// Other work on the machine can only lengthen a trial, and each is far shorter than a time slice. So the shortest
// counts.
double shortest_ns(int trials, const auto& work) {
  std::chrono::duration<double, std::nano> shortest = std::chrono::hours(1);
  for (int trial = 0; trial < trials; ++trial) {
    const auto start = std::chrono::steady_clock::now();
    work();
    shortest = std::min<decltype(shortest)>(shortest, std::chrono::steady_clock::now() - start);
  }
  return shortest.count();
}

// Nanoseconds for each addition, in so many chains that do not wait for each other.
template <std::size_t kChains>
double addition_ns() {
  constexpr std::size_t kUnrolled = 48;
  return shortest_ns(200,
                     [] {
                       std::uint64_t sums[kChains] = {}, step = 1;
                       keep(step);
                       for (std::size_t turn = 0; turn < kSteps; ++turn) {
#pragma GCC unroll 48
                         for (std::size_t i = 0; i < kUnrolled; ++i) keep(sums[i % kChains] += step);
                       }
                     }) /
         (kSteps * kUnrolled);
}

class Buffer {
 public:
  Buffer(std::size_t bytes, std::size_t alignment, int advice) : memory_(bytes + alignment) {
    start_ = memory_.data() + -reinterpret_cast<std::uintptr_t>(memory_.data()) % alignment;
    madvise(start_, bytes, advice);
  }

  char* data() const { return start_; }

 private:
  memory::ZeroedArray<char> memory_;
  char* start_;
};

// So many places `spacing` bytes apart, linked in one random cycle. Those in pages of their own take different sets.
class Places {
 public:
  Places(const Buffer& buffer, std::size_t count, std::size_t spacing)
      : start_(buffer.data()), count_(count), spacing_(spacing), at_(place(0)) {
    // A linear congruential generator visits every number below a power of two once.
    const std::size_t mask = std::bit_ceil(count) - 1;
    for (std::size_t index = 0; index < count; ++index) {
      std::size_t next = index;
      do next = (next * 1664525 + 1013904223) & mask;
      while (next >= count);
      *place(index) = place(next);
    }
  }

  void** place(std::size_t index) const {
    return reinterpret_cast<void**>(start_ + index * spacing_ + ((index + index / 64) * kLine & (spacing_ - 1)));
  }

  void warm() {
    for (std::size_t step = 0; step < 2 * count_; ++step) at_ = static_cast<void**>(*at_);
  }

  // For a load that needs the one before.
  double latency_ns() {
    return shortest_ns(12,
                       [&] {
                         void** at = at_;
                         for (std::size_t step = 0; step < kSteps; ++step) at = static_cast<void**>(*at);
                         keep(at);
                         at_ = at;
                       }) /
           kSteps;
  }

  // For loads that do not. The count must be a power of two.
  double interval_ns() {
    std::vector<void**> addresses(kSteps / 4);
    double shortest = INFINITY;
    for (int trial = 0; trial < 48; ++trial) {
      for (void**& address : addresses) address = place((random_ = random_ * 1664525 + 1013904223) & (count_ - 1));
      shortest = std::min(shortest, shortest_ns(1, [&] {
#pragma GCC unroll 8
                            for (void** address : addresses) {
                              void* value = *address;
                              keep(value);
                            }
                          }));
    }
    return shortest / static_cast<double>(addresses.size());
  }

  // For two chains whose loads stand so many instructions apart. They overlap while the core's window holds both.
  template <int kApart>
  double pair_ns() {
    void **first = at_, **second = place(count_ / 3 + kApart);
    const double time = shortest_ns(6, [&] {
      for (std::size_t step = 0; step < kSteps / 8; ++step) {
        asm volatile(".rept %c1\n nop\n .endr" : "+r"(first = static_cast<void**>(*first)) : "i"(kApart));
        asm volatile(".rept %c1\n nop\n .endr" : "+r"(second = static_cast<void**>(*second)) : "i"(kApart));
      }
    });
    at_ = first;
    return time / (kSteps / 8.0);
  }

 private:
  char* start_;
  std::size_t count_, spacing_, random_ = 12345;
  void** at_;
};

class Probe {
 public:
  explicit Probe(const device::Cpu& host)
      : host_(host),
        far_bytes_(std::clamp<std::size_t>(std::bit_ceil(4 * host.caches.back().size), 64 << 20, 512 << 20)),
        huge_(far_bytes_, host.pages.huge_size, MADV_HUGEPAGE),
        cycle_ns_(addition_ns<1>()) {}

  Figures run() && {
    figures_["clock_mhz"] = std::round(1e3 / cycle_ns_);
    set("core.width", cycle_ns_ / addition_ns<8>());
    measure_caches();
    measure_memory();
    measure_tlbs();
    measure_branches();
    measure_page_faults();
    return std::move(figures_);
  }

 private:
  double cycles(double nanoseconds) const { return nanoseconds / cycle_ns_; }
  void set(const std::string& field, double value) { figures_[field] = std::round(10 * std::max(1.0, value)) / 10; }

  // Little's law gives the loads in flight.
  void measure_level(const std::string& table, Places& places) {
    const double latency = cycles(places.latency_ns());
    set(table + ".latency", latency);
    if (table != "l1d") set(table + ".overlap", (latency - figures_["l1d.latency"]) / cycles(places.interval_ns()));
  }

  void measure_caches() {
    constexpr const char* kTables[] = {"l1d", "l2", "l3"};
    for (std::size_t level = 0; level < host_.caches.size(); ++level) {
      const std::size_t half = host_.caches[level].size / 2;
      Places places(huge_, std::bit_floor(level == 0 ? half : std::min(half, 8 * host_.caches[level - 1].size)) / kLine,
                    kLine);
      places.warm();
      measure_level(kTables[level], places);
    }
  }

  void measure_memory() {
    Places places(huge_, far_bytes_ / kLine, kLine);
    constexpr std::size_t kStreamBytes = 1 << 20;
    const char* next = huge_.data();
    const double stream_ns = shortest_ns(24, [&] {
      for (const char* const end = next + kStreamBytes; next != end; next += kLine) {
        char value = *next;
        keep(value);
      }
    });
    measure_level("memory", places);
    set("prefetch.in_flight",
        (figures_["memory.latency"] - figures_["l1d.latency"]) / cycles(stream_ns * kLine / kStreamBytes));

    const double together = places.pair_ns<16>();
    double window = 32;
    [&]<int... kApart>(std::integer_sequence<int, kApart...>) {
      static_cast<void>(((places.pair_ns<kApart>() < 1.5 * together && (window = kApart, true)) && ...));
    }(std::integer_sequence<int, 64, 96, 128, 160, 192, 224, 248, 312, 376, 440, 504, 632>());
    set("core.window", window);
  }

  // A line in each of so many pages is compared with as many lines that lie together.
  void measure_tlbs() {
    const std::size_t page = host_.pages.size, most = std::min(kMostPages, far_bytes_ / page);
    const Buffer small(most * page, page, MADV_NOHUGEPAGE);
    const auto extra = [&](const Buffer& buffer, std::size_t pages, double (Places::*measure)()) {
      const auto cost = [&](const Buffer& in, std::size_t spacing) {
        Places places(in, pages, spacing);
        places.warm();
        return cycles((places.*measure)());
      };
      return cost(buffer, page) - cost(huge_, kLine);
    };
    const auto reach = [&](std::size_t pages, double most_extra) {
      for (std::size_t next; (next = pages + std::bit_floor(pages) / 4) <= most / 2; pages = next) {
        if (extra(small, next - next / 16, &Places::latency_ns) > most_extra) break;
      }
      return pages;
    };
    const std::size_t first_entries = std::min<std::size_t>(reach(16, 2), 256),
                      beyond_first = std::bit_ceil(3 * first_entries);
    const double first_miss = std::max(1.0, extra(small, beyond_first, &Places::latency_ns));
    const double both_miss = std::max(first_miss + 1, extra(small, most, &Places::latency_ns));
    figures_["l1_tlb.entries"] = static_cast<double>(round_up(first_entries, host_.tlbs.front().ways));
    figures_["l2_tlb.entries"] = static_cast<double>(reach(beyond_first, (first_miss + both_miss) / 2));
    set("l1_tlb.miss_latency", first_miss);
    set("l2_tlb.miss_latency", both_miss - first_miss);
    constexpr double kShortestInterval = 0.25;
    set("l1_tlb.overlap", first_miss / std::max(kShortestInterval, extra(small, beyond_first, &Places::interval_ns)));
    set("l2_tlb.overlap", both_miss / std::max(kShortestInterval, extra(small, most, &Places::interval_ns)));
    // The kernel may give none, and a hypervisor may split them up again.
    if (extra(huge_, most, &Places::latency_ns) > 0.75 * both_miss)
      figures_["pages.huge_size"] = static_cast<double>(page);
  }

  void measure_branches() {
    const auto branch_ns = [](std::uint64_t mask) {
      std::vector<char> outcomes(16 * kSteps);
      std::uint64_t number = 0;
      double shortest = INFINITY;
      for (int trial = 0; trial < 8; ++trial) {
        for (char& outcome : outcomes) outcome = static_cast<char>(memory::scramble(++number) >> 20 & mask);
        shortest = std::min(shortest, shortest_ns(1, [&] {
                              for (char outcome : outcomes) {
                                if (outcome != 0) keep(outcome);
                              }
                            }));
      }
      return shortest / static_cast<double>(outcomes.size());
    };
    set("core.branch_miss_latency", 2 * cycles(branch_ns(1) - branch_ns(0)));
  }

  // With giving the page back.
  void measure_page_faults() {
    constexpr std::size_t kPages = 256;
    const std::size_t page = host_.pages.size;
    const double time = shortest_ns(8, [&] {
      const Buffer fresh(kPages * page, page, MADV_NOHUGEPAGE);
      for (std::size_t i = 0; i < kPages; ++i) static_cast<volatile char*>(fresh.data())[i * page] = 1;
    });
    set("pages.fault_latency", cycles(time / kPages));
  }

  const device::Cpu& host_;
  std::size_t far_bytes_;
  Buffer huge_;
  double cycle_ns_;
  Figures figures_;
};

}  // namespace

Figures probe_host(const device::Cpu& host) { return Probe(host).run(); }

}  // namespace stridescope::cpu
