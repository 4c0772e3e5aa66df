#include "advice/renamed_kernels.hpp"

#include <algorithm>
#include <cmath>
#include <set>
#include <span>
#include <string_view>
#include <tuple>
#include <vector>

namespace stridescope::advice {
namespace {

using profile::Kernel;
using profile::Metric;

// A rewrite keeps its data, and its arithmetic but for such things as the sums between lanes.
constexpr double kSameBytes = 0.25, kSameFlops = 0.5;
constexpr std::size_t kMostCandidates = 256;

std::vector<const Kernel*> only_in(const profile::Profile& profile, const profile::Profile& other) {
  std::set<std::string_view> taken;
  for (const Kernel& kernel : other.kernels) taken.insert(kernel.name);
  std::vector<const Kernel*> kernels;
  for (const Kernel& kernel : profile.kernels) {
    if (taken.insert(kernel.name).second && kernels.size() < kMostCandidates) kernels.push_back(&kernel);
  }
  return kernels;
}

double difference(const Kernel& a, const Kernel& b, Metric metric) {
  const double larger = std::max(a.metrics[metric], b.metrics[metric]);
  return larger > 0 ? std::abs(a.metrics[metric] - b.metrics[metric]) / larger : 0;
}

std::string_view without_arguments(std::string_view name) { return name.substr(0, name.find('<')); }

}  // namespace

Renamings renamed_kernels(const profile::Profile& before, const profile::Profile& after) {
  const std::vector<const Kernel*> gone = only_in(before, after), added = only_in(after, before);
  std::vector<std::tuple<double, std::size_t, std::size_t>> pairs;  // The likeliest first.
  for (std::size_t i = 0; i < gone.size(); ++i) {
    for (std::size_t j = 0; j < added.size(); ++j) {
      const Kernel &earlier = *gone[i], &later = *added[j];
      const double bytes = difference(earlier, later, Metric::distinct_bytes);
      const double flops = difference(earlier, later, Metric::flops);
      const bool same_work = earlier.metrics[Metric::distinct_bytes] > 0 && bytes <= kSameBytes && flops <= kSameFlops;
      if (!same_work && without_arguments(earlier.name) != without_arguments(later.name)) continue;
      const auto common = std::ranges::mismatch(earlier.name, later.name).in1 - earlier.name.begin();
      const double alike = static_cast<double>(common) / static_cast<double>(earlier.name.size() + 1);
      pairs.emplace_back(bytes + flops - alike, i, j);
    }
  }
  std::ranges::sort(pairs);
  Renamings renamed;
  std::set<std::size_t> taken;
  for (const auto& [distance, i, j] : pairs) {
    if (!renamed.contains(gone[i]->name) && taken.insert(j).second) renamed[gone[i]->name] = added[j]->name;
  }
  return renamed;
}

}  // namespace stridescope::advice
