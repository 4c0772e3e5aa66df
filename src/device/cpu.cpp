#include "device/cpu.hpp"

#include <fmt/core.h>

#include <bit>

namespace stridescope::device {
namespace {

constexpr std::uint64_t kMostWays = 1024, kMostL1Lines = 16384, kLargestCache = 4ULL << 30;
constexpr double kLongestLatency = 1e5;

std::uint64_t power_of_two(Fields& fields, const std::string& name, std::uint64_t low, std::uint64_t high) {
  const std::uint64_t bytes = fields.bytes(name, low, high);
  if (!std::has_single_bit(bytes)) fields.reject(name, "must be a power of two");
  return bytes;
}

double number_or(double otherwise, Fields& fields, const std::string& name, double high) {
  return fields.has(name) ? fields.number(name, 1, high) : otherwise;
}

double read_overlap(Fields& fields, const std::string& table) {
  constexpr double kMostOverlap = 1024;
  return number_or(fields.number("memory.overlap", 1, kMostOverlap), fields, table + ".overlap", kMostOverlap);
}

CacheLevel read_cache(Fields& fields, const std::string& table, const CacheLevel* nearer) {
  CacheLevel cache;
  cache.size = fields.bytes(table + ".size", nearer ? 0 : 1, kLargestCache);
  cache.ways = fields.integer(table + ".ways", 1, kMostWays);
  cache.line = power_of_two(fields, table + ".line", 16, 256);
  cache.replacement = fields.choice<Replacement>(table + ".replacement", {"lru", "random"});
  cache.latency = fields.number(table + ".latency", 1, kLongestLatency);
  if (cache.size % (std::uint64_t{cache.ways} * cache.line) != 0) {
    fields.reject(table + ".size", fmt::format("must be a multiple of {0}.ways x {0}.line, which is {1} x {2}", table,
                                               cache.ways, cache.line));
  }
  if (!nearer) {
    if (cache.lines() > kMostL1Lines) fields.reject("l1d.size", fmt::format("may hold at most {} lines", kMostL1Lines));
    return cache;
  }
  cache.inclusion = fields.choice<Inclusion>(table + ".inclusion", {"non-inclusive", "inclusive", "exclusive"});
  cache.overlap = read_overlap(fields, table);
  cache.hashed = fields.has(table + ".hashed") && fields.flag(table + ".hashed");
  cache.shared_by = fields.integer(table + ".shared_by", 1, 4096);
  if (cache.size == 0) return cache;
  if (cache.line < nearer->line) fields.reject(table + ".line", "must be at least the line of the level before it");
  if (cache.inclusion == Inclusion::exclusive && cache.line != nearer->line) {
    fields.reject(table + ".line", "must equal the line of the level before it, since this level is exclusive");
  }
  if (cache.shared_by % nearer->shared_by != 0) {
    fields.reject(table + ".shared_by", "must be a multiple of that of the level before it");
  }
  return cache;
}

TlbLevel read_tlb(Fields& fields, const std::string& table) {
  TlbLevel tlb;
  tlb.entries = fields.integer(table + ".entries", 1, 1 << 20);
  tlb.ways = fields.integer(table + ".ways", 1, kMostWays);
  tlb.miss_latency = fields.number(table + ".miss_latency", 0, kLongestLatency);
  tlb.overlap = read_overlap(fields, table);
  if (tlb.entries % tlb.ways != 0) fields.reject(table + ".entries", "must be a multiple of " + table + ".ways");
  return tlb;
}

Cpu::Pages read_pages(Fields& fields) {
  Cpu::Pages pages;
  pages.size = power_of_two(fields, "pages.size", 4096, 1 << 30);
  pages.huge_size = power_of_two(fields, "pages.huge_size", 4096, 1 << 30);
  pages.physical_indexing = fields.choice<bool>("pages.indexing", {"virtual", "physical"});
  pages.placement = fields.choice<Placement>("pages.placement", {"contiguous", "scattered"});
  pages.seed = fields.has("pages.seed") ? fields.integer("pages.seed", 0) : 0;
  pages.always_huge = fields.has("pages.always_huge") && fields.flag("pages.always_huge");
  pages.fault_latency = number_or(pages.fault_latency, fields, "pages.fault_latency", 1e7);
  return pages;
}

Cpu::Prefetch read_prefetch(Fields& fields) {
  Cpu::Prefetch prefetch;
  prefetch.streams = fields.integer("prefetch.streams", 0, 1024);
  prefetch.max_stride = fields.bytes("prefetch.max_stride", 0, 1 << 30);
  prefetch.by_instruction = fields.flag("prefetch.by_instruction");
  prefetch.in_flight = fields.number("prefetch.in_flight", 1, 1024);
  return prefetch;
}

}  // namespace

Cpu read_cpu(Fields& fields) {
  if (fields.kind() != Kind::cpu) fields.reject("kind", "must be cpu here");
  Cpu cpu{fields.name(), fields.product(), fields.validated()};
  cpu.cores = fields.integer("cores", 1, 4096);
  cpu.clock_mhz = fields.number("clock_mhz", 1, 1e5);
  cpu.caches.push_back(read_cache(fields, "l1d", nullptr));
  for (const char* table : {"l2", "l3"}) {
    if (!fields.has_table(table)) continue;
    const CacheLevel cache = read_cache(fields, table, &cpu.caches.back());
    if (cache.size != 0) cpu.caches.push_back(cache);
  }
  cpu.tlbs.push_back(read_tlb(fields, "l1_tlb"));
  if (fields.has_table("l2_tlb")) cpu.tlbs.push_back(read_tlb(fields, "l2_tlb"));
  cpu.memory.latency = fields.number("memory.latency", 1, kLongestLatency);
  cpu.memory.transfer_latency = fields.number("memory.transfer_latency", 1, kLongestLatency);
  cpu.memory.overlap = read_overlap(fields, "memory");
  cpu.core.width = number_or(cpu.core.width, fields, "core.width", 64);
  cpu.core.window = number_or(cpu.core.window, fields, "core.window", 1e5);
  cpu.core.branch_miss_latency = number_or(cpu.core.branch_miss_latency, fields, "core.branch_miss_latency", 1e3);
  cpu.pages = read_pages(fields);
  if (fields.has_table("prefetch")) cpu.prefetch = read_prefetch(fields);
  fields.finish();
  return cpu;
}

Cpu load_cpu(const std::filesystem::path& file) {
  const Description description = read_description(file);
  Fields fields(description);
  return read_cpu(fields);
}

}  // namespace stridescope::device
