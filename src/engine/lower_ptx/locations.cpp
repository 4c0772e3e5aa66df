#include "engine/lower_ptx/locations.hpp"

#include <algorithm>
#include <utility>

namespace stridescope::engine {
namespace {

SourceLine line_at(const ptx::Position& position, const ptx::Unit& unit) {
  const auto file = unit.files.find(position.file);
  return {file == unit.files.end() ? std::string() : file->second, static_cast<int>(position.line)};
}

// Outermost first, without the frames that have no line.
std::vector<SourceLine> frames_at(std::uint32_t index, const ptx::Body& body, const ptx::Unit& unit) {
  constexpr std::size_t kDeepestChain = 256;
  std::vector<SourceLine> frames;
  for (std::size_t depth = 0; index != ptx::kNone && depth < kDeepestChain;
       index = body.positions[index].inlined_at, ++depth) {
    if (body.positions[index].line != 0) frames.push_back(line_at(body.positions[index], unit));
  }
  std::ranges::reverse(frames);
  return frames;
}

}  // namespace

SourceLine first_line(const ptx::Body& body, const ptx::Unit& unit) {
  for (const ptx::Position& position : body.positions) {
    if (position.line != 0) return line_at(position, unit);
  }
  return {};
}

std::uint32_t Locations::intern(Location location) {
  const auto [entry, added] = known_.try_emplace({location.line, location.inlined}, locations_.size());
  if (added) locations_.push_back(std::move(location));
  return entry->second;
}

std::vector<std::uint32_t> Locations::of(const ptx::Body& body, const ptx::Unit& unit,
                                         const std::optional<SourceLine>& caller) {
  std::vector<std::uint32_t> result;
  // Code without a line stays with the code before it.
  std::uint32_t current = intern({caller.value_or(first_line(body, unit))});
  std::uint32_t position = ptx::kNone;
  for (const ptx::Instruction& instruction : body.instructions) {
    if (std::exchange(position, instruction.position) != instruction.position) {
      std::vector<SourceLine> frames = frames_at(position, body, unit);
      if (!frames.empty()) {
        if (caller) frames.insert(frames.begin(), *caller);
        auto user = frames.end() - 1;
        while (user != frames.begin() && is_library_file(user->file)) --user;
        current = intern({*user, {user + 1, frames.end()}});
      }
    }
    result.push_back(current);
  }
  return result;
}

}  // namespace stridescope::engine
