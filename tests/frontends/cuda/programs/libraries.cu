// Checks cuBLAS, cuBLASLt, cuFFT and cuRAND against plain loops, on seeded random shapes. It prints each check that
// fails, and then how many ran. With an argument it makes mistakes, or prints cuBLASLt's statuses, instead.
#include <cublasLt.h>
#include <cublas_v2.h>
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <cufft.h>
#include <cufftXt.h>
#include <curand.h>

#include <algorithm>
#include <cmath>
#include <complex>
#include <cstdio>
#include <random>
#include <vector>

using Complex = std::complex<double>;

std::mt19937 engine(1);
int checks = 0;

int between(int low, int high) { return low + static_cast<int>(engine() % (high - low + 1)); }
// Eighths, which every format holds exactly.
double number() { return between(-8, 8) / 8.0; }

void check(bool holds, const char* what) {
  ++checks;
  if (!holds) std::printf("wrong: %s\n", what);
}

template <class T>
struct Array {
  explicit Array(std::size_t size) : before(size) {
    for (T& value : before) {
      if constexpr (std::is_same_v<T, Complex>) {
        value = {number(), number()};
      } else {
        value = static_cast<T>(static_cast<float>(number()));
      }
    }
    cudaMalloc(&device, size * sizeof(T));
    upload();
  }
  Array(const Array&) = delete;
  ~Array() { cudaFree(device); }

  void upload() { cudaMemcpy(device, before.data(), before.size() * sizeof(T), cudaMemcpyHostToDevice); }
  std::vector<T> after() const {
    std::vector<T> values(before.size());
    cudaMemcpy(values.data(), device, values.size() * sizeof(T), cudaMemcpyDeviceToHost);
    return values;
  }
  static Complex wide(T value) {
    if constexpr (std::is_same_v<T, Complex> || std::is_same_v<T, double>) {
      return value;
    } else {
      return static_cast<float>(value);
    }
  }
  Complex operator[](std::size_t i) const { return wide(before[i]); }
  std::vector<Complex> widened() const {
    std::vector<Complex> values;
    for (const T& value : before) values.push_back(wide(value));
    return values;
  }
  void expect(const std::vector<Complex>& wanted, double tolerance, const char* what) const {
    const std::vector<T> got = after();
    bool close = true;
    for (std::size_t i = 0; i < got.size(); ++i)
      close &= std::abs(wide(got[i]) - wanted[i]) <= tolerance * (1 + std::abs(wanted[i]));
    check(close, what);
  }

  std::vector<T> before;
  T* device = nullptr;
};

template <class T>
Complex element(const Array<T>& matrix, int op, int leading, int row, int column, int start = 0) {
  if (op == CUBLAS_OP_N) return matrix[start + column * leading + row];
  const Complex value = matrix[start + row * leading + column];
  return op == CUBLAS_OP_C ? std::conj(value) : value;
}

template <class T, class Scale>
void products(cublasHandle_t blas, cudaDataType type, cublasComputeType_t compute, double tolerance) {
  const int m = between(1, 20), n = between(1, 20), k = between(1, 20), batch = between(1, 3);
  const auto op_a = cublasOperation_t(between(0, 2)), op_b = cublasOperation_t(between(0, 2));
  const int lda = (op_a ? k : m) + between(0, 3), ldb = (op_b ? n : k) + between(0, 3), ldc = m + between(0, 3);
  constexpr int kStride = 500;
  Array<T> a(batch * kStride), b(batch * kStride), c(batch * kStride);
  const Scale alpha = 0.5, beta = between(0, 1) * 2.0;
  std::vector<Complex> wanted = c.widened();
  for (int s = 0; s < batch * kStride; s += kStride) {
    for (int i = 0; i < m * n; ++i) {
      Complex sum = 0, &result = wanted[s + i / m * ldc + i % m];
      for (int p = 0; p < k; ++p) sum += element(a, op_a, lda, i % m, p, s) * element(b, op_b, ldb, p, i / m, s);
      result = Complex(alpha) * sum + Complex(beta) * result;
    }
  }
  cublasGemmStridedBatchedEx(blas, op_a, op_b, m, n, k, &alpha, a.device, type, lda, kStride, b.device, type, ldb,
                             kStride, &beta, c.device, type, ldc, kStride, batch, compute, CUBLAS_GEMM_DEFAULT);
  c.expect(wanted, tolerance, "strided products");

  void** table;
  cudaMallocManaged(&table, 9 * sizeof(void*));
  for (int i = 0; i < batch; ++i)
    table[i] = a.device + i * kStride, table[3 + i] = b.device + i * kStride, table[6 + i] = c.device + i * kStride;
  c.upload();
  cublasGemmBatchedEx(blas, op_a, op_b, m, n, k, &alpha, table, type, lda, table + 3, type, ldb, &beta, table + 6, type,
                      ldc, batch, compute, CUBLAS_GEMM_DEFAULT);
  c.expect(wanted, tolerance, "products from tables");
  cudaFree(table);
}

