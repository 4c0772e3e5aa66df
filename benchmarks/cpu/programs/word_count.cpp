// Counts made-up words in a map: many short calls, small allocations and library code.
#include <map>
#include <string>

#include "common.h"

int main(int argc, char** argv) {
  std::map<std::string, long> counts;
  uint64_t state = 1;
  for (long word = scaled(1500000, argc, argv); word > 0; word--)
    counts["a rather long prefix " + std::to_string(next_random(&state) % 20000)]++;
  printf("%zu %ld\n", counts.size(), counts.begin()->second);
}
