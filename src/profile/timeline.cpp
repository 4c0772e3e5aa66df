#include "profile/timeline.hpp"

#include <algorithm>
#include <tuple>

namespace stridescope::profile {

void Timeline::merge(const Timeline& part) {
  shares.add(part.shares);
  spans.insert(spans.end(), part.spans.begin(), part.spans.end());
  unlisted_spans += part.unlisted_spans;
  const auto cause = [](const Saving& saving) {
    return std::tie(saving.remedy, saving.kind, saving.where, saving.symbol);
  };
  for (const Saving& saving : part.savings) {
    const auto known = std::ranges::find(savings, cause(saving), cause);
    if (known == savings.end()) {
      savings.push_back(saving);
      continue;
    }
    known->count += saving.count;
    known->bytes += saving.bytes;
    known->repeats += saving.repeats;
    known->cost_ns += saving.cost_ns;
    known->saved_ns += saving.saved_ns;
  }
}

}  // namespace stridescope::profile