void vectors(cublasHandle_t blas) {
  const int n = between(1, 30), m = between(1, 30), incx = between(1, 3), incy = between(0, 1) ? 2 : -2;
  Array<float> x(100), y(100), a(1000), on_device(1);
  const auto at_y = [&](int i, int size) { return incy > 0 ? i * incy : (i + 1 - size) * incy; };
  const float alpha = 3, beta = -1;
  Complex dot = 0;
  double squares = 0, sizes = 0;
  int largest = 0;
  for (int i = 0; i < n; ++i) {
    dot += x[i * incx] * y[at_y(i, n)], squares += std::norm(x[i * incx]), sizes += std::abs(x[i * incx]);
    if (std::abs(x[i * incx]) > std::abs(x[largest * incx])) largest = i;
  }
  float result = NAN;
  int index = 0;
  check(cublasSdot(blas, n, x.device, incx, y.device, incy, &result) == 0 && result == dot.real(), "dot");
  check(cublasSnrm2(blas, n, x.device, incx, &result) == 0 && std::abs(result - std::sqrt(squares)) < 1e-6, "nrm2");
  check(cublasSasum(blas, n, x.device, incx, &result) == 0 && result == sizes, "asum");
  check(cublasIsamax(blas, n, x.device, incx, &index) == 0 && index == largest + 1, "amax");
  cublasSetPointerMode(blas, CUBLAS_POINTER_MODE_DEVICE);
  cublasSdot(blas, n, x.device, incx, y.device, incy, on_device.device);
  cublasSaxpy(blas, n, on_device.device, x.device, incx, y.device, incy);
  cublasSetPointerMode(blas, CUBLAS_POINTER_MODE_HOST);
  std::vector<Complex> wanted = y.widened();
  for (int i = 0; i < n; ++i) wanted[at_y(i, n)] += dot * x[i * incx];
  y.expect(wanted, 0, "axpy by a scalar on the device");

  y.upload(), wanted = y.widened();
  const auto op = cublasOperation_t(between(0, 1));
  const int rows = op ? n : m, columns = op ? m : n;
  cublasSgemv(blas, op, m, n, &alpha, a.device, 32, x.device, incx, &beta, y.device, incy);
  for (int i = 0; i < rows; ++i) {
    wanted[at_y(i, rows)] *= beta;
    for (int j = 0; j < columns; ++j) wanted[at_y(i, rows)] += 3.0 * element(a, op, 32, i, j) * x[j * incx];
  }
  y.expect(wanted, 0, "gemv");

  y.upload(), wanted = a.widened();
  cublasSger(blas, m, n, &alpha, x.device, incx, y.device, incy, a.device, 32);
  for (int i = 0; i < m * n; ++i) wanted[i / m * 32 + i % m] += 3.0 * x[i % m * incx] * y[at_y(i / m, n)];
  a.expect(wanted, 0, "ger");

  Array<float> b(1000), c(1000);
  a.upload(), wanted = c.widened();
  cublasSgeam(blas, op, CUBLAS_OP_N, m, n, &alpha, a.device, 32, &beta, b.device, 31, c.device, 30);
  for (int i = 0; i < m * n; ++i)
    wanted[i / m * 30 + i % m] = 3.0 * element(a, op, 32, i % m, i / m) - element(b, 0, 31, i % m, i / m);
  c.expect(wanted, 0, "geam");
}

void triangles(cublasHandle_t blas) {
  constexpr int n = 6;
  const auto side = cublasSideMode_t(between(0, 1));
  const auto fill = cublasFillMode_t(between(0, 1));
  const auto op = cublasOperation_t(between(0, 1));
  Array<double> a(n * n), x(n * n), b(n * n);
  for (int i = 0; i < n; ++i) a.before[i * n + i] += 8;
  a.upload();
  const auto is_stored = [&](int row, int column) {
    return fill == CUBLAS_FILL_MODE_LOWER ? row >= column : row <= column;
  };
  const auto triangle = [&](int row, int column) {
    return (op ? is_stored(column, row) : is_stored(row, column)) ? element(a, op, n, row, column) : 0;
  };
  const auto symmetric = [&](int row, int column) { return element(a, !is_stored(row, column), n, row, column); };
  const auto times_x = [&](const auto& factor) {
    std::vector<Complex> product(n * n);
    for (int i = 0; i < n * n * n; ++i) {
      const int row = i % n, column = i / n % n, p = i / n / n;
      product[i % (n * n)] +=
          side == CUBLAS_SIDE_LEFT ? factor(row, p) * x[column * n + p] : x[p * n + row] * factor(p, column);
    }
    return product;
  };
  const double one = 1, zero = 0;
  cublasDsymm(blas, side, fill, n, n, &one, a.device, n, x.device, n, &zero, b.device, n);
  b.expect(times_x(symmetric), 0, "symm");
  const std::vector<Complex> sides = times_x(triangle);
  for (int i = 0; i < n * n; ++i) b.before[i] = sides[i].real();
  b.upload();
  cublasDtrsm(blas, side, fill, op, CUBLAS_DIAG_NON_UNIT, n, n, &one, a.device, n, b.device, n);
  b.expect(x.widened(), 1e-12, "trsm");

  double** table;
  cudaMallocManaged(&table, 2 * sizeof(double*));
  table[0] = a.device, table[1] = b.device;
  Array<int> pivots(n), info(1);
  cublasDgetrfBatched(blas, n, table, n, pivots.device, info.device, 1);
  cublasDgetriBatched(blas, n, table, n, pivots.device, table + 1, n, info.device, 1);
  a.upload();
  cublasDgemm(blas, CUBLAS_OP_N, CUBLAS_OP_N, n, n, n, &one, a.device, n, b.device, n, &zero, x.device, n);
  std::vector<Complex> identity(n * n);
  for (int i = 0; i < n; ++i) identity[i * n + i] = 1;
  x.expect(identity, 1e-12, "inverse");
  cudaFree(table);
}

