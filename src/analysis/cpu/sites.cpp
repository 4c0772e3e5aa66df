#include "analysis/cpu/sites.hpp"

#include "analysis/cpu/window_schedule.hpp"
#include "support/text.hpp"

namespace stridescope::cpu {
namespace {

std::string_view text_at(std::string_view strings, std::uint32_t offset) {
  return offset < strings.size() ? strings.substr(offset, strings.find('\0', offset) - offset) : "";
}

}  // namespace

void Sites::add(const ModuleRecord& module) {
  const std::span globals(reinterpret_cast<const GlobalRecord*>(&module + 1), module.globals);
  const std::span records(reinterpret_cast<const SiteRecord*>(globals.data() + globals.size()), module.sites);
  const std::span points(reinterpret_cast<const PointRecord*>(records.data() + records.size()), module.points);
  const std::string_view strings(reinterpret_cast<const char*>(points.data() + points.size()), module.string_bytes);
  const auto first_point = static_cast<std::uint32_t>(points_.size());
  for (const SiteRecord& record : records) entries_.push_back({&record, strings, first_point});
  for (std::uint32_t number = 0; number < points.size(); ++number) {
    const PointRecord& point = points[number];
    points_.push_back({&point, (module.first_counter + number) % kCounters,
                       point.parent < number ? first_point + point.parent : PointRecord::kNoParent,
                       text_at(strings, point.file), text_at(strings, point.function), text_at(strings, point.reason)});
  }
  if (!globals.empty()) globals_[module.first_site] = globals;

  marks_regions_ |= module.marks_regions != 0;
  if (module.instruction_set != 0) instruction_sets_.emplace(text_at(strings, module.instruction_set));
  for (const std::string_view name : split_lines(text_at(strings, module.unseen))) unseen_.emplace(name);
}

std::span<const GlobalRecord> Sites::globals_of(std::uint32_t first_site) const {
  const auto found = globals_.find(first_site);
  return found == globals_.end() ? std::span<const GlobalRecord>() : found->second;
}

std::uint32_t Sites::point_of(std::uint32_t site) const {
  const std::uint64_t point = std::uint64_t{entry(site).first_point} + (*this)[site].point;
  return point < points_.size() ? point : 0;
}

SourceLine Sites::calling_line(std::uint32_t site, std::uint32_t caller) const {
  const SiteRecord& record = (*this)[site];
  if (record.traits.by_caller && caller != 0) return where(caller, 0);
  return {std::string(text(site, &SiteRecord::caller_file)), static_cast<int>(record.caller_line)};
}

std::string_view Sites::text(std::uint32_t site, std::uint32_t SiteRecord::* field) const {
  return text_at(entry(site).strings, (*this)[site].*field);
}

SourceLine Sites::where(std::uint32_t site, std::uint32_t caller) const {
  if (in_library(site)) return caller != 0 ? where(caller, 0) : library_line(site);
  return {std::string(text(site, &SiteRecord::file)), static_cast<int>((*this)[site].line)};
}

SourceLine Sites::library_line(std::uint32_t site) const {
  return {std::string(text(site, &SiteRecord::library_file)), static_cast<int>((*this)[site].library_line)};
}

}  // namespace stridescope::cpu
