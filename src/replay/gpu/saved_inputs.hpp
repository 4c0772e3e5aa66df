// What memory held before a launch. A kernel that empties a work list, or marks what it has visited, does other work on
// the data that it leaves, so its samples have to start from the data that it found.
#pragma once

#include <cstddef>
#include <vector>

#include "engine/launch.hpp"

namespace stridescope::replay {

class SavedInputs {
 public:
  // Keeps every allocation that the launch may both read and write, or nothing if they hold more than `most_bytes`.
  SavedInputs(const engine::Launch& launch, double most_bytes);

  bool is_of(const engine::Launch& launch) const { return launch_ == &launch; }
  double bytes() const { return bytes_; }

  // While it lives, memory holds the kept contents. Null stands for none.
  class InPlace {
   public:
    explicit InPlace(SavedInputs* inputs) : inputs_(inputs) { exchange(); }
    InPlace(const InPlace&) = delete;
    InPlace& operator=(const InPlace&) = delete;
    ~InPlace() { exchange(); }

   private:
    void exchange();

    SavedInputs* inputs_;
  };

 private:
  struct Copy {
    engine::Allocation* allocation = nullptr;
    std::vector<std::byte> contents;
  };

  const engine::Launch* launch_;
  std::vector<Copy> copies_;
  double bytes_ = 0;
};

}  // namespace stridescope::replay
