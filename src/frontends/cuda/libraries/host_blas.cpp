#include "frontends/cuda/libraries/host_blas.hpp"

#include <dlfcn.h>
#include <fmt/core.h>

#include <algorithm>
#include <climits>
#include <complex>
#include <string_view>

#include "frontends/cuda/libraries/call.hpp"
#include "support/error.hpp"
#include "toolchain/installation.hpp"

namespace stridescope::cuda::libraries::host {
namespace {

template <class T>
constexpr char kLetter = std::is_same_v<T, float>                 ? 's'
                         : std::is_same_v<T, double>              ? 'd'
                         : std::is_same_v<T, std::complex<float>> ? 'c'
                                                                  : 'z';

constexpr std::size_t kBlock = 64;  // The columns that LAPACK may work on at a time.

void* open_openblas() {
  void* const library =
      dlopen((toolchain::library_folder() / "libstridescope-blas.so").c_str(), RTLD_NOW | RTLD_LOCAL | RTLD_DEEPBIND);
  if (library == nullptr) throw Error("cuBLAS is computed with OpenBLAS, which did not load: {}", dlerror());
  reinterpret_cast<void (*)(int)>(dlsym(library, "openblas_set_num_threads"))(
      static_cast<int>(Context::get().options().threads));
  return library;
}

void* openblas() {
  static void* const library = open_openblas();
  return library;
}

// Fortran takes every argument by its address.
template <class T>
class Routine {
 public:
  explicit Routine(std::string_view name)
      : function_(dlsym(openblas(), fmt::format("{}{}_", kLetter<T>, name).c_str())) {}

  template <class... Arguments>
  void operator()(const Arguments*... arguments) const {
    reinterpret_cast<void (*)(const Arguments*...)>(function_)(arguments...);
  }

 private:
  void* function_;
};

}  // namespace

template <class T>
std::vector<T> multiply(std::int64_t m, std::int64_t n, std::int64_t k, const std::vector<T>& a,
                        const std::vector<T>& b) {
  if (std::max({m, n, k}) > INT_MAX) unsupported_use("a side of more than 2147483647 elements");
  std::vector<T> c(static_cast<std::size_t>(m * n));
  const int rows = static_cast<int>(m), columns = static_cast<int>(n), depth = static_cast<int>(k);
  const T one = 1, zero = 0;
  static const Routine<T> gemm("gemm");
  if (!c.empty() && k > 0)
    gemm("N", "N", &rows, &columns, &depth, &one, a.data(), &rows, b.data(), &depth, &zero, c.data(), &rows);
  return c;
}

template <class T>
void solve_triangle(bool upper, bool unit_diagonal, int m, int n, const std::vector<T>& a, std::vector<T>& b) {
  const T one = 1;
  static const Routine<T> trsm("trsm");
  if (!b.empty())
    trsm("L", upper ? "U" : "L", "N", unit_diagonal ? "U" : "N", &m, &n, &one, a.data(), &m, b.data(), &m);
}

template <class T>
std::vector<T> factor_qr(int m, int n, std::vector<T>& a) {
  std::vector<T> factors(std::min(m, n)), work(kBlock * n);
  const auto room = static_cast<int>(work.size());
  int info = 0;
  static const Routine<T> geqrf("geqrf");
  if (!a.empty()) geqrf(&m, &n, a.data(), &m, factors.data(), work.data(), &room, &info);
  return factors;
}

template <class T>
int least_squares(int m, int n, int sides, std::vector<T>& a, std::vector<T>& b) {
  std::vector<T> work(n + kBlock * std::max(n, sides));
  const auto room = static_cast<int>(work.size());
  int info = 0;
  static const Routine<T> gels("gels");
  if (!a.empty() && !b.empty()) gels("N", &m, &n, &sides, a.data(), &m, b.data(), &m, work.data(), &room, &info);
  return info;
}

// LAPACK has no such routine.
template <class T>
int factor_without_pivots(int n, std::vector<T>& a) {
  const auto at = [&](std::int64_t row, std::int64_t column) -> T& { return a[column * n + row]; };
  for (int step = 0; step < n; ++step) {
    if (at(step, step) == T()) return step + 1;
    for (int row = step + 1; row < n; ++row) at(row, step) /= at(step, step);
    for (int column = step + 1; column < n; ++column) {
      for (int row = step + 1; row < n; ++row) at(row, column) -= at(row, step) * at(step, column);
    }
  }
  return 0;
}

template <class T>
int factor(int n, std::vector<T>& a, std::vector<int>& pivots) {
  int info = 0;
  pivots.resize(static_cast<std::size_t>(n));
  static const Routine<T> getrf("getrf");
  if (n > 0) getrf(&n, &n, a.data(), &n, pivots.data(), &info);
  return info;
}

template <class T>
void solve_factored(char operation, int n, int sides, const std::vector<T>& a, const std::vector<int>& pivots,
                    std::vector<T>& b) {
  int info = 0;
  static const Routine<T> getrs("getrs");
  if (!b.empty()) getrs(&operation, &n, &sides, a.data(), &n, pivots.data(), b.data(), &n, &info);
}

#define STRIDESCOPE_INSTANTIATE(T)                                                                  \
  template std::vector<T> multiply(std::int64_t, std::int64_t, std::int64_t, const std::vector<T>&, \
                                   const std::vector<T>&);                                          \
  template void solve_triangle(bool, bool, int, int, const std::vector<T>&, std::vector<T>&);       \
  template std::vector<T> factor_qr(int, int, std::vector<T>&);                                     \
  template int least_squares(int, int, int, std::vector<T>&, std::vector<T>&);                      \
  template int factor_without_pivots(int, std::vector<T>&);                                         \
  template int factor(int, std::vector<T>&, std::vector<int>&);                                     \
  template void solve_factored(char, int, int, const std::vector<T>&, const std::vector<int>&, std::vector<T>&);
STRIDESCOPE_INSTANTIATE(float)
STRIDESCOPE_INSTANTIATE(double)
STRIDESCOPE_INSTANTIATE(std::complex<float>)
STRIDESCOPE_INSTANTIATE(std::complex<double>)

}  // namespace stridescope::cuda::libraries::host
