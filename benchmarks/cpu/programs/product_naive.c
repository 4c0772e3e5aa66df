// The textbook matrix product, whose inner loop walks down a column.
#include "common.h"

int main(int argc, char** argv) {
  const int n = 600, rows = scaled(n, argc, argv);
  const int height = rows > n ? rows : n;
  double* a = allocate(sizeof(double) * height * n);
  double* b = allocate(sizeof(double) * n * n);
  double* c = allocate(sizeof(double) * height * n);
  for (int i = 0; i < height * n; i++) a[i] = i % 7, b[i % (n * n)] = i % 5;
  for (int i = 0; i < rows; i++) {
    for (int j = 0; j < n; j++) {
      double sum = 0;
      for (int k = 0; k < n; k++) sum += a[i * n + k] * b[k * n + j];
      c[i * n + j] = sum;
    }
  }
  printf("%g\n", c[rows * n - 1]);
}
