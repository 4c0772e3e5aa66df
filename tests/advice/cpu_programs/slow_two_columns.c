// Two columns are walked side by side. FIXED stores the data transposed.
#include <stdio.h>

enum { N = 1000, PAIRS = 200 };
double samples[N][N];
#ifdef FIXED
#define AT(i, j) samples[j][i]
#else
#define AT(i, j) samples[i][j]
#endif

int main(int argc, char** argv) {
  for (int i = 0; i < N; i++)
    for (int j = 0; j < N; j++) AT(i, j) = (i + j + argc) % 3;
  double total = 0;
  for (int a = 0; a < PAIRS; a++)
    for (int b = 0; b < N; b++)
      for (int i = 0; i < N; i++) total += AT(i, a) * AT(i, b);  // expect: strided-access
  printf("%g\n", total);
}
