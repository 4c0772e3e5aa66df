// The sum is one chain that the compiler may not reorder. FIXED allows it to.
// flags: -O3 -fopenmp-simd
#include <stdio.h>

enum { POINTS = 4096, DIMENSIONS = 256 };
float points[POINTS][DIMENSIONS];

int main(int argc, char** argv) {
  for (int i = 0; i < POINTS; i++)
    for (int d = 0; d < DIMENSIONS; d++) points[i][d] = (i + d + argc) % 5;
  double total = 0;
  for (int centre = 0; centre < 500; centre++)
    for (int i = 0; i < POINTS; i++) {
      float sum = 0;
#ifdef FIXED
#pragma omp simd reduction(+ : sum)
#endif
      for (int d = 0; d < DIMENSIONS; d++) sum += points[i][d] * points[centre][d];  // expect: not-vectorized
      total += sum;
    }
  printf("%g\n", total);
}
