// Writes one function of LLVM's text. A value is only written when something needs it, just before that. So what is
// not used costs nothing, and the order keeps few vectors alive.
#pragma once

#include <fmt/format.h>

#include <set>
#include <string>
#include <string_view>
#include <unordered_map>
#include <utility>
#include <vector>

namespace stridescope::engine::native {

class LlvmText {
 public:
  // The name of what an instruction without effects gives. The same text gives the same name.
  template <class... Parts>
  std::string value(fmt::format_string<const Parts&...> instruction, const Parts&... parts) {
    return values("$ = " + fmt::format(instruction, parts...));
  }
  // The same for several instructions, which name their results by $.
  std::string values(std::string instructions);

  // Writes an instruction now.
  template <class... Parts>
  void line(fmt::format_string<const Parts&...> instruction, const Parts&... parts) {
    write(fmt::format(instruction, parts...));
  }
  // The same for one with a result, whose name it returns.
  template <class... Parts>
  std::string now(fmt::format_string<const Parts&...> instruction, const Parts&... parts) {
    std::string name = fmt::format("%t{}", names_++);
    write(name + " = " + fmt::format(instruction, parts...));
    return name;
  }
  // Writes the values that some text names.
  void force(std::string_view text);

  // The function goes to `failure` unless the condition holds.
  void require(const std::string& condition, const std::string& failure);

  std::string new_label() { return fmt::format("l{}", names_++); }
  void start(std::string_view label);
  // No value made so far is used again, since memory has changed or the code does not follow from here.
  void forget() { known_.clear(); }
  void declare(std::string declaration) { declarations_.insert(std::move(declaration)); }

  const std::string& body() const { return body_; }
  const std::set<std::string>& declarations() const { return declarations_; }

 private:
  void write(std::string_view text);

  std::string body_;
  std::vector<std::string> unwritten_;  // Each value's instructions, until they are in the body.
  std::unordered_map<std::string, std::size_t> known_;
  std::set<std::string> declarations_;
  std::size_t names_ = 0;
};

}  // namespace stridescope::engine::native
