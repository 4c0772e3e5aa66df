// The model's side of the memory that it shares with the program. The program may have scribbled on any of it.
#pragma once

#include <functional>
#include <span>
#include <vector>

#include "analysis/cpu/site_table.hpp"
#include "analysis/cpu/trace.hpp"

namespace stridescope::cpu {

class TraceReader {
 public:
  using ModuleListener = std::function<void(const ModuleRecord&, bool is_loaded_already)>;

  // Maps the inherited descriptor, and tells the program that its model is alive.
  TraceReader();

  // Hears of each module before any record that refers to it is fetched.
  void on_module(ModuleListener listener) { listener_ = std::move(listener); }

  // The slot's next records, which stay valid until the next call for that slot. Reading a chunk that is still being
  // written slows the program, so that is a choice.
  std::span<const Record> fetch(std::size_t slot, bool unfinished_too);

  std::size_t slots() const { return std::min<std::size_t>(header_->slots_used, kThreadSlots); }
  // Whether any thread is waiting for the model.
  bool holds_up_program() const;
  // Whether the program has exited, been killed, or replaced itself.
  bool program_ended() const;
  const WindowSchedule& schedule(std::size_t slot) const {
    return *reinterpret_cast<const WindowSchedule*>(memory_ + schedule_offset(slot));
  }
  const Header& header() const { return *header_; }

 private:
  struct Position {
    std::uint64_t chunk = 0;
    std::size_t record = 0;
  };

  std::span<const Record> take(std::size_t slot, std::size_t end);
  void read_modules();

  char* memory_;
  Header* header_;
  int own_descriptor_;
  std::vector<Position> positions_;
  std::uint64_t table_read_ = 0;
  ModuleListener listener_;
};

}  // namespace stridescope::cpu
