#include "replay/cpu/layouts.hpp"

#include <algorithm>
#include <unordered_map>
#include <unordered_set>

#include "support/bits.hpp"

namespace stridescope::replay {
namespace {

// Data that moves goes to a region of its own above the program's addresses, where it can grow. It keeps its low
// address bits, and so its sets.
std::uint64_t elsewhere(std::uint64_t region, std::uint64_t address) {
  constexpr unsigned kRegionBits = 35, kKeptBits = 30, kRegions = 4095;
  return (1ULL << 47) + (region % kRegions << kRegionBits) + (address & low_bits(kKeptBits));
}

void for_each_access(const CpuRun& run, const std::vector<bool>& rows, const auto& visit) {
  for (const Window& window : run.windows) {
    for (const SampledAccess& access : window.accesses) {
      if (rows[access.row()]) visit(access);
    }
  }
}

// For each object, its place among those that the rows touch, from 1; otherwise 0.
std::vector<std::uint32_t> ranks_of_objects(const CpuRun& run, const std::vector<bool>& rows) {
  std::vector<std::uint32_t> ranks(run.objects.size());
  std::uint32_t rank = 0;
  for (const std::uint16_t object : objects_of(run, rows)) ranks[object] = ++rank;
  return ranks;
}

}  // namespace

std::vector<std::uint16_t> objects_of(const CpuRun& run, const std::vector<bool>& rows) {
  std::vector<bool> touched(run.objects.size());
  for_each_access(run, rows, [&](const SampledAccess& access) { touched[access.object] = true; });
  std::vector<std::uint16_t> objects;
  for (std::size_t object = 1; object < touched.size(); ++object) {
    if (touched[object]) objects.push_back(static_cast<std::uint16_t>(object));
  }
  std::ranges::sort(objects, {}, [&](std::uint16_t object) { return run.objects[object]; });
  return objects;
}

Remap pad_rows(const CpuRun& run, const std::vector<bool>& rows, std::uint64_t row_bytes, std::uint64_t padding) {
  return [&run, ranks = ranks_of_objects(run, rows), row_bytes, padding](std::size_t, const SampledAccess& access) {
    if (ranks[access.object] == 0) return access.address;
    const std::uint64_t base = run.objects[access.object].base, offset = access.address - base;
    return elsewhere(access.object, base) + offset + offset / row_bytes * padding;
  };
}

Remap offset_objects(const CpuRun& run, const std::vector<bool>& rows, std::uint64_t step) {
  return [&run, ranks = ranks_of_objects(run, rows), step](std::size_t, const SampledAccess& access) {
    if (ranks[access.object] == 0) return access.address;
    const std::uint64_t base = run.objects[access.object].base;
    return elsewhere(access.object, base) + (access.address - base) + (ranks[access.object] - 1) * step;
  };
}

Remap other_order(const CpuRun& run, const std::vector<bool>& rows, std::uint64_t row_bytes) {
  return [&run, rows, row_bytes](std::size_t, const SampledAccess& access) {
    if (!rows[access.row()] || access.object == 0) return access.address;
    const auto [base, bytes] = run.objects[access.object];
    const std::uint64_t offset = access.address - base, size = access.size(), column = offset % row_bytes;
    const std::uint64_t column_bytes = divide_up(bytes, row_bytes) * size;
    return elsewhere(access.object, base) + column / size * column_bytes + offset / row_bytes * size + column % size;
  };
}

Remap other_order_of_separate_rows(const CpuRun& run, const std::vector<bool>& rows) {
  const std::vector<std::uint16_t> objects = objects_of(run, rows);
  return [&run, rows, ranks = ranks_of_objects(run, rows), count = objects.size(),
          start = elsewhere(objects.front(), 0)](std::size_t, const SampledAccess& access) {
    if (!rows[access.row()] || access.object == 0) return access.address;
    const std::uint64_t column = access.address - run.objects[access.object].base, size = access.size();
    return start + (column / size * count + ranks[access.object] - 1) * size + column % size;
  };
}

Remap in_order_of_use(const CpuRun& run, const std::vector<bool>& rows) {
  std::unordered_map<std::uint64_t, std::uint64_t> places;
  std::unordered_map<unsigned, std::uint64_t> used_by_core;
  for_each_access(run, rows, [&](const SampledAccess& access) {
    std::uint64_t& used = used_by_core[access.core];
    if (places.try_emplace(access.address, elsewhere(access.core, 0) + used).second) used += access.size();
  });
  return [places = std::move(places), rows](std::size_t, const SampledAccess& access) {
    return rows[access.row()] ? places.at(access.address) : access.address;
  };
}

Remap separate_threads(const CpuRun& run, const std::vector<bool>& rows) {
  constexpr int kSeveral = -1;
  const std::uint64_t line_bytes = run.device.l1().line;
  // Work may be dealt out anew in each phase, so ownership is worked out for each window.
  std::vector<std::unordered_map<std::uint64_t, int>> writers;
  for (const Window& window : run.windows) {
    std::unordered_map<std::uint64_t, int> users;
    for (const SampledAccess& access : window.accesses) {
      if (!window.concurrent || !rows[access.row()]) continue;
      int& user = users.try_emplace(access.address / line_bytes, access.core).first->second;
      if (user != access.core) user = kSeveral;
    }
    auto& writer_of = writers.emplace_back();
    for (const SampledAccess& access : window.accesses) {
      const auto line = access.writes() ? users.find(access.address / line_bytes) : users.end();
      if (line == users.end() || line->second != kSeveral) continue;
      int& writer = writer_of.try_emplace(access.address, access.core).first->second;
      if (writer != access.core) writer = kSeveral;
    }
  }
  return [writers = std::move(writers), line_bytes](std::size_t window, const SampledAccess& access) {
    const auto writer = writers[window].find(access.address);
    if (writer == writers[window].end() || writer->second == kSeveral) return access.address;
    return elsewhere(writer->second, access.address) + writer->second * line_bytes;
  };
}

Remap all_of(std::vector<Remap> remaps) {
  return [remaps = std::move(remaps)](std::size_t window, const SampledAccess& access) {
    for (const Remap& remap : remaps) {
      if (const std::uint64_t address = remap(window, access); address != access.address) return address;
    }
    return access.address;
  };
}

std::vector<memory::AddressRange> huge_pages_under(const CpuRun& run, const std::vector<bool>& rows) {
  const std::uint64_t size = run.device.pages.huge_size;
  std::unordered_set<std::uint64_t> pages;
  for_each_access(run, rows, [&](const SampledAccess& access) { pages.insert(access.address / size); });
  std::vector<memory::AddressRange> ranges;
  ranges.reserve(pages.size());
  for (const std::uint64_t page : pages) ranges.push_back({page * size, size});
  return ranges;
}

}  // namespace stridescope::replay
