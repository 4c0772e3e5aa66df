// A column would fit in L2, but its 4,096-byte step puts it in few of L2's sets. FIXED pads the rows.
#include <stdio.h>

#ifdef FIXED
enum { PAD = 8 };
#else
enum { PAD = 0 };
#endif
enum { ROWS = 1024, COLUMNS = 512 };
double table[ROWS][COLUMNS + PAD];

int main(int argc, char** argv) {
  for (int i = 0; i < ROWS; i++)
    for (int j = 0; j < COLUMNS; j++) table[i][j] = i + j + argc;
  double total = 0;
  for (int pass = 0; pass < 200; pass++)
    for (int j = 0; j < COLUMNS; j++)
      for (int i = 0; i < ROWS; i++) total += table[i][j];  // expect: conflict-misses
  printf("%g\n", total);
}
