// The inner loop walks down a column of separately allocated rows. FIXED swaps the loops, which also ends the sharing.
// flags: -fopenmp
#include <stdio.h>
#include <stdlib.h>

enum { ROWS = 100000, COLUMNS = 16, THREADS = 8 };

static float** make_matrix(void) {
  float** rows = malloc(ROWS * sizeof *rows);
  for (int i = 0; i < ROWS; i++) {
    float* row = malloc(COLUMNS * sizeof(float));
    for (int j = 0; j < COLUMNS; j++) row[j] = j;
    rows[i] = row;
  }
  return rows;
}

int main(void) {
  float** weights = make_matrix();
  float** changes = make_matrix();
  for (int pass = 0; pass < 4; pass++) {
#pragma omp parallel for num_threads(THREADS)
#ifdef FIXED
    for (int i = 0; i < ROWS; i++)
      for (int j = 0; j < COLUMNS; j++)
#else
    for (int j = 0; j < COLUMNS; j++)
      for (int i = 0; i < ROWS; i++)
#endif
      {
        const float change = 0.5f * changes[i][j] + i;  // expect: strided-access
        weights[i][j] += change;
        changes[i][j] = change;
      }
  }
  printf("%g\n", weights[ROWS - 1][3]);
}
