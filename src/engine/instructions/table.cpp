#include "engine/instructions/table.hpp"

#include <algorithm>
#include <unordered_map>
#include <vector>

#include "support/error.hpp"

namespace stridescope::engine {
namespace {

struct Entry {
  const InstructionKind* kind;
  std::vector<std::string_view> modifiers;
};

std::vector<std::string_view> words_of(std::string_view text) {
  std::vector<std::string_view> words;
  for (; !text.empty(); text.remove_prefix(std::min(words.back().size() + 1, text.size())))
    words.push_back(text.substr(0, text.find(' ')));
  return words;
}

const std::unordered_map<std::string_view, Entry>& entries() {
  // Never destroyed: a program may launch from its own static destructors.
  static const auto* const all = [] {
    auto* const table = new std::unordered_map<std::string_view, Entry>;
    for (const Family family :
         {integer_instructions(), bit_instructions(), floating_instructions(), comparison_instructions(),
          conversion_instructions(), memory_instructions(), copy_instructions(), atomic_instructions(),
          warp_instructions(), control_instructions(), call_instructions(), matrix_instructions(),
          texture_instructions(), mbarrier_instructions(), tensor_map_instructions(), warpgroup_instructions(),
          cluster_instructions()}) {
      for (const InstructionKind& kind : family) {
        for (const std::string_view name : words_of(kind.names)) (*table)[name] = {&kind, words_of(kind.modifiers)};
      }
    }
    return table;
  }();
  return *all;
}

}  // namespace

const InstructionKind& instruction_kind(const ptx::Instruction& instruction) {
  const auto found = entries().find(instruction.name);
  if (found == entries().end()) throw Error("{} is not supported", instruction.name);
  for (const std::string_view modifier : instruction.modifiers) {
    const auto covers = [&](std::string_view known) {
      return known.ends_with('*') ? modifier.starts_with(known.substr(0, known.size() - 1)) : modifier == known;
    };
    if (!std::ranges::any_of(found->second.modifiers, covers) && !ptx::type_named(modifier))
      throw Error(".{} is not supported", modifier);
  }
  return *found->second.kind;
}

}  // namespace stridescope::engine