cuDoubleComplex* raw(const Array<Complex>& array) { return reinterpret_cast<cuDoubleComplex*>(array.device); }

void complex_triangles(cublasHandle_t blas) {
  constexpr int n = 5;
  const auto side = cublasSideMode_t(between(0, 1));
  const auto fill = cublasFillMode_t(between(0, 1));
  const auto diagonal = cublasDiagType_t(between(0, 1));
  const auto op = cublasOperation_t(between(0, 2)), adjoint = cublasOperation_t(op & 2),
             transpose = cublasOperation_t(op & 1);
  Array<Complex> a(n * n), b(n * n), c(n * n);
  const cuDoubleComplex alpha = {0.5, 2};
  const double real = 3;
  const Complex factor(alpha.x, alpha.y);
  const auto is_stored = [&](int row, int column) {
    return fill == CUBLAS_FILL_MODE_LOWER ? row >= column : row <= column;
  };
  const auto of = [&](const Array<Complex>& matrix, int how) {
    return [&matrix, how](int row, int column) { return element(matrix, how, n, row, column); };
  };
  const auto product = [&](const auto& left, const auto& right, int row, int column, int depth) {
    Complex sum = 0;
    for (int p = 0; p < depth; ++p) sum += left(row, p) * right(p, column);
    return sum;
  };
  const auto expect = [&](const char* what, const auto& value) {
    std::vector<Complex> wanted(n * n);
    for (int i = 0; i < n * n; ++i) wanted[i] = value(i % n, i / n, c[i]);
    c.expect(wanted, 0, what), c.upload();
  };
  const auto hermitian = [&](int row, int column) {
    return row == column ? a[row * n + row].real() : element(a, is_stored(row, column) ? 0 : 2, n, row, column);
  };
  const auto triangle = [&](int row, int column) -> Complex {
    if (row == column && diagonal == CUBLAS_DIAG_UNIT) return 1;
    return (op ? is_stored(column, row) : is_stored(row, column)) ? element(a, op, n, row, column) : 0;
  };
  const auto beside_b = [&](const auto& square, int row, int column) {
    return side == CUBLAS_SIDE_LEFT ? product(square, of(b, 0), row, column, n)
                                    : product(of(b, 0), square, row, column, n);
  };
  cublasZhemm(blas, side, fill, n, n, &alpha, raw(a), n, raw(b), n, &alpha, raw(c), n);
  expect("hemm", [&](int i, int j, Complex old) { return factor * (beside_b(hermitian, i, j) + old); });
  cublasZhemv(blas, fill, n, &alpha, raw(a), n, raw(b), 1, &alpha, raw(c), 1);
  expect("hemv",
         [&](int i, int j, Complex old) { return j ? old : factor * (product(hermitian, of(b, 0), i, 0, n) + old); });
  cublasZtrmm(blas, side, fill, op, diagonal, n, n, &alpha, raw(a), n, raw(b), n, raw(c), n);
  expect("trmm", [&](int i, int j, Complex) { return factor * beside_b(triangle, i, j); });
  cublasZtrmv(blas, fill, op, diagonal, n, raw(a), n, raw(c), 1);
  expect("trmv", [&](int i, int j, Complex old) { return j ? old : product(triangle, of(c, 0), i, 0, n); });

  const auto expect_update = [&](const char* what, bool is_hermitian, Complex beta, const auto& term) {
    expect(what, [&](int i, int j, Complex old) {
      const Complex sum = term(i, j) + beta * old;
      return !is_stored(i, j) ? old : i == j && is_hermitian ? sum.real() : sum;
    });
  };
  const auto by_adjoint = [&](const auto& x, const auto& y, int how, int i, int j, int depth) {
    return product(of(x, how), of(y, 2 - how), i, j, depth);
  };
  const auto both_ways = [&](int how, int depth) {
    return [&, how, depth](int i, int j) {
      return factor * by_adjoint(a, b, how, i, j, depth) + std::conj(factor) * by_adjoint(b, a, how, i, j, depth);
    };
  };
  cublasZherk(blas, fill, adjoint, n, 3, &real, raw(a), n, &real, raw(c), n);
  expect_update("herk", true, real, [&](int i, int j) { return real * by_adjoint(a, a, adjoint, i, j, 3); });
  cublasZher(blas, fill, n, &real, raw(a), 1, raw(c), n);
  expect_update("her", true, 1, [&](int i, int j) { return real * by_adjoint(a, a, 0, i, j, 1); });
  cublasZher2k(blas, fill, adjoint, n, 3, &alpha, raw(a), n, raw(b), n, &real, raw(c), n);
  expect_update("her2k", true, real, both_ways(adjoint, 3));
  cublasZher2(blas, fill, n, &alpha, raw(a), 1, raw(b), 1, raw(c), n);
  expect_update("her2", true, 1, both_ways(0, 1));
  const auto by_transpose = [&](int i, int j) {
    return factor * product(of(a, transpose), of(b, 1 - transpose), i, j, 3);
  };
  cublasZsyr2k(blas, fill, transpose, n, 3, &alpha, raw(a), n, raw(b), n, &alpha, raw(c), n);
  expect_update("syr2k", false, factor, [&](int i, int j) { return by_transpose(i, j) + by_transpose(j, i); });
  cublasZsyrkx(blas, fill, transpose, n, 3, &alpha, raw(a), n, raw(b), n, &alpha, raw(c), n);
  expect_update("syrkx", false, factor, by_transpose);
}

