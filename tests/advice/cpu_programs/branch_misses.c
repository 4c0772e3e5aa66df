// A branch on random data is mispredicted half of the time. FIXED stores always and advances by the condition.
#include <stdio.h>
#include <stdlib.h>

enum { N = 1 << 20 };
int values[N], kept[N + 1];

int main(void) {
  for (int i = 0; i < N; i++) values[i] = rand() % 1000;
  long total = 0;
  for (int round = 0; round < 100; round++) {
    int count = 0;
    for (int i = 0; i < N; i++) {
#ifdef FIXED
      kept[count] = values[i];
      count += values[i] < 450 + round;
#else
      if (values[i] < 450 + round) kept[count++] = values[i];  // expect: branch-misses
#endif
    }
    total += count + kept[round];
  }
  printf("%ld\n", total);
}
