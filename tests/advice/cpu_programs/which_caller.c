// sum() is fine from by_rows() and slow from by_columns(), where the edit belongs. FIXED goes by rows.
#include <stdio.h>

enum { N = 3000 };
int grid[N][N];

__attribute__((noinline)) static long sum(const int* first, int count, int step) {
  long total = 0;
  for (int i = 0; i < count; i++) total += first[i * step];
  return total;
}

static long by_rows(void) {
  long total = 0;
  for (int i = 0; i < N; i++) total += sum(grid[i], N, 1);
  return total;
}

static long by_columns(void) {
#ifdef FIXED
  return by_rows();
#else
  long total = 0;
  for (int j = 0; j < N; j++) total += sum(&grid[0][j], N, N);  // expect: strided-access
  return total;
#endif
}

int main(int argc, char** argv) {
  for (int i = 0; i < N; i++)
    for (int j = 0; j < N; j++) grid[i][j] = i ^ j;
  long total = 0;
  for (int round = 0; round < 10; round++) {
    grid[round][argc]++;
    total += by_rows() + by_columns();
  }
  printf("%ld\n", total);
}