void factorisations(cublasHandle_t blas) {
  const int n = between(1, 6), m = n + between(0, 3);
  Array<double> a(m * m), b(m * m), x(m * m);
  Array<int> infos(1);
  for (int i = 0; i < m; ++i) a.before[i * m + i] += 12;
  double** table;
  cudaMallocManaged(&table, 2 * sizeof(double*));
  table[0] = a.device, table[1] = b.device;
  const auto agrees = [&](const char* what, int rows, int columns, const auto& difference) {
    bool close = true;
    for (int i = 0; i < rows * columns; ++i) close &= std::abs(difference(i % rows, i / rows)) < 1e-10;
    check(close, what);
  };
  const auto sum = [](int count, const auto& term) {
    Complex total = 0;
    for (int p = 0; p < count; ++p) total += term(p);
    return total;
  };
  std::vector<double> got;
  int info = -1;

  a.upload(), cublasDmatinvBatched(blas, m, table, m, table + 1, m, infos.device, 1), got = b.after();
  agrees("matinv", m, m,
         [&](int i, int j) { return sum(m, [&](int p) { return a[p * m + i] * got[j * m + p]; }) - Complex(i == j); });
  cublasDgetrfBatched(blas, m, table, m, nullptr, infos.device, 1), got = a.after();
  agrees("getrf without pivots", m, m, [&](int i, int j) {
    return sum(std::min(i, j) + 1, [&](int p) { return (p == i ? 1 : got[p * m + i]) * got[j * m + p]; }) -
           a[j * m + i];
  });
  const std::vector<double> inverse = b.after();
  cublasDgetriBatched(blas, m, table, m, nullptr, table + 1, m, infos.device, 1), got = b.after();
  agrees("getri without pivots", m, m, [&](int i, int j) { return got[j * m + i] - inverse[j * m + i]; });

  // Q is orthogonal, so the columns of R have the products of A's.
  a.upload(), cublasDgeqrfBatched(blas, m, n, table, m, table + 1, &info, 1), got = a.after();
  agrees("geqrf", n, n, [&](int i, int j) {
    return sum(std::min(i, j) + 1, [&](int p) { return got[i * m + p] * got[j * m + p]; }) -
           sum(m, [&](int p) { return a[i * m + p] * a[j * m + p]; });
  });
  for (int i = 0; i < m * n; ++i)
    b.before[i] = sum(n, [&](int p) { return a[p * m + i % m] * x[i / m * m + p]; }).real();
  a.upload(), b.upload();
  cublasDgelsBatched(blas, CUBLAS_OP_N, m, n, n, table, m, table + 1, m, &info, infos.device, 1), got = b.after();
  agrees("gels", n, n, [&](int i, int j) { return got[j * m + i] - x[j * m + i]; });
  check(info == 0 && infos.after()[0] == 0, "the factorisations' infos");
  cudaFree(table);
}

