// Where a whole GPU program's time goes, and what its calls got wrong.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "profile/rules.hpp"
#include "support/source_line.hpp"

namespace stridescope::profile {

STRIDESCOPE_ENUM(WorkKind,
                 // In a queue.
                 kernel, upload, download, copy, fill, migration, marker, host_function,
                 // On the host.
                 allocation, release, graph_launch, wait, user_event, host_access,
                 range  // What the program marked with NVTX.
)

struct TimelineSpan {
  WorkKind kind = WorkKind::kernel;
  std::string name;
  SourceLine where;
  std::uint32_t process = 0;
  std::uint32_t track = 0;  // The queue, or how deep a range lies in others.
  bool on_host = false;
  double start_ns = 0, end_ns = 0;
  double bytes = 0;

  STRIDESCOPE_FIELDS(kind, name, where, process, track, on_host, start_ns, end_ns, bytes)
};

// The time from the device's first work to its last. A moment counts as the first of these that applies.
struct TimeShares {
  double kernels_ns = 0, migration_ns = 0, copies_ns = 0;
  double allocation_ns = 0, launches_ns = 0;  // The device is idle, and waits for the host.

  double total_ns() const { return kernels_ns + migration_ns + copies_ns + allocation_ns + launches_ns; }
  void add(const TimeShares& other, double factor = 1) {
    kernels_ns += factor * other.kernels_ns;
    migration_ns += factor * other.migration_ns;
    copies_ns += factor * other.copies_ns;
    allocation_ns += factor * other.allocation_ns;
    launches_ns += factor * other.launches_ns;
  }

  STRIDESCOPE_FIELDS(kernels_ns, migration_ns, copies_ns, allocation_ns, launches_ns)
};

STRIDESCOPE_ENUM(Remedy, one_launch, graph, one_copy, pin, skip_unchanged, skip_unread, allocate_once, keep_on_device,
                 prefetch, copy_to_device)

// What a change to one line of the host's saves, by replaying the timeline with it.
struct Saving {
  Remedy remedy = Remedy::one_launch;
  WorkKind kind = WorkKind::kernel;
  SourceLine where;
  std::vector<SourceLine> related;
  std::string call, array, kernel, symbol;
  double count = 0, bytes = 0;  // Of the commands that it changes.
  double repeats = 0;           // How many of them do again what the line has done before.
  double cost_ns = 0, saved_ns = 0;

  STRIDESCOPE_FIELDS(remedy, kind, where, related, call, array, kernel, symbol, count, bytes, repeats, cost_ns,
                     saved_ns)
};

struct Timeline {
  TimeShares shares;
  std::vector<TimelineSpan> spans;  // The first ones.
  std::uint64_t unlisted_spans = 0;
  std::vector<Saving> savings;

  void merge(const Timeline& part);

  STRIDESCOPE_FIELDS(shares, spans, unlisted_spans, savings)
};

// One side of a missing synchronisation.
struct MemoryUser {
  WorkKind kind = WorkKind::kernel;
  std::string call, kernel;
  bool writes = false;
  std::uint32_t queue = 0;  // 0 is CUDA's default stream.
  bool is_in_graph = false;

  STRIDESCOPE_FIELDS(kind, call, kernel, writes, queue, is_in_graph)
};

// The fault's line is the second user's, and its first related line the first user's.
struct MissingSynchronization {
  static constexpr Rule kRule = Rule::missing_synchronization;
  MemoryUser first, second;
  double offset = 0;

  STRIDESCOPE_ALTERNATIVE("missing-synchronization", first, second, offset)
};

// A kernel uses an OpenCL buffer that the host has mapped, on the related line.
struct MissingUnmap {
  static constexpr Rule kRule = Rule::missing_synchronization;
  std::string kernel;
  bool is_mapped_for_writing = false;

  STRIDESCOPE_ALTERNATIVE("missing-unmap", kernel, is_mapped_for_writing)
};

// Nothing ever waits for a copy to the host.
struct UnawaitedRead {
  static constexpr Rule kRule = Rule::missing_synchronization;
  std::string call;

  STRIDESCOPE_ALTERNATIVE("unawaited-read", call)
};

struct MemoryLeak {
  static constexpr Rule kRule = Rule::memory_leak;
  std::string call;
  double allocations = 0, abandoned = 0, abandoned_bytes = 0;

  STRIDESCOPE_ALTERNATIVE("memory-leak", call, allocations, abandoned, abandoned_bytes)
};

struct FailedCall {
  static constexpr Rule kRule = Rule::failed_call;
  std::string call, status, reason;

  STRIDESCOPE_ALTERNATIVE("failed-call", call, status, reason)
};

struct FailedKernel {
  static constexpr Rule kRule = Rule::failed_kernel;
  std::string kernel;
  bool is_assertion = false;  // Otherwise a trap.
  std::string message;        // What the assertion printed.

  STRIDESCOPE_ALTERNATIVE("failed-kernel", kernel, is_assertion, message)
};

// Each link waits for the next, and the last for something that never comes.
struct WaitChain {
  static constexpr Rule kRule = Rule::deadlock;
  struct Link {
    WorkKind kind = WorkKind::wait;
    std::string call, kernel;
    SourceLine where;

    STRIDESCOPE_FIELDS(kind, call, kernel, where)
  };

  std::vector<Link> links;
  bool polls_the_host = false;  // The last is a kernel that reads memory which the host can write.

  STRIDESCOPE_ALTERNATIVE("wait-chain", links, polls_the_host)
};

}  // namespace stridescope::profile
