#include "frontends/cpu/clock/unwinder.hpp"

#include <elfutils/libdwfl.h>
#include <fcntl.h>
#include <gelf.h>

#include <algorithm>
#include <array>
#include <optional>

#include "support/files.hpp"

namespace stridescope::cpu {
namespace {

constexpr std::size_t kMostFrames = 128;

// Places among the sampled registers.
#if defined(__x86_64__)
constexpr std::size_t kStackPointer = 7, kProgramCounter = 8;
constexpr std::array<std::size_t, 17> kByDwarfNumber = {0, 3, 2, 1, 4, 5, 6, 7, 9, 10, 11, 12, 13, 14, 15, 16, 8};
#else
constexpr std::size_t kStackPointer = 31, kProgramCounter = 32;
constexpr auto kByDwarfNumber = [] {
  std::array<std::size_t, 32> places{};
  for (std::size_t i = 0; i < places.size(); ++i) places[i] = i;
  return places;
}();
#endif

// What the loader added to the file's addresses.
std::optional<std::uint64_t> bias_of(const CodeMapping& mapping) {
  elf_version(EV_CURRENT);
  const FileDescriptor file(open(mapping.file.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  const std::unique_ptr<Elf, decltype(&elf_end)> elf(elf_begin(file.get(), ELF_C_READ_MMAP, nullptr), elf_end);
  GElf_Phdr segment;
  for (int index = 0; elf && gelf_getphdr(elf.get(), index, &segment) != nullptr; ++index) {
    if (segment.p_type == PT_LOAD && (segment.p_flags & PF_X) != 0 &&
        mapping.file_offset < segment.p_offset + segment.p_filesz) {
      return mapping.start - mapping.file_offset + segment.p_offset - segment.p_vaddr;
    }
  }
  return std::nullopt;
}

}  // namespace

class Unwinder::AddressSpace {
 public:
  explicit AddressSpace(const Mappings& mappings) : mappings_(mappings), session_(dwfl_begin(&kFiles), dwfl_end) {
    for (const CodeMapping& mapping : mappings) {
      const std::optional<std::uint64_t> bias = mapping.file.starts_with('/') ? bias_of(mapping) : std::nullopt;
      biases_.push_back(bias.value_or(mapping.start));
      if (bias) dwfl_report_elf(session_.get(), mapping.file.c_str(), mapping.file.c_str(), -1, *bias, true);
    }
    dwfl_report_end(session_.get(), nullptr, nullptr);
    dwfl_attach_state(session_.get(), nullptr, kThread, &kState, this);
  }

  std::vector<CodeAddress> unwind(const Sample& sample) {
    sample_ = &sample;
    frames_.clear();
    dwfl_getthread_frames(session_.get(), kThread, take_frame, this);
    if (frames_.empty()) add_frame(sample.registers[kProgramCounter]);
    return frames_;
  }

 private:
  static constexpr pid_t kThread = 1;

  bool add_frame(std::uint64_t address) {
    const auto mapping = std::ranges::find_if(
        mappings_, [&](const CodeMapping& each) { return address >= each.start && address < each.end; });
    if (mapping == mappings_.end()) return false;
    frames_.push_back({mapping->file, address - biases_[mapping - mappings_.begin()]});
    return true;
  }

  static int take_frame(Dwfl_Frame* frame, void* argument) {
    auto& space = *static_cast<AddressSpace*>(argument);
    Dwarf_Addr address = 0;
    const bool goes_on = dwfl_frame_pc(frame, &address, nullptr) &&
                         space.add_frame(address - (space.frames_.empty() ? 0 : 1)) &&
                         space.frames_.size() < kMostFrames;
    return goes_on ? DWARF_CB_OK : DWARF_CB_ABORT;
  }

  static bool read_stack(Dwfl* /*session*/, Dwarf_Addr address, Dwarf_Word* word, void* argument) {
    const Sample& sample = *static_cast<AddressSpace*>(argument)->sample_;
    const std::uint64_t offset = address - sample.registers[kStackPointer];
    return offset < sample.stack.size() &&
           sample.stack.copy(reinterpret_cast<char*>(word), sizeof *word, offset) == sizeof *word;
  }

  static bool set_registers(Dwfl_Thread* thread, void* argument) {
    const Sample& sample = *static_cast<AddressSpace*>(argument)->sample_;
    std::array<Dwarf_Word, kByDwarfNumber.size()> values;
    std::ranges::transform(kByDwarfNumber, values.begin(), [&](std::size_t place) { return sample.registers[place]; });
    dwfl_thread_state_register_pc(thread, sample.registers[kProgramCounter]);
    return dwfl_thread_state_registers(thread, 0, values.size(), values.data());
  }

  static bool find_thread(Dwfl* /*session*/, pid_t /*thread*/, void* argument, void** of_thread) {
    *of_thread = argument;
    return true;
  }
  static pid_t list_no_thread(Dwfl* /*session*/, void* /*argument*/, void** /*of_thread*/) { return 0; }
  static int find_no_debug_file(Dwfl_Module*, void**, const char*, Dwarf_Addr, const char*, const char*, GElf_Word,
                                char**) {
    return -1;
  }

  static constexpr Dwfl_Callbacks kFiles{.find_debuginfo = find_no_debug_file};
  static constexpr Dwfl_Thread_Callbacks kState{list_no_thread, find_thread, read_stack, set_registers};

  const Mappings& mappings_;
  std::vector<std::uint64_t> biases_;
  std::unique_ptr<Dwfl, decltype(&dwfl_end)> session_;
  const Sample* sample_ = nullptr;
  std::vector<CodeAddress> frames_;
};

// A process's mappings only grow, until it calls exec or maps something over one of them.
Unwinder::Unwinder(std::vector<ProcessEvent> events) {
  std::ranges::stable_sort(events, {}, &ProcessEvent::time);
  std::map<std::uint32_t, Mappings*> current;
  for (ProcessEvent& event : events) {
    const auto is_replaced = [&](const CodeMapping& old) {
      return old.start < event.mapping.end && event.mapping.start < old.end;
    };
    const bool maps = event.kind == ProcessEvent::Kind::map;
    const Mappings* before = current[event.kind == ProcessEvent::Kind::fork ? event.parent : event.pid];
    if (!maps || !before || std::ranges::any_of(*before, is_replaced)) {
      Mappings next = before && event.kind != ProcessEvent::Kind::exec ? *before : Mappings();
      std::erase_if(next, is_replaced);
      current[event.pid] = &(mappings_[{event.pid, event.time}] = std::move(next));
    }
    if (maps) current[event.pid]->push_back(std::move(event.mapping));
  }
}

Unwinder::~Unwinder() = default;

std::vector<CodeAddress> Unwinder::unwind(const Sample& sample) {
  auto found = mappings_.upper_bound({sample.pid, sample.time});
  if (sample.registers.empty() || found == mappings_.begin() || (--found)->first.first != sample.pid) return {};
  const auto space = spaces_.try_emplace(found->second).first;
  if (!space->second) space->second = std::make_unique<AddressSpace>(space->first);
  return space->second->unwind(sample);
}

}  // namespace stridescope::cpu