void groups(cublasHandle_t blas) {
  Array<float> a(300), b(300), c(300);
  const cublasOperation_t op_a[] = {CUBLAS_OP_N, CUBLAS_OP_T}, op_b[] = {CUBLAS_OP_T, CUBLAS_OP_N};
  const int m[] = {between(1, 8), 3}, n[] = {4, between(1, 8)}, k[] = {5, 2}, leading[] = {8, 9}, sizes[] = {2, 1};
  const float alpha[] = {1, 2}, beta[] = {-1, 0};
  float** table;
  cudaMallocManaged(&table, 9 * sizeof(float*));
  std::vector<Complex> wanted = c.widened();
  for (int i = 0; i < 3; ++i) {
    const int g = i / 2, s = 100 * i, ld = leading[g];
    table[i] = a.device + s, table[3 + i] = b.device + s, table[6 + i] = c.device + s;
    for (int at = 0; at < m[g] * n[g]; ++at) {
      Complex& result = wanted[s + at / m[g] * ld + at % m[g]] *= beta[g];
      for (int p = 0; p < k[g]; ++p)
        result +=
            double{alpha[g]} * element(a, op_a[g], ld, at % m[g], p, s) * element(b, op_b[g], ld, p, at / m[g], s);
    }
  }
  cublasSgemmGroupedBatched(blas, op_a, op_b, m, n, k, alpha, table, leading, table + 3, leading, beta, table + 6,
                            leading, 2, sizes);
  c.expect(wanted, 0, "grouped products");
  cudaFree(table);
}

void epilogue(cublasLtHandle_t lt, cublasLtEpilogue_t kind) {
  constexpr int m = 16, n = 8, k = 24;
  Array<float> a(m * k), b(k * n), d(m * n), bias(m), input(m * n), workspace(1 << 16);
  cublasLtMatmulDesc_t product;
  cublasLtMatrixLayout_t a_layout, b_layout, d_layout;
  cublasLtMatmulDescCreate(&product, CUBLAS_COMPUTE_32F, CUDA_R_32F);
  const auto set = [&](auto attribute, auto value) {
    cublasLtMatmulDescSetAttribute(product, attribute, &value, sizeof value);
  };
  set(CUBLASLT_MATMUL_DESC_TRANSA, CUBLAS_OP_T);
  set(CUBLASLT_MATMUL_DESC_EPILOGUE, kind);
  set(CUBLASLT_MATMUL_DESC_BIAS_POINTER, bias.device);
  if (kind != CUBLASLT_EPILOGUE_RELU_BIAS) set(CUBLASLT_MATMUL_DESC_EPILOGUE_AUX_POINTER, input.device);
  set(CUBLASLT_MATMUL_DESC_EPILOGUE_AUX_LD, std::int64_t{m});
  cublasLtMatrixLayoutCreate(&a_layout, CUDA_R_32F, k, m, k);
  cublasLtMatrixLayoutCreate(&b_layout, CUDA_R_32F, k, n, k);
  cublasLtMatrixLayoutCreate(&d_layout, CUDA_R_32F, m, n, m);
  const float one = 1, zero = 0;
  check(cublasLtMatmul(lt, product, &one, a.device, a_layout, b.device, b_layout, &zero, d.device, d_layout, d.device,
                       d_layout, nullptr, workspace.device, 4 << 16, nullptr) == 0,
        "cublasLtMatmul's status");
  const auto gelu = [](double x) { return x / 2 * (1 + std::tanh(std::sqrt(2 / M_PI) * (x + 0.044715 * x * x * x))); };
  std::vector<Complex> wanted(m * n), sums(m), inputs = input.widened();
  for (int i = 0; i < m * n; ++i) {
    double x = 0;
    for (int p = 0; p < k; ++p) x += (element(a, 1, k, i % m, p) * b[i / m * k + p]).real();
    const double biased = x + bias[i % m].real(), at = input[i].real();
    wanted[i] = kind == CUBLASLT_EPILOGUE_RELU_BIAS       ? std::max(biased, 0.0)
                : kind == CUBLASLT_EPILOGUE_GELU_AUX_BIAS ? gelu(biased)
                                                          : x * (gelu(at + 1e-5) - gelu(at - 1e-5)) / 2e-5;
    if (kind == CUBLASLT_EPILOGUE_GELU_AUX_BIAS) inputs[i] = biased;
    sums[i % m] += wanted[i];
  }
  d.expect(wanted, 1e-4, "an epilogue's result");
  input.expect(inputs, 0, "an epilogue's auxiliary matrix");
  bias.expect(kind == CUBLASLT_EPILOGUE_DGELU_BGRAD ? sums : bias.widened(), 1e-4, "an epilogue's bias");
}

struct LtCall {
  cudaDataType ab = CUDA_R_32F, cd = CUDA_R_32F, scale = CUDA_R_32F;
  cublasComputeType_t compute = CUBLAS_COMPUTE_32F;
  int transposes[3] = {1, 0, 0}, orders[4] = {}, m = 32, k = 32, bias_type = -1;
  bool has_workspace = true, flips_bias = false, flips_auxiliary = false;
  std::int64_t auxiliary_leading = 64;
};

