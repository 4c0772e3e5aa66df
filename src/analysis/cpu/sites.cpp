#include "analysis/cpu/sites.hpp"

#include "support/text.hpp"

namespace stridescope::cpu {
namespace {

std::string_view text_at(std::string_view strings, std::uint32_t offset) {
  return offset < strings.size() ? strings.substr(offset, strings.find('\0', offset) - offset) : "";
}

}  // namespace

std::span<const GlobalRecord> Sites::add(const ModuleRecord& module) {
  const std::span globals(reinterpret_cast<const GlobalRecord*>(&module + 1), module.globals);
  const std::span records(reinterpret_cast<const SiteRecord*>(globals.data() + globals.size()), module.sites);
  const std::string_view strings(reinterpret_cast<const char*>(records.data() + records.size()), module.string_bytes);
  for (const SiteRecord& record : records) entries_.push_back({&record, strings});

  marks_regions_ |= module.marks_regions != 0;
  if (module.instruction_set != 0) instruction_sets_.emplace(text_at(strings, module.instruction_set));
  for (const std::string_view name : split_lines(text_at(strings, module.unseen))) unseen_.emplace(name);
  return globals;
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
