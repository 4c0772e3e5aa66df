#include "analysis/cpu/trace_reader.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cstring>
#include <utility>

#include "support/error.hpp"

namespace stridescope::cpu {

TraceReader::TraceReader() : positions_(kThreadSlots) {
  // The inherited descriptor shares the program's lock, and would keep it alive. One opened afresh does not.
  own_descriptor_ = open(fmt::format("/proc/self/fd/{}", kSharedDescriptor).c_str(), O_RDWR);
  close(kSharedDescriptor);
  void* memory = mmap(nullptr, kSharedBytes, PROT_READ | PROT_WRITE, MAP_SHARED, own_descriptor_, 0);
  if (memory == MAP_FAILED) throw Error("cannot map the program's trace: {}", std::strerror(errno));
  memory_ = static_cast<char*>(memory);
  header_ = static_cast<Header*>(memory);
  pthread_mutex_lock(&header_->model_alive);
  header_->model_started = 1;
}

void TraceReader::read_modules() {
  const std::uint64_t end = std::min<std::uint64_t>(header_->table_bytes, kTableBytes);
  while (table_read_ < end) {
    const auto& module = *reinterpret_cast<const ModuleRecord*>(memory_ + kTableOffset + table_read_);
    table_read_ += module.total_bytes();
    if (table_read_ > end || module.version != kTableVersion) throw Error("the program has overwritten its site table");
    listener_(module, table_read_ <= header_->first_table_bytes);
  }
}

std::span<const Record> TraceReader::take(std::size_t slot, std::size_t end) {
  Position& position = positions_[slot];
  end = std::min(end, kChunkBytes / sizeof(Record));
  if (end <= position.record) return {};
  read_modules();
  const auto* records = reinterpret_cast<const Record*>(memory_ + chunk_offset(slot, position.chunk));
  return {records + std::exchange(position.record, end), records + end};
}

std::span<const Record> TraceReader::fetch(std::size_t index, bool unfinished_too) {
  ThreadSlot& slot = header_->slots[index];
  Position& position = positions_[index];
  while (position.chunk < slot.published) {
    const std::span<const Record> records = take(index, slot.records[position.chunk % chunks_in_slot(index)]);
    if (!records.empty()) return records;
    position = {position.chunk + 1, 0};
    slot.consumed.store(position.chunk, std::memory_order_release);
  }
  if (!unfinished_too) return {};
  const std::uintptr_t bytes = slot.cursor - (header_->program_address + chunk_offset(index, position.chunk));
  return bytes < kChunkBytes ? take(index, bytes / sizeof(Record)) : std::span<const Record>();
}

bool TraceReader::holds_up_program() const {
  for (std::size_t slot = 0; slot < slots(); ++slot) {
    if (header_->slots[slot].published - positions_[slot].chunk >= chunks_in_slot(slot)) return true;
  }
  return false;
}

bool TraceReader::program_ended() const { return flock(own_descriptor_, LOCK_EX | LOCK_NB) == 0; }

}  // namespace stridescope::cpu
