#include "engine/native/llvm_text.hpp"

#include <charconv>

namespace stridescope::engine::native {

std::string LlvmText::values(std::string instructions) {
  const auto [known, added] = known_.try_emplace(instructions, unwritten_.size());
  std::string name = fmt::format("%v{}", known->second);
  if (!added) return name;
  for (std::size_t at = instructions.find('$'); at != std::string::npos; at = instructions.find('$', at))
    instructions.replace(at, 1, name);
  unwritten_.push_back(std::move(instructions));
  return name;
}

void LlvmText::force(std::string_view text) {
  for (std::size_t at = text.find("%v"); at != std::string_view::npos; at = text.find("%v", at + 2)) {
    std::size_t index = 0;
    std::from_chars(text.data() + at + 2, text.data() + text.size(), index);
    if (!unwritten_[index].empty()) write(std::exchange(unwritten_[index], {}));
  }
}

void LlvmText::write(std::string_view text) {
  force(text);
  body_.append("  ").append(text).push_back('\n');
}

void LlvmText::require(const std::string& condition, const std::string& failure) {
  const std::string passed = new_label();
  line("br i1 {}, label %{}, label %{}, !prof !0", condition, passed, failure);
  start(passed);
}

void LlvmText::start(std::string_view label) { body_.append(label).append(":\n"); }

}  // namespace stridescope::engine::native
