// A column of 3,000 pages is a strided walk, and swapping the loops ends its page walks too.
#include <stdio.h>
#include <stdlib.h>

enum { ROWS = 3000, COLUMNS = 1040, BYTES = 12 << 20 };

int main(int argc, char** argv) {
  int* grid = aligned_alloc(2 << 20, BYTES);
  for (int i = 0; i < ROWS * COLUMNS; i++) grid[i] = i + argc;
  long total = 0;
  for (int pass = 0; pass < 2; pass++)
    for (int j = 0; j < COLUMNS; j++)
      for (int i = 0; i < ROWS; i++) total += grid[i * COLUMNS + j];  // expect: strided-access
  printf("%ld\n", total);
}
