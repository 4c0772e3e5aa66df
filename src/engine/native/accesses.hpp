// The loads and stores of one segment. Those that share an address register share one check.
#pragma once

#include <functional>
#include <span>
#include <string>
#include <vector>

#include "engine/native/warp_values.hpp"

namespace stridescope::engine::native {

// Gives a condition, once the segment's operations are all known.
using Check = std::function<std::string()>;

class Accesses {
 public:
  Accesses(WarpValues& values, std::uint32_t block, std::vector<Check>& checks)
      : v_(values), block_(block), checks_(checks) {}

  // Not a load that might see one of the segment's stores, which take effect only at its end.
  bool accepts(const Op& op) const;
  // `mask` has the lanes that take part.
  std::vector<Lanes> load(const Op& op, const Lanes& address, const std::string& mask);
  void store(const Op& op, const Lanes& address, std::vector<Lanes> data, const std::string& mask);
  // Returns the window and the placement, as arguments of a call.
  std::string place_atomic(const Op& op, const Lanes& address, const std::string& mask);
  void write_stores();

 private:
  struct Group {
    std::string key, mask, window;
    Lanes address;
    bool is_local = false, is_placed = false;
    unsigned alignment = 1;
    std::int64_t first = 0, end = 0;  // The bytes that it reaches, from the address.
    std::string placement;            // If it is placed.
    std::string host;                 // Lane 0's address, or the placement's.
    std::int64_t host_offset = 0;     // What that includes of the operations' offsets.
  };
  struct Store {
    const Op* op;
    Group group;
    std::vector<Lanes> data;
  };

  std::uint32_t window_of(const Op& op, const Lanes& address, bool has_pattern);
  const Group& group_of(const Op& op, const Lanes& address, const std::string& mask);
  std::string scalar_address(const Lanes& address);
  std::string host_address(const Op& op, const Group& group);
  std::string check_pattern(const Group& group);
  std::string check_placement(const Group& group);
  std::string offsets_and_step(const Group& group);

  std::vector<std::string> gather(const Group& group, std::int64_t offset, unsigned element_bytes, unsigned count);
  std::vector<std::string> load_runs(const Op& op, const Group& group, unsigned run);
  std::vector<std::string> load_local(const Op& op, const Group& group);
  std::string run_address(const Op& op, const Group& group, unsigned first_lane, std::int64_t further);
  std::string prefetches(const Op& op, const std::string& address, std::int64_t bytes);
  std::string concatenate(std::vector<std::string> parts, unsigned lanes, std::string_view element);

  void scatter(const Group& group, std::int64_t offset, unsigned element_bytes, std::span<const Lanes> data);
  unsigned contiguous_run(const Store& store) const;
  void store_runs(const Store& store);
  void store_local(const Store& store);
  void record_stores();

  WarpValues& v_;
  std::uint32_t block_;
  std::vector<Check>& checks_;
  std::vector<Group> groups_;
  std::vector<Store> stores_;
  unsigned placements_ = 0;
};

}  // namespace stridescope::engine::native