// The statuses of the search for an algorithm and of the product.
void print_statuses(cublasLtHandle_t lt, const LtCall& call, int epilogue, char* memory) {
  const auto part = [&](int index) { return memory + (index << 16); };
  cublasLtMatmulDesc_t product;
  cublasLtMatmulDescCreate(&product, call.compute, call.scale);
  const auto set = [&](int attribute, auto value) {
    cublasLtMatmulDescSetAttribute(product, cublasLtMatmulDescAttributes_t(attribute), &value, sizeof value);
  };
  for (int i = 0; i < 3; ++i) set(CUBLASLT_MATMUL_DESC_TRANSA + i, call.transposes[i]);
  set(CUBLASLT_MATMUL_DESC_EPILOGUE, epilogue);
  set(CUBLASLT_MATMUL_DESC_BIAS_DATA_TYPE, call.bias_type);
  set(CUBLASLT_MATMUL_DESC_EPILOGUE_AUX_LD, call.auxiliary_leading);
  if (((epilogue & 0x314) != 0) != call.flips_bias) set(CUBLASLT_MATMUL_DESC_BIAS_POINTER, part(4));
  if (((epilogue & 0x80) != 0) != call.flips_auxiliary) set(CUBLASLT_MATMUL_DESC_EPILOGUE_AUX_POINTER, part(5));
  const int shapes[4][2] = {{call.m, call.k}, {call.k, 32}, {call.m, 32}, {call.m, 32}};
  cublasLtMatrixLayout_t l[4];
  for (int i = 0; i < 4; ++i) {
    const int swaps = i < 2 && call.transposes[i], rows = shapes[i][swaps], columns = shapes[i][!swaps];
    cublasLtMatrixLayoutCreate(l + i, i < 2 ? call.ab : call.cd, rows, columns, call.orders[i] ? columns : rows);
    cublasLtMatrixLayoutSetAttribute(l[i], CUBLASLT_MATRIX_LAYOUT_ORDER, call.orders + i, sizeof(int));
  }
  const std::size_t bytes = call.has_workspace ? 1 << 20 : 0;
  cublasLtMatmulPreference_t preference;
  cublasLtMatmulPreferenceCreate(&preference);
  cublasLtMatmulPreferenceSetAttribute(preference, CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, &bytes, sizeof bytes);
  cublasLtMatmulHeuristicResult_t found;
  int count;
  const double zero[2] = {};
  std::printf(" %d/",
              cublasLtMatmulAlgoGetHeuristic(lt, product, l[0], l[1], l[2], l[3], preference, 1, &found, &count));
  std::printf("%d", cublasLtMatmul(lt, product, zero, part(0), l[0], part(1), l[1], zero, part(2), l[2], part(3), l[3],
                                   nullptr, call.has_workspace ? part(6) : nullptr, bytes, nullptr));
}

void lt_statuses(cublasLtHandle_t lt) {
  char* memory;
  cudaMalloc(&memory, 2 << 20), cudaMemset(memory, 0, 2 << 20);
  const auto row = [&](const char* name, const LtCall& call) {
    std::printf("%s:", name);
    for (const int epilogue : {1, 2, 4, 6, 32, 36, 160, 164, 192, 208, 256, 512})
      print_statuses(lt, call, epilogue, memory);
    std::puts("");
  };
  constexpr cudaDataType kHalf = CUDA_R_16F, kBfloat = CUDA_R_16BF, kFp8 = CUDA_R_8F_E4M3, kInt = CUDA_R_32I;
  row("TN", {}), row("NN", {.transposes = {0, 0}}), row("NT", {.transposes = {0, 1}}),
      row("TT", {.transposes = {1, 1}});
  row("transposed C", {.transposes = {1, 0, 1}});
  row("all in row order", {.orders = {1, 1, 1, 1}}), row("C in row order", {.orders = {0, 0, 1, 0}});
  row("no workspace", {.has_workspace = false});
  row("bias set or unset wrongly", {.flips_bias = true});
  row("auxiliary matrix set or unset wrongly", {.flips_auxiliary = true});
  row("short auxiliary matrix", {.auxiliary_leading = 16});
  row("bias of halves", {.bias_type = kHalf});
  row("halves", {kHalf, kHalf}), row("bfloat16 to float", {kBfloat}), row("halves to bfloat16", {kHalf, kBfloat});
  row("floats to halves", {.cd = kHalf}), row("doubles summed as floats", {CUDA_R_64F, CUDA_R_64F});
  row("complex", {CUDA_C_32F, CUDA_C_32F, CUDA_C_32F});
  row("integers", {CUDA_R_8I, kInt, kInt, CUBLAS_COMPUTE_32I});
  row("33 integers", {.ab = CUDA_R_8I, .cd = kInt, .scale = kInt, .compute = CUBLAS_COMPUTE_32I, .k = 33});
  row("fp8", {kFp8, kBfloat}), row("fp8 NN", {.ab = kFp8, .cd = kBfloat, .transposes = {0, 0}});
  row("24 fp8", {.ab = kFp8, .cd = kBfloat, .k = 24}), row("36 rows of fp8", {.ab = kFp8, .cd = kBfloat, .m = 36});
  row("e5m2", {CUDA_R_8F_E5M2, kBfloat});
}

