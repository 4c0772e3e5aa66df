#include "runtime/host_names.hpp"

#include <dlfcn.h>
#include <execinfo.h>
#include <link.h>

#include <algorithm>
#include <filesystem>
#include <map>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "source/questions.hpp"
#include "toolchain/installation.hpp"

namespace stridescope::runtime {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t kFreedNamesKept = 4096;

SourceLine (*script_line)() = nullptr;

const link_map* loaded_at(const void* address) {
  Dl_info info{};
  link_map* binary = nullptr;
  dladdr1(address, &info, reinterpret_cast<void**>(&binary), RTLD_DL_LINKMAP);
  return binary;
}

// The segment that holds this function.
std::pair<std::uintptr_t, std::uintptr_t> own_code() {
  std::pair<std::uintptr_t, std::uintptr_t> found;
  dl_iterate_phdr(
      [](dl_phdr_info* binary, std::size_t /*size*/, void* result) {
        for (const ElfW(Phdr) & segment : std::span(binary->dlpi_phdr, binary->dlpi_phnum)) {
          const std::uintptr_t begin = binary->dlpi_addr + segment.p_vaddr;
          if (segment.p_type != PT_LOAD || reinterpret_cast<std::uintptr_t>(&own_code) - begin >= segment.p_memsz)
            continue;
          *static_cast<decltype(found)*>(result) = {begin, begin + segment.p_memsz};
          return 1;
        }
        return 0;
      },
      &found);
  return found;
}

struct Caller {
  SourceLine line;
  std::string binary;
  std::optional<std::string> variable;
};

// Goes outwards, one binary at a time, until one has a line of the user's.
Caller resolve(const Stack& stack) {
  if (stack.script.line != 0) return {stack.script};
  for (auto frame = stack.returns.begin(); frame != stack.returns.end() && *frame != nullptr;) {
    const link_map* binary = loaded_at(*frame);
    source::CallingLine question{binary_holding(*frame)};
    for (; frame != stack.returns.end() && *frame != nullptr && loaded_at(*frame) == binary; ++frame) {
      if (binary != nullptr)
        question.addresses.push_back(reinterpret_cast<std::uintptr_t>(*frame) - 1 - binary->l_addr);
    }
    const bool is_system = question.binary.starts_with("/usr/lib/") || question.binary.starts_with("/lib/");
    if (binary == nullptr || is_system || fs::path(question.binary).parent_path() == toolchain::library_folder())
      continue;
    if (SourceLine line = source::ask(question); line.line != 0) return {std::move(line), question.binary};
  }
  return {};
}

Caller& caller_of(const Stack& stack) {
  static auto& known = *new std::map<Stack, Caller>;  // Calls may follow exit().
  const auto found = known.find(stack);
  return found != known.end() ? found->second : known.emplace(stack, resolve(stack)).first->second;
}

}  // namespace

Stack current_stack() {
  Stack stack;
  if (script_line != nullptr) stack.script = script_line();
  if (stack.script.line != 0) return stack;
  // The model's own frames, however many, would leave no room for the program's.
  static const auto own = own_code();
  std::array<void*, 64> frames{};
  const auto taken = std::span(frames).first(static_cast<std::size_t>(backtrace(frames.data(), frames.size())));
  const auto outer = std::ranges::find_if(
      taken, [](void* frame) { return reinterpret_cast<std::uintptr_t>(frame) - own.first >= own.second - own.first; });
  std::copy_n(outer, std::min<std::ptrdiff_t>(taken.end() - outer, std::ssize(stack.returns)), stack.returns.begin());
  return stack;
}

void set_script_line(SourceLine (*line)()) { script_line = line; }

SourceLine program_line(const Stack& stack) { return caller_of(stack).line; }

std::string variable_allocated_at(const Stack& stack) {
  auto& [call, binary, variable] = caller_of(stack);
  if (call.line == 0) return "";
  if (!variable) variable = source::ask(source::AllocatedVariable{binary, call});
  if (variable->empty()) {
    variable = fmt::format("{} {}:{}", call.file.ends_with(".py") ? "the array from" : "allocated at",
                           fs::path(call.file).filename().string(), call.line);
  }
  return *variable;
}

std::string binary_holding(const void* address) {
  const link_map* binary = loaded_at(address);
  std::error_code gone;
  return binary == nullptr ? ""
                           : fs::canonical(*binary->l_name != 0 ? binary->l_name : "/proc/self/exe", gone).string();
}

void HostNames::remember(const engine::Allocation& allocation) { origins_[allocation.id] = current_stack(); }

void HostNames::forget(const engine::Allocation& allocation) {
  forgotten_.push_back(allocation.id);
  if (forgotten_.size() <= kFreedNamesKept) return;
  origins_.erase(forgotten_.front());
  forgotten_.pop_front();
}

std::string HostNames::name_of(const engine::Allocation& allocation) const {
  const auto origin = origins_.find(allocation.id);
  return origin != origins_.end() ? variable_allocated_at(origin->second) : "";
}

}  // namespace stridescope::runtime
