// A vector of vectors is summed column by column, so every step lands in another row. FIXED swaps the loops.
#include <cstdio>
#include <vector>

int main() {
  const int rows = 2000, columns = 1500;
  std::vector<std::vector<float>> table(rows, std::vector<float>(columns, 1));
  std::vector<double> sums(columns);
  for (int pass = 0; pass < 1; pass++) {
#ifdef FIXED
    for (int r = 0; r < rows; r++)
      for (int c = 0; c < columns; c++) sums[c] += table[r][c];
#else
    for (int c = 0; c < columns; c++)
      for (int r = 0; r < rows; r++) sums[c] += table[r][c];  // expect: strided-access
#endif
  }
  double total = 0;
  for (double sum : sums) total += sum;
  std::printf("%g\n", total);
}
