#include "runtime/host_names.hpp"

#include <dlfcn.h>
#include <execinfo.h>
#include <link.h>

#include <algorithm>
#include <charconv>
#include <filesystem>
#include <vector>

#include "support/error.hpp"
#include "support/process.hpp"
#include "support/text.hpp"
#include "toolchain/installation.hpp"

namespace stridescope::runtime {
namespace {

constexpr std::size_t kFreedNamesKept = 4096;

const link_map* binary_of(const void* address) {
  Dl_info info{};
  link_map* binary = nullptr;
  dladdr1(address, &info, reinterpret_cast<void**>(&binary), RTLD_DL_LINKMAP);
  return binary;
}

bool is_own(const link_map& binary) {
  std::error_code missing;
  return std::filesystem::equivalent(std::filesystem::path(binary.l_name).parent_path(), toolchain::library_folder(),
                                     missing);
}

// The lines of the calls in the first binary on the stack that is not one of ours, innermost first.
std::vector<SourceLine> calling_lines(std::span<void* const> stack) {
  const link_map* caller = nullptr;
  process::Command command{{"addr2line", "--inlines"}};
  for (void* address : stack) {
    const link_map* binary = address == nullptr ? nullptr : binary_of(address);
    if (caller == nullptr && binary != nullptr && !is_own(*binary)) caller = binary;
    if (binary == nullptr || binary != caller) continue;
    command.arguments.push_back(fmt::format("{:#x}", reinterpret_cast<std::uintptr_t>(address) - 1 - binary->l_addr));
  }
  if (caller == nullptr) return {};

  std::vector<SourceLine> lines;
  try {
    const std::string file = *caller->l_name != 0 ? caller->l_name : std::filesystem::read_symlink("/proc/self/exe");
    command.arguments.push_back("--exe=" + file);
    const process::Output output = process::run(command);
    for (const std::string_view text : split_lines(output.out)) {
      const std::size_t colon = text.rfind(':');
      int line = 0;
      if (colon != std::string_view::npos) std::from_chars(text.data() + colon + 1, text.end(), line);
      if (line != 0) lines.push_back({std::string(text.substr(0, colon)), line});
    }
  } catch (const std::exception&) {
    return {};  // A name is a nicety: without binutils the array gets a plainer one.
  }
  return lines;
}

bool is_library_file(const std::string& file) {
  return file.find("/cccl/") != std::string::npos || file.find("/thrust/") != std::string::npos ||
         file.find("/include/c++/") != std::string::npos || file.ends_with("/cuda_runtime.h");
}

std::string joined(Tokens tokens) {
  std::string text;
  for (const Token& token : tokens) text += token.text;
  return text;
}

// The operand of the address-of operator in an argument, without the casts around it.
std::string addressed(Tokens argument) {
  const auto mark = std::ranges::find(argument, "&", &Token::text);
  const Tokens rest(mark == argument.end() ? mark : mark + 1, argument.end());
  if (!rest.empty() && rest[0] == "(") return joined(rest.subspan(1, closing_bracket(rest, 0) - 1));
  std::size_t end = 0;
  while (end < rest.size() && rest[end] != ")") end = rest[end] == "[" ? closing_bracket(rest, end) + 1 : end + 1;
  return joined(rest.first(std::min(end, rest.size())));
}

// Whether a function stores a new pointer through its first argument.
bool is_allocator(std::string_view name) {
  return name.starts_with("cudaMalloc") || name.starts_with("cuMemAlloc") || name == "cudaHostAlloc";
}

}  // namespace

std::string allocated_variable(Tokens code, int line) {
  // The statement that holds the line may begin before it.
  const auto on_line = std::ranges::equal_range(code, line, {}, &Token::line);
  auto start = static_cast<std::size_t>(on_line.begin() - code.begin());
  while (start > 0 && code[start - 1] != ";" && code[start - 1] != "{" && code[start - 1] != "}") --start;
  const auto end = static_cast<std::size_t>(on_line.end() - code.begin());

  std::vector<std::string> names;
  for (std::size_t i = start; i < end && i + 1 < code.size(); ++i) {
    const bool is_call = code[i + 1] == "(";
    if (is_call && is_allocator(code[i].text)) {
      const auto arguments = split_at(code.subspan(i + 2, closing_bracket(code, i + 1) - i - 2), ",");
      if (!arguments.empty()) names.push_back(addressed(arguments[0]));
    } else if (is_call && code[i] == "clCreateBuffer" && i >= 2 && code[i - 1] == "=" && code[i - 2].is_name()) {
      names.emplace_back(code[i - 2].text);
    } else if (code[i] == "device_vector" && code[i + 1] == "<") {
      const std::size_t close = closing_bracket(code, i + 1);
      for (const Tokens declarator :
           split_at(code.subspan(std::min(close + 1, end), end - std::min(close + 1, end)), ",")) {
        if (!declarator.empty() && declarator[0].is_name()) names.emplace_back(declarator[0].text);
      }
    }
  }
  return names.size() == 1 ? names[0] : "";  // Of two on one line, it could be either.
}

Stack current_stack() {
  Stack stack{};
  backtrace(stack.data(), static_cast<int>(stack.size()));
  return stack;
}

SourceLine program_line(const Stack& stack) {
  for (const SourceLine& call : calling_lines(stack)) {
    if (!is_library_file(call.file)) return call;
  }
  return {};
}

void HostNames::remember(const engine::Allocation& allocation) { origins_[allocation.id] = current_stack(); }

void HostNames::forget(const engine::Allocation& allocation) {
  forgotten_.push_back(allocation.id);
  if (forgotten_.size() <= kFreedNamesKept) return;
  origins_.erase(forgotten_.front());
  forgotten_.pop_front();
}

std::string HostNames::name_of(const engine::Allocation& allocation, SourceFiles& files) {
  const auto origin = origins_.find(allocation.id);
  if (origin == origins_.end()) return "";
  const auto [entry, is_new] = names_.try_emplace(origin->second);
  if (!is_new) return entry->second;

  const SourceLine call = program_line(origin->second);
  if (call.line == 0) return "";
  entry->second = allocated_variable(files.get(call.file).code, call.line);
  if (entry->second.empty()) {
    entry->second = fmt::format("allocated at {}:{}", std::filesystem::path(call.file).filename().string(), call.line);
  }
  return entry->second;
}

}  // namespace stridescope::runtime
