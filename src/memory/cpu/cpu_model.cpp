// The part of CpuModel that keeps its cores, and passes their misses on.
#include "memory/cpu/cpu_model.hpp"

#include <bit>
#include <utility>

namespace stridescope::memory {

CpuModel::CpuModel(const device::Cpu& cpu, Attribution& attribution, MissObserver observer)
    : cpu_(cpu),
      attribution_(attribution),
      line_shift_(std::countr_zero(cpu.l1().line)),
      keeps_victims_(cpu.caches.size() > 1 && cpu.caches[1].inclusion == device::Inclusion::exclusive),
      repeats_(cpu.l1().line),
      outer_(cpu, std::move(observer)),
      pipeline_(outer_, [this](const MissBatch& batch) { receive(batch); }) {
  columns_ = pipeline_.batch().columns.data();
  const std::uint32_t plain_ways = select(0).cache.plain_ways();
  code_ = code_for(keeps_victims_ ? 0 : plain_ways, line_shift_);
  schedule_ = LineSchedule(line_shift_, cpu.l1().sets(), plain_ways);
}

CpuModel::Core& CpuModel::switch_to(unsigned core) {
  end_stretch();
  if (core >= cores_.size()) flush();
  while (cores_.size() <= core) {
    const auto index = static_cast<std::uint32_t>(cores_.size());
    Core& added = cores_.emplace_back(Core{FirstLevel(cpu_, cpu_.pages.seed + (std::uint64_t{index} << 32)), index});
    added.uses.resize(added.cache.nodes());
    outer_.add_core();
  }
  core_ = &cores_[core];
  core_->cache.set_period(pipeline_.batch().number);
  return *core_;
}

void CpuModel::end_stretch(MissBatch::Stretch stretch) {
  std::vector<MissBatch::Stretch>& stretches = pipeline_.batch().stretches;
  const std::size_t begin = stretches.empty() ? 0 : stretches.back().end;
  if (begin == size_ && stretch.taken == 0) return;
  stretch.end = size_;
  stretch.core = core_->index;
  stretches.push_back(stretch);
}

void CpuModel::send_batch(bool wait) {
  end_stretch();
  sent_ += std::exchange(size_, 0);
  wait ? pipeline_.send_and_wait() : pipeline_.send();
  columns_ = pipeline_.batch().columns.data();
  full_at_ = MissBatch::kUsualSize;
  if (core_) core_->cache.set_period(pipeline_.batch().number);
}

void CpuModel::flush() { send_batch(true); }

void CpuModel::receive(const MissBatch& batch) {
  for (const Recall& recall : batch.recalls) {
    FirstLevel& cache = (recall.core == core_->index ? *core_ : cores_[recall.core]).cache;
    // A line that L1 has fetched again in the meantime is back in the outer cache too.
    const FirstLevel::Node node = cache.find(recall.line);
    if (!cache.is_resident(node) || !cache.arrived_before(node, batch.number)) continue;
    cache.remove(node, recall.evictor, false);
    ++removals_;
  }
}

void CpuModel::use_huge_pages(AddressRange range) {
  flush();
  outer_.use_huge_pages(range);
}

std::uint32_t CpuModel::recently_missing_row(std::uint64_t choice) const {
  constexpr std::size_t kRecent = 64;
  return size_ == 0 ? 0 : columns_->tags[size_ - 1 - choice % std::min(size_, kRecent)].row();
}

}  // namespace stridescope::memory
