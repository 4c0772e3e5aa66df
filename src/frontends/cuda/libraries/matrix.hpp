// Matrices and vectors in device memory, in any of the libraries' formats, and their dense copies on the host.
#pragma once

#include <library_types.h>

#include <complex>
#include <cstdint>
#include <string_view>
#include <vector>

#include "frontends/cuda/libraries/call.hpp"

namespace stridescope::cuda::libraries {

// Ends the run for a format that has no stand-in.
std::uint64_t bytes_of(cudaDataType type);
bool is_complex(cudaDataType type);
bool is_double(cudaDataType type);
cudaDataType real_part_of(cudaDataType type);

struct Matrix {
  static Matrix by_columns(std::string_view name, const void* data, cudaDataType type, std::int64_t rows,
                           std::int64_t columns, std::int64_t leading);
  // One column. With a negative step, as in BLAS, the first element lies last.
  static Matrix vector(std::string_view name, const void* data, cudaDataType type, std::int64_t size,
                       std::int64_t step);

  Matrix transposed() const;
  Matrix conjugated() const;
  Matrix moved_by(std::int64_t elements) const;
  Operand operand() const;
  void expect_written() const;

  std::string_view name;
  std::uint64_t address = 0;  // Of the first element.
  cudaDataType type = CUDA_R_32F;
  std::int64_t rows = 0, columns = 0;
  std::int64_t row_step = 1, column_step = 0;  // In elements.
  bool is_conjugated = false;
  bool is_on_host = false;  // A scalar that the program passes by a host pointer.
};

// Column after column. T is float, double or a complex number of either.
template <class T>
std::vector<T> load(const Matrix& matrix);
// Rounds to the matrix's format.
template <class T>
void store(const Matrix& matrix, const std::vector<T>& elements);

// A factor that is read when the call is made, or from device memory when it runs.
class Scalar {
 public:
  Scalar(std::complex<double> value = 0) : value_(value) {}
  explicit Scalar(const Matrix& place);

  std::complex<double> get() const;
  bool is_known_zero() const { return place_.rows == 0 && value_ == 0.0; }
  Operand operand() const { return place_.operand(); }

 private:
  std::complex<double> value_;
  Matrix place_;
};

// Calls the function with a value of the type that computes in a format.
void with_number_type(bool wide, bool complex, const auto& function) {
  if (complex) return wide ? function(std::complex<double>()) : function(std::complex<float>());
  return wide ? function(double()) : function(float());
}

template <class T>
T narrowed_to(std::complex<double> value) {
  if constexpr (std::is_floating_point_v<T>) {
    return static_cast<T>(value.real());
  } else {
    return T(value);
  }
}

}  // namespace stridescope::cuda::libraries
