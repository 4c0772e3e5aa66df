// OpenBLAS on dense matrices that lie column after column. It is loaded at its first use, out of sight of the program,
// which may have a BLAS of its own.
#pragma once

#include <cstdint>
#include <vector>

namespace stridescope::cuda::libraries::host {

// The product of a, which has m rows and k columns, and b, which has k rows and n columns.
template <class T>
std::vector<T> multiply(std::int64_t m, std::int64_t n, std::int64_t k, const std::vector<T>& a,
                        const std::vector<T>& b);

// Solves a x = b in place, for a triangle a of m rows and n right-hand sides.
template <class T>
void solve_triangle(bool upper, bool unit_diagonal, int m, int n, const std::vector<T>& a, std::vector<T>& b);

// LAPACK's geqrf, which returns the reflectors' factors.
template <class T>
std::vector<T> factor_qr(int m, int n, std::vector<T>& a);
// LAPACK's gels, for m >= n. Returns its `info`.
template <class T>
int least_squares(int m, int n, int sides, std::vector<T>& a, std::vector<T>& b);

// LAPACK's getrf and getrs, for square matrices. The first returns its `info`.
template <class T>
int factor(int n, std::vector<T>& a, std::vector<int>& pivots);
template <class T>
int factor_without_pivots(int n, std::vector<T>& a);
template <class T>
void solve_factored(char operation, int n, int sides, const std::vector<T>& a, const std::vector<int>& pivots,
                    std::vector<T>& b);

}  // namespace stridescope::cuda::libraries::host
