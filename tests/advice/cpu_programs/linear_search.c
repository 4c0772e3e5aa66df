// One line makes all the accesses, thousands for each call. It is the hot spot, and blocking would not help it.
#include <stdio.h>

enum { N = 40000 };
int sorted[N];

static int find(int value) {
#ifdef FIXED
  int low = 0, high = N - 1;
  while (low < high) {
    const int middle = (low + high) / 2;
    if (sorted[middle] >= value)
      high = middle;
    else
      low = middle + 1;
  }
  return low;
#else
  int i = 0;
  while (i < N - 1 && sorted[i] < value) i++;
  return i;
#endif
}

int main(int argc, char** argv) {
  for (int i = 0; i < N; i++) sorted[i] = 3 * i + argc;
  long total = 0;
  for (int i = 0; i < N; i++) total += find(3 * i);
  printf("%ld\n", total);
}
