// a[k][j] walks down a column, while the same line walks a row of the same array. FIXED swaps the loops.
#include <stdio.h>

enum { N = 1100 };
double a[N][N + 1];

int main(int argc, char** argv) {
  for (int i = 0; i < N; i++)
    for (int j = 0; j < N; j++) a[i][j] = 1e-4 * ((i + j + argc) % 7);
  for (int i = 1; i < N; i++) {
#ifdef FIXED
    for (int k = 0; k < i; k++) {
      const double factor = a[i][k];
      for (int j = i; j < N; j++) a[i][j] += factor * a[k][j];
    }
#else
    for (int j = i; j < N; j++) {
      double sum = a[i][j];
      for (int k = 0; k < i; k++) sum += a[i][k] * a[k][j];  // expect: strided-access
      a[i][j] = sum;
    }
#endif
  }
  printf("%g\n", a[N - 1][N - 1]);
}
