#include "source/symbols.hpp"

#include <dwarf.h>
#include <elfutils/libdwfl.h>

#include <filesystem>
#include <map>
#include <optional>

namespace stridescope::source {
namespace {

// Disjoint ranges of addresses.
template <class T>
class RangeMap {
 public:
  void add(std::uint64_t start, std::uint64_t end, T value) {
    // The linker gives address 0 to code that it dropped.
    if (start != 0 && start < end) ranges_.try_emplace(start, end, value);
  }
  T* find(std::uint64_t address) {
    auto after = ranges_.upper_bound(address);
    return after != ranges_.begin() && address < (--after)->second.first ? &after->second.second : nullptr;
  }

 private:
  std::map<std::uint64_t, std::pair<std::uint64_t, T>> ranges_;
};

void add_ranges(Dwarf_Die entry, RangeMap<Dwarf_Die>& map) {
  Dwarf_Addr base = 0, start = 0, end = 0;
  for (std::ptrdiff_t next = 0; (next = dwarf_ranges(&entry, next, &base, &start, &end)) > 0;)
    map.add(start, end, entry);
}

std::vector<Dwarf_Die> children_of(Dwarf_Die parent) {
  std::vector<Dwarf_Die> children;
  Dwarf_Die child;
  for (int status = dwarf_child(&parent, &child); status == 0; status = dwarf_siblingof(&child, &child))
    children.push_back(child);
  return children;
}

void add_functions(Dwarf_Die scope, RangeMap<Dwarf_Die>& functions) {
  for (Dwarf_Die child : children_of(scope)) {
    const int tag = dwarf_tag(&child);
    if (tag == DW_TAG_subprogram) add_ranges(child, functions);
    if (tag != DW_TAG_inlined_subroutine && tag != DW_TAG_enumeration_type) add_functions(child, functions);
  }
}

// Appends the inlined calls that hold the address, outermost first.
void descend(Dwarf_Die scope, std::uint64_t address, std::vector<Dwarf_Die>& calls) {
  for (Dwarf_Die child : children_of(scope)) {
    const int tag = dwarf_tag(&child);
    if ((tag != DW_TAG_inlined_subroutine && tag != DW_TAG_lexical_block) || dwarf_haspc(&child, address) != 1)
      continue;
    if (tag == DW_TAG_inlined_subroutine) calls.push_back(child);
    return descend(child, address, calls);
  }
}

std::string text_of(Dwarf_Die entry, unsigned name) {
  Dwarf_Attribute attribute;
  const char* text = dwarf_formstring(dwarf_attr_integrate(&entry, name, &attribute));
  return text != nullptr ? text : "";
}

Dwarf_Word number_of(Dwarf_Die entry, unsigned name) {
  Dwarf_Attribute attribute;
  Dwarf_Word number = 0;
  dwarf_formudata(dwarf_attr(&entry, name, &attribute), &number);
  return number;
}

// ".." stays, since it tells the toolkit's headers from the user's.
std::string path_in(Dwarf_Die unit, const char* file) {
  if (file == nullptr) return "";
  const std::filesystem::path path = std::filesystem::path(text_of(unit, DW_AT_comp_dir)) / file;
  return path.native().find("/bin/../") != std::string::npos ? path : path.lexically_normal();
}

}  // namespace

struct Symbols::State {
  std::unique_ptr<Dwfl, void (*)(Dwfl*)> session{nullptr, dwfl_end};
  Dwfl_Module* module = nullptr;
  RangeMap<Dwarf_Die> units;
  std::map<Dwarf_Off, RangeMap<Dwarf_Die>> functions;  // By unit, read on first use.
  std::optional<RangeMap<const char*>> symbols;
};

Symbols::Symbols(const std::string& file) : state_(std::make_unique<State>()) {
  static const Dwfl_Callbacks callbacks{.find_debuginfo = dwfl_build_id_find_debuginfo};
  state_->session.reset(dwfl_begin(&callbacks));
  state_->module = dwfl_report_elf(state_->session.get(), file.c_str(), file.c_str(), -1, 0, true);
  dwfl_report_end(state_->session.get(), nullptr, nullptr);
  if (state_->module == nullptr) return;
  // clang writes no .debug_aranges, on which libdw's own search relies.
  Dwarf_Addr bias = 0;
  for (Dwarf_Die* unit = nullptr; (unit = dwfl_module_nextcu(state_->module, unit, &bias)) != nullptr;)
    add_ranges(*unit, state_->units);
}

Symbols::~Symbols() = default;

std::vector<Symbols::Frame> Symbols::frames(std::uint64_t address) {
  Dwarf_Die* unit = state_->units.find(address);
  Dwarf_Line* line = unit != nullptr ? dwarf_getsrc_die(unit, address) : nullptr;
  if (line == nullptr) return {};
  SourceLine where{path_in(*unit, dwarf_linesrc(line, nullptr, nullptr))};
  dwarf_lineno(line, &where.line);

  const auto [functions, is_new] = state_->functions.try_emplace(dwarf_dieoffset(unit));
  if (is_new) add_functions(*unit, functions->second);
  const Dwarf_Die* function = functions->second.find(address);
  if (function == nullptr) return {{symbol(address), where}};
  std::vector<Dwarf_Die> calls = {*function};
  descend(*function, address, calls);

  Dwarf_Files* files = nullptr;
  dwarf_getsrcfiles(unit, &files, nullptr);
  std::vector<Frame> frames;
  for (auto call = calls.rbegin(); call != calls.rend(); ++call) {
    const std::string mangled = text_of(*call, DW_AT_linkage_name);
    frames.push_back({mangled.empty() ? text_of(*call, DW_AT_name) : mangled, where});
    where = {path_in(*unit, dwarf_filesrc(files, number_of(*call, DW_AT_call_file), nullptr, nullptr)),
             static_cast<int>(number_of(*call, DW_AT_call_line))};
  }
  return frames;
}

std::string Symbols::symbol(std::uint64_t address) {
  if (!state_->symbols) {
    state_->symbols.emplace();
    for (int i = 0, count = dwfl_module_getsymtab(state_->module); i < count; ++i) {
      GElf_Sym entry;
      GElf_Addr start = 0;
      const char* name = dwfl_module_getsym_info(state_->module, i, &entry, &start, nullptr, nullptr, nullptr);
      const int type = name != nullptr ? GELF_ST_TYPE(entry.st_info) : STT_NOTYPE;
      if (type == STT_FUNC || type == STT_GNU_IFUNC) state_->symbols->add(start, start + entry.st_size, name);
    }
  }
  const char* const* name = state_->symbols->find(address);
  return name != nullptr ? *name : "";
}

std::string Symbols::producer(std::uint64_t address) {
  const Dwarf_Die* unit = state_->units.find(address);
  return unit != nullptr ? text_of(*unit, DW_AT_producer) : "";
}

}  // namespace stridescope::source
