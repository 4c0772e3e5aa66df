// Each round gets fresh pages from the kernel. FIXED keeps the buffer.
#include <stdio.h>
#include <stdlib.h>

enum { N = 10 << 20 };

__attribute__((noinline)) static int fill(int* buffer, int round) {
  for (int i = 0; i < N; i++) buffer[i] = i + round;  // expect: page-faults
  return buffer[round];
}

int main(void) {
  long total = 0;
#ifdef FIXED
  int* volatile buffer = malloc(N * sizeof(int));
  for (int round = 0; round < 20; round++) total += fill(buffer, round);
#else
  for (int round = 0; round < 20; round++) {
    int* volatile buffer = malloc(N * sizeof(int));
    total += fill(buffer, round);
    free(buffer);
  }
#endif
  printf("%ld\n", total);
}
