#include "advice/wording.hpp"

#include <fmt/core.h>

#include <cctype>

#include "support/format.hpp"
#include "support/text.hpp"

namespace stridescope::advice {
namespace {

using profile::Metric;

std::string noun(Metric metric) {
  std::string words = replace_all(profile::name_of(metric), "_", " ");
  for (const auto& [name, spelling] : {std::pair{"l1d", "L1"},
                                       {"l2", "L2"},
                                       {"l3", "L3"},
                                       {"tlb", "TLB"},
                                       {"dram read bytes", "read from DRAM"},
                                       {" pct", ""}}) {
    words = replace_all(words, name, spelling);
  }
  return words;
}

}  // namespace

std::string format_metric(Metric metric, double value) {
  switch (metric) {
    case Metric::duration_ns:
    case Metric::floor_ns: return format_duration(value);
    case Metric::distinct_bytes:
    case Metric::dram_write_bytes:
    case Metric::dram_read_bytes: return format_bytes(value);
    case Metric::occupancy_pct: return format_number(value) + '%';
    default: return format_count(value);
  }
}

std::string describe_change(const profile::Checked& checked) {
  const auto [metric, before, after] = checked;
  std::string text = fmt::format("{} -> {}", format_metric(metric, before), format_metric(metric, after));
  if (metric != Metric::duration_ns) text += ' ' + noun(metric);
  if (after >= 0.995 * before) return text + (after > 1.005 * before ? " (worse)" : " (no gain)");
  if (metric == Metric::duration_ns && after > 0)
    return fmt::format("{} ({}x faster)", text, format_number(before / after));
  return fmt::format("{} ({} fewer)", text, format_share(1 - after / before));
}

std::string describe_limit(profile::Limit limit, profile::Dialect dialect) {
  if (limit == profile::Limit::l1 && dialect == profile::Dialect::opencl) return "L1 and __local memory passes";
  return std::string(name_of(limit));
}

std::string describe_outcome(const profile::Checked& checked, std::optional<profile::Limit> limit_after,
                             profile::Dialect dialect) {
  return describe_change(checked) + (limit_after ? ", then limited by " + describe_limit(*limit_after, dialect) : "");
}

std::string listed(const std::vector<std::string>& items) {
  std::string text;
  for (std::size_t i = 0; i < items.size(); ++i)
    text += (i == 0 ? "" : i + 1 == items.size() ? " and " : ", ") + items[i];
  return text;
}

std::string capitalised(std::string text) {
  if (!text.empty()) text[0] = static_cast<char>(std::toupper(static_cast<unsigned char>(text[0])));
  return text;
}

}  // namespace stridescope::advice
