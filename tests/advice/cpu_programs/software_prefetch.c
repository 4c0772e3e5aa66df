// The probes' addresses are known early. FIXED prefetches them.
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

enum { SLOTS = 1 << 24, PROBES = 4000000 };

static uint64_t mix(uint64_t x, int rounds) {
  for (int i = 0; i < rounds; i++) x = (x ^ x >> 31) * 0x9e3779b97f4a7c15u;
  return x;
}

int main(void) {
  uint64_t* table = malloc(SLOTS * sizeof *table);
  for (uint64_t i = 0; i < SLOTS; i++) table[i] = mix(i, 2);
  uint64_t total = 0;
  for (uint64_t i = 0; i < PROBES; i++) {
#ifdef FIXED
    __builtin_prefetch(&table[mix(i + 16, 2) >> 40]);
#endif
    const uint64_t found = table[mix(i, 2) >> 40];  // expect: capacity-misses
    total += mix(found, 1 + (found >> 60));
  }
  printf("%lu\n", total);
}
