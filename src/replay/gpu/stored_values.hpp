// What a dry run leaves in global memory before that is undone, to compare two kernels by.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "engine/events.hpp"

namespace stridescope::replay {

// For a launch on one host thread.
class StoredValues final : public engine::LaunchObserver, engine::Observer {
 public:
  explicit StoredValues(const engine::Kernel& kernel) : kernel_(kernel) {}

  engine::Observer& observer(unsigned /*thread*/) override { return *this; }
  void round_ended() override;

  std::size_t count() const;
  bool wrote_to(const engine::Allocation& allocation) const { return arrays_.contains(key_of(allocation)); }
  // The largest error of a floating-point value, relative to it or to the mean size of its array's values, whichever
  // is larger. 0 if every bit agrees. Nothing if other places were written, or another kind of value differs.
  std::optional<double> difference_from(const StoredValues& original) const;
  // Such sums depend on the order in which warps arrive.
  bool adds_floats_atomically() const { return adds_floats_; }

 private:
  struct Value {
    std::uint64_t bits = 0;
    std::uint8_t bytes = 0;
    bool may_be_float = false;
  };
  using Values = std::unordered_map<std::uint64_t, Value>;  // By offset.
  // A module's variables go by name, since each kernel has its own copy of them.
  using Key = std::pair<std::string, std::uint32_t>;

  static Key key_of(const engine::Allocation& allocation) {
    return {allocation.name, allocation.name.empty() ? allocation.id : 0};
  }
  static std::optional<double> as_float(const Value& value);
  void access(const engine::Access& access) override;
  bool follows(const engine::Access& /*load*/) const override { return false; }

  const engine::Kernel& kernel_;
  std::map<Key, Values> arrays_;
  std::vector<std::pair<Value*, const std::byte*>> pending_;  // Stores are announced before they take effect.
  bool adds_floats_ = false;
};

}  // namespace stridescope::replay
