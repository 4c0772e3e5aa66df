// Reads what ptxas and nvdisasm print.
#include <algorithm>
#include <cctype>
#include <charconv>

#include "support/text.hpp"
#include "toolchain/nvidia/machine_code.hpp"

namespace stridescope::toolchain {
namespace {

constexpr auto kAbsent = std::string_view::npos;

template <class Number>
Number leading_number(std::string_view text, int base = 10) {
  Number number = 0;
  std::from_chars(text.data(), text.data() + text.size(), number, base);
  return number;
}

// Empty if `open` is absent; the rest of the text if `close` is.
std::string_view between(std::string_view text, std::string_view open, std::string_view close) {
  const std::size_t start = text.find(open);
  if (start == kAbsent) return {};
  text.remove_prefix(start + open.size());
  return text.substr(0, text.find(close));
}

// Sets `figure` from "12 UNIT" if the line has it.
void read_figure(std::string_view line, std::string_view unit, std::uint32_t& figure) {
  const std::size_t end = line.find(unit);
  if (end == kAbsent || end == 0) return;
  figure = leading_number<std::uint32_t>(line.substr(line.find_last_not_of("0123456789", end - 1) + 1));
}

std::string with_single_spaces(std::string_view text) {
  std::string result(trim(text));
  result.erase(std::unique(result.begin(), result.end(), [](char a, char b) { return a == ' ' && b == ' '; }),
               result.end());
  return result;
}

Instruction parse_instruction(std::string_view line, std::uint32_t ptx_line) {
  Instruction instruction;
  instruction.text = with_single_spaces(between(line, "*/", ";"));
  instruction.ptx_line = ptx_line;
  std::string_view rest = instruction.text;
  instruction.predicated = rest.starts_with('@');
  if (instruction.predicated) rest.remove_prefix(rest.find(' ') + 1);
  instruction.opcode = rest.substr(0, rest.find(' '));
  instruction.target = between(rest, "`(", ")");
  return instruction;
}

// Since Volta the schedule lies in bits 41 to 57 of an instruction's second word.
void read_schedule(std::uint64_t word, Instruction& instruction) {
  instruction.stall = word >> 41 & 0xf;
  instruction.result_scoreboard = word >> 46 & 7;
  instruction.operand_scoreboard = word >> 49 & 7;
  instruction.waits = word >> 52 & 0x3f;
}

}  // namespace

bool Instruction::has_modifier(std::string_view modifier) const {
  const std::vector<std::string_view> parts = split(opcode, '.');
  return std::find(parts.begin() + 1, parts.end(), modifier) != parts.end();
}

std::uint32_t CodeSection::registers_named() const {
  std::uint32_t count = 0;
  for (const Instruction& instruction : instructions) {
    const std::string_view text = instruction.text;
    for (std::size_t at = text.find('R', 1); at != kAbsent && at + 1 < text.size(); at = text.find('R', at + 1)) {
      if (std::isalnum(text[at - 1]) != 0 || std::isdigit(text[at + 1]) == 0) continue;
      count = std::max(count, leading_number<std::uint32_t>(text.substr(at + 1)) + 1);
    }
  }
  return count;
}

std::map<std::string, Resources, std::less<>> parse_ptxas_report(std::string_view report) {
  std::map<std::string, Resources, std::less<>> kernels;
  std::string_view entry, subject;
  for (const std::string_view line : split_lines(report)) {
    if (const auto name = between(line, "Compiling entry function '", "'"); !name.empty()) entry = name;
    if (const auto name = between(line, "Function properties for ", " "); !name.empty()) subject = name;
    if (entry.empty()) continue;
    Resources& resources = kernels[std::string(entry)];
    if (subject == entry) {
      read_figure(line, " bytes stack frame", resources.stack_bytes);
      read_figure(line, " bytes spill stores", resources.spill_store_bytes);
      read_figure(line, " bytes spill loads", resources.spill_load_bytes);
    }
    if (line.find(": Used ") == kAbsent) continue;
    read_figure(line, " registers", resources.registers);
    read_figure(line, " barriers", resources.barriers);
    read_figure(line, " bytes smem", resources.shared_bytes);
    read_figure(line, " bytes cumulative stack size", resources.stack_bytes);
  }
  return kernels;
}

std::map<std::string, CodeSection, std::less<>> parse_listing(std::string_view listing) {
  std::map<std::string, CodeSection, std::less<>> sections;
  CodeSection* section = nullptr;
  std::uint32_t ptx_line = 0;
  for (std::string_view line : split_lines(listing)) {
    line = trim(line);
    if (line.starts_with(".section") && !line.starts_with(".sectioninfo") && !line.starts_with(".sectionflags")) {
      const std::string_view name = between(line, ".text.", ",");
      section = name.empty() ? nullptr : &sections[std::string(name)];
      ptx_line = 0;
    } else if (section == nullptr) {
      continue;
    } else if (line.starts_with("//## File")) {
      ptx_line = leading_number<std::uint32_t>(between(line, ", line ", " "));
    } else if (line.starts_with("/* 0x")) {
      if (section->instructions.empty()) continue;
      read_schedule(leading_number<std::uint64_t>(line.substr(5), 16), section->instructions.back());
    } else if (line.starts_with("/*")) {
      section->instructions.push_back(parse_instruction(line, ptx_line));
    } else if (line.ends_with(':')) {
      section->labels.emplace(line.substr(0, line.size() - 1), section->instructions.size());
    }
  }
  return sections;
}

}  // namespace stridescope::toolchain
