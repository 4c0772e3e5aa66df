#include "frontends/cuda/libraries/matrix.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstdlib>
#include <cstring>
#include <limits>
#include <utility>

#include "engine/semantics/narrow_float.hpp"

namespace stridescope::cuda::libraries {
namespace {

namespace narrow = engine::narrow;

// Each format says what it stores, and how that becomes a number and back.
template <class T>
struct Plain {
  using Stored = T;
  static T decode(T stored) { return stored; }
  static T encode(auto value) { return narrowed_to<T>(value); }
};
struct Half {
  using Stored = std::uint16_t;
  static float decode(Stored bits) { return narrow::from_half(bits); }
  static Stored encode(auto value) { return static_cast<Stored>(narrow::to_half(narrowed_to<float>(value))); }
};
struct Bfloat {
  using Stored = std::uint16_t;
  static float decode(Stored bits) { return std::bit_cast<float>(std::uint32_t{bits} << 16); }
  static Stored encode(auto value) { return static_cast<Stored>(narrow::to_bfloat(narrowed_to<float>(value))); }
};
template <class Part>
struct Pair {
  using Stored = std::array<typename Part::Stored, 2>;
  static std::complex<float> decode(Stored parts) { return {Part::decode(parts[0]), Part::decode(parts[1])}; }
  static Stored encode(auto value) { return {Part::encode(std::real(value)), Part::encode(std::imag(value))}; }
};
template <const narrow::Format& kFormat>
struct Byte {
  using Stored = std::uint8_t;
  static float decode(Stored bits) { return narrow::widen<kFormat>(bits); }
  static Stored encode(auto value) {
    return static_cast<Stored>(narrow::round_to_nearest<kFormat, true>(narrowed_to<float>(value)));
  }
};
template <class T>
struct Integer {
  using Stored = T;
  static double decode(T stored) { return stored; }
  static T encode(auto value) {
    using Limits = std::numeric_limits<T>;
    return static_cast<T>(std::clamp<long double>(std::nearbyint(std::real(value)), Limits::min(), Limits::max()));
  }
};

void with_format(cudaDataType type, const auto& function) {
  switch (type) {
    case CUDA_R_32F: return function(Plain<float>());
    case CUDA_R_64F: return function(Plain<double>());
    case CUDA_C_32F: return function(Plain<std::complex<float>>());
    case CUDA_C_64F: return function(Plain<std::complex<double>>());
    case CUDA_R_16F: return function(Half());
    case CUDA_R_16BF: return function(Bfloat());
    case CUDA_C_16F: return function(Pair<Half>());
    case CUDA_C_16BF: return function(Pair<Bfloat>());
    case CUDA_R_8F_E4M3: return function(Byte<narrow::kE4m3>());
    case CUDA_R_8F_E5M2: return function(Byte<narrow::kE5m2>());
    case CUDA_R_8I: return function(Integer<std::int8_t>());
    case CUDA_R_32I: return function(Integer<std::int32_t>());
    case CUDA_R_64I: return function(Integer<std::int64_t>());
    default: unsupported_use(fmt::format("the data type {}", static_cast<int>(type)));
  }
}

// Calls visit(index in the dense copy, place on the host) for each element, in tiles that suit a transposed matrix too.
void for_each_element(const Matrix& matrix, const auto& visit) {
  if (matrix.rows == 0 || matrix.columns == 0) return;
  const Operand operand = matrix.operand();
  std::byte* const first = matrix.is_on_host ? static_cast<std::byte*>(pointer_to(matrix.address))
                                             : bytes_of(operand) + (matrix.address - operand.address);
  const auto size = static_cast<std::int64_t>(bytes_of(matrix.type));
  const std::int64_t rows = matrix.rows, row_pitch = matrix.row_step * size, tile = matrix.row_step == 1 ? rows : 32;
  for (std::int64_t top = 0; top < rows; top += tile) {
    const std::int64_t bottom = std::min(top + tile, rows);
    for (std::int64_t column = 0; column < matrix.columns; ++column) {
      std::byte* const start = first + column * matrix.column_step * size;
      for (std::int64_t row = top; row < bottom; ++row) visit(column * rows + row, start + row * row_pitch);
    }
  }
}

}  // namespace

std::uint64_t bytes_of(cudaDataType type) {
  std::uint64_t bytes = 0;
  with_format(type, [&]<class Format>(Format) { bytes = sizeof(typename Format::Stored); });
  return bytes;
}

bool is_complex(cudaDataType type) { return real_part_of(type) != type; }
bool is_double(cudaDataType type) { return type == CUDA_R_64F || type == CUDA_C_64F; }
cudaDataType real_part_of(cudaDataType type) {
  switch (type) {
    case CUDA_C_16F: return CUDA_R_16F;
    case CUDA_C_16BF: return CUDA_R_16BF;
    case CUDA_C_32F: return CUDA_R_32F;
    case CUDA_C_64F: return CUDA_R_64F;
    default: return type;
  }
}

Matrix Matrix::by_columns(std::string_view name, const void* data, cudaDataType type, std::int64_t rows,
                          std::int64_t columns, std::int64_t leading) {
  return {name, address_of(data), type, rows, columns, 1, leading};
}

Matrix Matrix::vector(std::string_view name, const void* data, cudaDataType type, std::int64_t size,
                      std::int64_t step) {
  const Matrix column{name, address_of(data), type, std::max<std::int64_t>(size, 0), 1, step};
  return step < 0 ? column.moved_by((1 - size) * step) : column;
}

Matrix Matrix::transposed() const {
  Matrix result = *this;
  std::swap(result.rows, result.columns);
  std::swap(result.row_step, result.column_step);
  return result;
}

Matrix Matrix::conjugated() const {
  Matrix result = *this;
  result.is_conjugated = !is_conjugated;
  return result;
}

Matrix Matrix::moved_by(std::int64_t elements) const {
  Matrix result = *this;
  result.address += static_cast<std::uint64_t>(elements) * bytes_of(type);
  return result;
}

void Matrix::expect_written() const {
  const Operand bytes = operand();
  // The operand of a strided vector includes its gaps.
  if (bytes.runs * bytes.run_bytes <= static_cast<std::uint64_t>(rows * columns) * bytes_of(type))
    libraries::expect_written(bytes);
}

Operand Matrix::operand() const {
  if (rows == 0 || columns == 0 || is_on_host) return {name};
  // Each axis as its step and its length, the finer first. An axis of one element has no step.
  const auto axis = [](std::int64_t step, std::int64_t length) {
    return length == 1 || step == 0 ? std::pair<std::uint64_t, std::uint64_t>(0, 1)
                                    : std::pair<std::uint64_t, std::uint64_t>(std::abs(step), length);
  };
  auto fine = axis(row_step, rows), coarse = axis(column_step, columns);
  if (coarse < fine) std::swap(fine, coarse);
  const std::int64_t below =
      std::min<std::int64_t>(0, row_step * (rows - 1)) + std::min<std::int64_t>(0, column_step * (columns - 1));
  const std::uint64_t size = bytes_of(type), run = fine.first * (fine.second - 1) + 1, start = moved_by(below).address;
  if (coarse.first <= run) return {name, start, (coarse.first * (coarse.second - 1) + run) * size};
  return {name, start, run * size, coarse.second, coarse.first * size};
}

template <class T>
std::vector<T> load(const Matrix& matrix) {
  std::vector<T> elements(static_cast<std::size_t>(matrix.rows * matrix.columns));
  with_format(matrix.type, [&]<class Format>(Format) {
    for_each_element(matrix, [to = elements.data()](std::int64_t index, const std::byte* place) {
      typename Format::Stored stored;
      std::memcpy(&stored, place, sizeof stored);
      to[index] = narrowed_to<T>(Format::decode(stored));
    });
  });
  if constexpr (!std::is_floating_point_v<T>) {
    if (matrix.is_conjugated) std::ranges::for_each(elements, [](T& element) { element = std::conj(element); });
  }
  return elements;
}

template <class T>
void store(const Matrix& matrix, const std::vector<T>& elements) {
  with_format(matrix.type, [&]<class Format>(Format) {
    for_each_element(matrix, [from = elements.data()](std::int64_t index, std::byte* place) {
      const typename Format::Stored stored = Format::encode(from[index]);
      std::memcpy(place, &stored, sizeof stored);
    });
  });
}

#define STRIDESCOPE_INSTANTIATE(T)             \
  template std::vector<T> load(const Matrix&); \
  template void store(const Matrix&, const std::vector<T>&);
STRIDESCOPE_INSTANTIATE(float)
STRIDESCOPE_INSTANTIATE(double)
STRIDESCOPE_INSTANTIATE(std::complex<float>)
STRIDESCOPE_INSTANTIATE(std::complex<double>)

Scalar::Scalar(const Matrix& place) : place_(place) {
  if (!place.is_on_host) return;
  value_ = get();
  place_ = {};
}

std::complex<double> Scalar::get() const { return place_.rows == 0 ? value_ : load<std::complex<double>>(place_)[0]; }

}  // namespace stridescope::cuda::libraries