void transforms() {
  const int rank = between(1, 3), batch = between(1, 2);
  int shape[3] = {1, 1, 1}, *sizes = shape + 3 - rank;
  for (int i = 0; i < rank; ++i) sizes[i] = between(2, rank == 1 ? 100 : 8);
  const int points = shape[0] * shape[1] * shape[2], kept = shape[2] / 2 + 1, lines = batch * points / shape[2];
  const auto spectrum = [&](const auto& signal, int at, int sign) {
    Complex sum = 0;
    for (int i = 0; i < points; ++i) {
      double turns = 0;
      for (int axis = 2, j = i, f = at; axis >= 0; j /= shape[axis], f /= shape[axis--])
        turns += double(j % shape[axis]) * (f % shape[axis]) / shape[axis];
      sum += signal[at / points * points + i] * std::polar(1.0, sign * 2 * M_PI * turns);
    }
    return sum;
  };
  cufftHandle plan;
  Array<Complex> signal(batch * points), half(lines * kept);
  const int sign = between(0, 1) ? CUFFT_FORWARD : CUFFT_INVERSE;
  std::vector<Complex> wanted;
  for (int i = 0; i < batch * points; ++i) wanted.push_back(spectrum(signal, i, sign));
  cufftPlanMany(&plan, rank, sizes, nullptr, 1, 0, nullptr, 1, 0, CUFFT_Z2Z, batch);
  cufftExecZ2Z(plan, raw(signal), raw(signal), sign);
  signal.expect(wanted, 1e-10, "a complex transform in place");

  Array<double> real(batch * points);
  wanted.clear();
  for (int i = 0; i < lines * kept; ++i) wanted.push_back(spectrum(real, i / kept * shape[2] + i % kept, -1));
  cufftPlanMany(&plan, rank, sizes, nullptr, 1, 0, nullptr, 1, 0, CUFFT_D2Z, batch);
  cufftExecD2Z(plan, real.device, raw(half));
  half.expect(wanted, 1e-10, "a real transform");
  // In place, each real line is padded to the length of a complex one.
  cufftPlanMany(&plan, rank, sizes, nullptr, 1, 0, nullptr, 1, 0, CUFFT_Z2D, batch);
  cufftExecZ2D(plan, raw(half), reinterpret_cast<double*>(half.device));
  const std::vector<Complex> padded = half.after();
  bool returns = true;
  for (int i = 0; i < batch * points; ++i)
    returns &=
        std::abs(reinterpret_cast<const double*>(padded.data())[i / shape[2] * 2 * kept + i % shape[2]] / points -
                 real[i]) < 1e-10;
  check(returns, "the way back in place");
}

int plan_halves(cufftHandle& plan, long long points) {
  std::size_t work = 0;
  cufftCreate(&plan);
  return cufftXtMakePlanMany(plan, 1, &points, nullptr, 1, 0, CUDA_C_16F, nullptr, 1, 0, CUDA_C_16F, 1, &work,
                             CUDA_C_16F);
}

void half_transform() {
  constexpr int kPoints = 16;
  Array<__half> signal(2 * kPoints);
  cufftHandle plan;
  plan_halves(plan, kPoints), cufftXtExec(plan, signal.device, signal.device, CUFFT_FORWARD);
  std::vector<Complex> wanted;
  for (int f = 0; f < kPoints; ++f) {
    Complex sum = 0;
    for (int i = 0; i < kPoints; ++i)
      sum += (signal[2 * i] + Complex(0, 1) * signal[2 * i + 1]) * std::polar(1.0, -2 * M_PI * i * f / kPoints);
    wanted.insert(wanted.end(), {sum.real(), sum.imag()});
  }
  signal.expect(wanted, 5e-3, "a transform of halves");
}

void random_numbers() {
  curandGenerator_t generator;
  curandCreateGenerator(&generator, CURAND_RNG_PSEUDO_PHILOX4_32_10);
  curandSetPseudoRandomGeneratorSeed(generator, 0);
  Array<unsigned> bits(4);
  curandGenerate(generator, bits.device, 4);
  check(bits.after()[0] == 0x6627e8d5, "Philox's published first word");
  Array<float> normal(4096);
  curandGenerateNormal(generator, normal.device, 4096, 5, 2);
  double sum = 0, squares = 0;
  for (const float value : normal.after()) sum += value, squares += (value - 5) * (value - 5);
  check(std::abs(sum / 4096 - 5) < 0.15 && std::abs(squares / 4096 - 4) < 0.4, "a normal's mean and variance");
  curandDestroyGenerator(generator);
}

__global__ void add_one(float* values) { values[threadIdx.x] += 1; }

void graph(cublasHandle_t blas) {
  Array<float> x(32);
  cudaStream_t stream;
  cudaGraph_t captured;
  cudaGraphExec_t launchable;
  cudaStreamCreate(&stream), cublasSetStream(blas, stream);
  const float two = 2;
  cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal);
  add_one<<<1, 32, 0, stream>>>(x.device);
  cublasSscal(blas, 32, &two, x.device, 1);
  cudaStreamEndCapture(stream, &captured), cudaGraphInstantiate(&launchable, captured);
  x.expect(x.widened(), 0, "a capture computes nothing");
  cudaGraphLaunch(launchable, stream), cudaGraphLaunch(launchable, stream);
  std::vector<Complex> wanted = x.widened();
  for (Complex& value : wanted) value = 4.0 * value + 6.0;
  x.expect(wanted, 0, "a graph's two launches");
}

