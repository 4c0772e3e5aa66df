// A tiled matrix product with a vectorised inner loop.
#include "common.h"

int main(int argc, char** argv) {
  const int n = 1000, tile = 40, rows = scaled(n / tile, argc, argv) * tile;
  const int height = rows > n ? rows : n;
  float* a = allocate(sizeof(float) * height * n);
  float* b = allocate(sizeof(float) * n * n);
  float* c = allocate(sizeof(float) * height * n);
  for (int i = 0; i < height * n; i++) a[i] = i % 7, b[i % (n * n)] = i % 5, c[i] = 0;
  for (int i0 = 0; i0 < rows; i0 += tile) {
    for (int k0 = 0; k0 < n; k0 += tile) {
      for (int j0 = 0; j0 < n; j0 += tile) {
        for (int i = i0; i < i0 + tile; i++) {
          for (int k = k0; k < k0 + tile; k++) {
            const float factor = a[i * n + k];
            for (int j = j0; j < j0 + tile; j++) c[i * n + j] += factor * b[k * n + j];
          }
        }
      }
    }
  }
  printf("%g\n", c[rows * n - 1]);
}