// A product is made again and again, while now and then a factor, an input or the output changes.
void repeats(cublasHandle_t blas) {
  cublasSetStream(blas, nullptr);
  Array<float> a(32), c(32), one(1);
  const float identity = 1;
  cudaMemcpy(one.device, &identity, sizeof identity, cudaMemcpyHostToDevice);
  std::vector<Complex> column = a.widened(), result = c.widened();
  float alpha = 1, beta = 0;
  for (int turn = 0; turn < 200; ++turn) {
    const int change = between(0, 15);
    if (change == 0) alpha = 3 - alpha;
    if (change == 1) beta = 1 - beta;
    if (change == 2 || change == 3) {
      add_one<<<1, 32>>>(change == 2 ? a.device : c.device);
      for (Complex& value : change == 2 ? column : result) value += 1;
    }
    cublasSgemm(blas, CUBLAS_OP_N, CUBLAS_OP_N, 32, 1, 1, &alpha, a.device, 32, one.device, 1, &beta, c.device, 32);
    for (int i = 0; i < 32; ++i) result[i] = double{alpha} * column[i] + double{beta} * result[i];
    c.expect(result, 0, "a repeated product");
  }
}

// The host changes an input or the output between calls that are otherwise alike.
void managed_repeats(cublasHandle_t blas) {
  float *a = nullptr, *c = nullptr;
  cudaMallocManaged(&a, sizeof(float));
  cudaMallocManaged(&c, sizeof(float));
  *a = *c = 0;
  const float one = 1, zero = 0;
  for (int turn = 0; turn < 12; ++turn) {
    if (turn % 4 == 3) *(turn == 7 ? c : a) += 1;
    cublasSgemm(blas, CUBLAS_OP_N, CUBLAS_OP_N, 1, 1, 1, &one, a, 1, a, 1, &zero, c, 1);
    cudaDeviceSynchronize();
    if (*c != *a * *a) std::printf("a repeated product of managed memory is wrong in turn %d\n", turn);
  }
  cudaFree(a);
  cudaFree(c);
}

void mistakes(cublasHandle_t blas) {
  Array<float> a(64), c(63);
  const float one = 1;
  const auto product = [&](int leading) {
    return cublasSgemm(blas, CUBLAS_OP_N, CUBLAS_OP_N, 8, 8, 8, &one, a.device, leading, a.device, 8, &one, c.device,
                       8);
  };
  std::printf("%d\n", product(7));
  std::printf("%d\n", product(8));
  cufftHandle plan;
  std::printf("%d\n", plan_halves(plan, 12));
  cublasSsbmv(blas, CUBLAS_FILL_MODE_LOWER, 4, 1, &one, a.device, 2, a.device, 1, &one, c.device, 1);
}

void add_to_nothing(cublasHandle_t blas) {
  Array<float> x(64);
  float one = 1, *fresh = nullptr;
  cudaMalloc(&fresh, 64 * sizeof(float));
  cublasSaxpy(blas, 64, &one, x.device, 1, fresh, 1);  // It adds to nothing.
}

int main(int argc, char** argv) {
  cublasHandle_t blas;
  cublasLtHandle_t lt;
  if (cublasCreate(&blas) != 0 || cublasLtCreate(&lt) != 0) return 1;
  if (argc > 2) return add_to_nothing(blas), 0;
  if (argc > 1) return argv[1][0] == 'm' ? mistakes(blas) : lt_statuses(lt), 0;
  for (int round = 0; round < 16; ++round) {
    products<float, float>(blas, CUDA_R_32F, CUBLAS_COMPUTE_32F, 0);
    products<float, float>(blas, CUDA_R_32F, CUBLAS_COMPUTE_32F_FAST_TF32, 0);
    products<Complex, Complex>(blas, CUDA_C_64F, CUBLAS_COMPUTE_64F, 0);
    products<__half, float>(blas, CUDA_R_16F, CUBLAS_COMPUTE_32F, 1e-3);
    products<__nv_bfloat16, float>(blas, CUDA_R_16BF, CUBLAS_COMPUTE_32F, 1e-2);
    vectors(blas), triangles(blas), complex_triangles(blas), factorisations(blas), groups(blas), transforms();
  }
  for (const auto kind : {CUBLASLT_EPILOGUE_RELU_BIAS, CUBLASLT_EPILOGUE_GELU_AUX_BIAS, CUBLASLT_EPILOGUE_DGELU_BGRAD})
    epilogue(lt, kind);
  half_transform(), random_numbers(), graph(blas), repeats(blas), managed_repeats(blas);
  std::printf("%d checks\n", checks);
}
