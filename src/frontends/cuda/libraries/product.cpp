#include "frontends/cuda/libraries/product.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <memory>
#include <numbers>
#include <span>
#include <utility>

#include "device/gpu.hpp"
#include "engine/semantics/narrow_float.hpp"
#include "frontends/cuda/libraries/host_blas.hpp"

namespace stridescope::cuda::libraries {
namespace {

using Activation = Product::Activation;

bool is_integer(Compute compute) { return compute == Compute::int32 || compute == Compute::int32_pedantic; }

bool lies_in(Fill fill, std::int64_t row, std::int64_t column) {
  return fill == Fill::full || (fill == Fill::lower ? row >= column : row <= column);
}

// The library keeps the tensor cores for products that fill their tiles.
Arithmetic arithmetic_of(const Product& product, Compute compute) {
  if (is_double(product.a.type)) return Arithmetic::fp64;
  if (bytes_of(product.a.type) <= 2) return bytes_of(product.a.type) == 1 ? Arithmetic::fp8 : Arithmetic::fp16;
  if (std::min(product.d.rows, product.d.columns) == 1 || Context::get().gpu().compute_major < 8)
    return Arithmetic::fp32;
  if (compute == Compute::fast_fp16 || compute == Compute::fast_bf16) return Arithmetic::fp16;
  return compute == Compute::fast_tf32 ? Arithmetic::tf32 : Arithmetic::fp32;
}

// Tensor cores take single-precision operands with fewer digits.
void round_for_tensor_cores(std::span<float> values, Compute compute) {
  const int dropped = compute == Compute::fast_bf16 ? 16 : 13;
  for (float& value : values) {
    const auto bits = std::bit_cast<std::uint32_t>(value);
    const std::uint32_t half = (1U << (dropped - 1)) - 1 + (bits >> dropped & 1);
    value = value == value ? std::bit_cast<float>((bits + half) >> dropped << dropped) : value;
  }
}

// What a matrix of this form holds on the other side of its diagonal.
template <class T>
T mirrored(T value, Form form) {
  if (form.kind == Form::Kind::hermitian) return narrowed_to<T>(std::conj(value));
  return form.kind == Form::Kind::symmetric ? value : T();
}

template <class T>
T on_diagonal(T value, Form form) {
  return form.kind == Form::Kind::hermitian ? std::real(value) : form.kind == Form::Kind::unit_triangular ? 1 : value;
}

template <class T>
std::vector<T> load_factor(const Matrix& matrix, Form form, const Product& product, Compute compute) {
  std::vector<T> elements = load<T>(matrix);
  for (std::int64_t column = 0; !form.is_full() && column < matrix.columns; ++column) {
    for (std::int64_t row = 0; row < matrix.rows; ++row) {
      T& element = elements[column * matrix.rows + row];
      if (row == column) element = on_diagonal(element, form);
      if (!lies_in(form.stored, row, column)) element = mirrored(elements[row * matrix.rows + column], form);
    }
  }
  if constexpr (std::is_same_v<T, float>) {
    if (matrix.type == CUDA_R_32F && arithmetic_of(product, compute) != Arithmetic::fp32)
      round_for_tensor_cores(elements, compute);
  }
  return elements;
}

// cuBLASLt's is the form with tanh.
template <class T>
T gelu(T x, bool derivative) {
  constexpr T kCubic = 0.044715, kScale = std::numbers::sqrt2_v<T> * std::numbers::inv_sqrtpi_v<T>;
  const T t = std::tanh(kScale * (x + kCubic * x * x * x));
  return derivative ? (1 + t + x * (1 - t * t) * kScale * (1 + 3 * kCubic * x * x)) / 2 : x * (1 + t) / 2;
}

template <class T>
void apply_epilogue(const Product& p, const Factors& factors, std::vector<T>& d) {
  const auto rows = static_cast<std::size_t>(p.d.rows);
  if (p.bias) {
    const std::vector<T> bias = load<T>(*p.bias);
    for (std::size_t start = 0; start < d.size(); start += rows) {
      for (std::size_t row = 0; row < rows; ++row) d[start + row] += bias[row];
    }
  }
  if (p.activation == Activation::gelu_gradient) {
    const std::vector<T> input = load<T>(*p.activation_input);
    for (std::size_t i = 0; i < d.size(); ++i) d[i] *= gelu(input[i], true);
  } else if (p.activation != Activation::none) {
    if (p.activation_input) store(*p.activation_input, d);
    for (T& value : d) value = p.activation == Activation::relu ? std::max<T>(value, 0) : gelu(value, false);
  }
  if (p.bias_gradient) {
    const std::vector<T> terms =
        p.summed == Product::Summed::result ? d : load<T>(p.summed == Product::Summed::a ? p.a : p.b.transposed());
    const std::int64_t count = p.bias_gradient->rows, columns = std::ssize(terms) / count;
    store(*p.bias_gradient, host::multiply(count, 1, columns, terms, std::vector<T>(columns, 1)));
  }
  if (p.largest)
    store(*p.largest, std::vector{std::abs(std::ranges::max(d, {}, [](T value) { return std::abs(value); }))});
  if (const T scale = narrowed_to<T>(factors.d_scale.get()); scale != 1) {
    for (T& value : d) value *= scale;
  }
}

// C, with the result in the triangle that D stores.
template <class T>
std::vector<T> updated_triangle(const Product& p, T alpha, const std::vector<T>& product, T beta) {
  std::vector<T> c = load<T>(p.c);
  const std::int64_t order = p.d.rows;
  for (std::int64_t column = 0; column < order; ++column) {
    for (std::int64_t row = 0; row < order; ++row) {
      if (!lies_in(p.d_form.stored, row, column)) continue;
      T& element = c[column * order + row];
      element = alpha * product[column * order + row] + (beta == T() ? T() : beta * element);
      if (p.adds_mirror) element += mirrored(alpha * product[row * order + column], p.d_form);
      if (row == column) element = on_diagonal(element, p.d_form);
    }
  }
  return c;
}

template <class T>
void compute_product(const Product& p, const Factors& factors) {
  const T alpha = narrowed_to<T>(factors.alpha.get() * factors.a_scale.get() * factors.b_scale.get());
  const T beta = narrowed_to<T>(factors.beta.get() * factors.c_scale.get());
  // As in BLAS, an operand whose factor is zero may hold anything.
  if (alpha != T() && p.a_form.is_full()) p.a.expect_written();
  if (alpha != T() && p.b_form.is_full()) p.b.expect_written();
  if (beta != T() && p.d_form.is_full()) p.c.expect_written();
  std::vector<T> d = alpha == T() ? std::vector<T>(p.d.rows * p.d.columns)
                                  : host::multiply(p.d.rows, p.d.columns, p.a.columns,
                                                   load_factor<T>(p.a, p.a_form, p, factors.compute),
                                                   load_factor<T>(p.b, p.b_form, p, factors.compute));
  if (!p.d_form.is_full()) {
    d = updated_triangle(p, alpha, d, beta);
  } else if (beta != T()) {
    const std::vector<T> c = load<T>(p.c);
    for (std::size_t i = 0; i < d.size(); ++i) d[i] = alpha * d[i] + beta * c[i];
  } else if (alpha != T(1)) {
    for (T& value : d) value *= alpha;
  }
  if constexpr (std::is_floating_point_v<T>) apply_epilogue(p, factors, d);
  store(p.d, d);
}

void add_operands(const Product& p, const Factors& factors, Call& call) {
  if (!factors.alpha.is_known_zero()) call.reads.insert(call.reads.end(), {p.a.operand(), p.b.operand()});
  if (!factors.beta.is_known_zero()) call.reads.push_back(p.c.operand());
  if (p.bias) call.reads.push_back(p.bias->operand());
  if (p.activation_input)
    (p.activation == Activation::gelu_gradient ? call.reads : call.writes).push_back(p.activation_input->operand());
  for (const std::optional<Matrix>& written : {std::optional(p.d), p.bias_gradient, p.largest}) {
    if (written) call.writes.push_back(written->operand());
  }
}

engine::ContentVersion command_of(const std::vector<Product>& products, const Factors& factors) {
  std::vector<std::int64_t> words;
  const auto add = [&](auto... values) { (words.push_back(static_cast<std::int64_t>(values)), ...); };
  add(factors.compute);
  for (const Scalar& scalar : factors.scalars())
    add(std::bit_cast<std::int64_t>(scalar.get().real()), std::bit_cast<std::int64_t>(scalar.get().imag()));
  engine::ContentVersion version;
  for (const Product& p : products) {
    add(p.adds_mirror, p.activation, p.summed);
    for (const Form& form : {p.a_form, p.b_form, p.d_form}) add(form.stored, form.kind);
    for (const Matrix& m : {p.a, p.b, p.c, p.d, p.bias.value_or(Matrix()), p.activation_input.value_or(Matrix()),
                            p.bias_gradient.value_or(Matrix()), p.largest.value_or(Matrix())})
      add(m.address, m.type, m.rows, m.columns, m.row_step, m.column_step, m.is_conjugated);
    version = version.with_bytes(std::as_bytes(std::span(words)));
    words.clear();
  }
  return version;
}

}  // namespace

cudaDataType scale_type(Compute compute, cudaDataType result) {
  if (compute == Compute::fp16 || compute == Compute::fp16_pedantic) return CUDA_R_16F;
  if (is_integer(compute)) return CUDA_R_32I;
  return is_double(result) || is_complex(result) ? result : CUDA_R_32F;
}

Factors factors_of(const BlasHandle& handle, In alpha, In beta, Compute compute, cudaDataType result) {
  const cudaDataType type = scale_type(compute, result);
  return {handle.scalar("alpha", alpha, type), handle.scalar("beta", beta, type), compute};
}

void queue_products(cudaStream_t stream, std::vector<Product> products, const Factors& factors,
                    std::vector<Operand> tables) {
  if (products.empty() || products[0].d.rows == 0 || products[0].d.columns == 0) return;
  const Product& first = products[0];
  const bool complex = is_complex(first.d.type), is_dot = first.d.rows == 1 && first.d.columns == 1;
  // The library sums a long dot product as a tree, whose error is far less than a running sum's.
  const bool wide = is_double(first.d.type) || is_integer(factors.compute) || is_dot;
  Call call{.reads = std::move(tables),
            .effort = product_effort(arithmetic_of(first, factors.compute), static_cast<double>(first.d.rows),
                                     static_cast<double>(first.d.columns),
                                     static_cast<double>(first.a.columns) * (complex ? 4 : 1),
                                     static_cast<double>(products.size())),
            .returns_to_host = first.d.is_on_host};
  for (const Scalar& scalar : factors.scalars()) call.reads.push_back(scalar.operand());
  for (const Product& product : products) add_operands(product, factors, call);
  const auto batch = std::make_shared<const std::vector<Product>>(std::move(products));
  call.command = [batch, factors] { return command_of(*batch, factors); };
  call.compute = [batch, factors, wide, complex] {
    with_number_type(wide, complex, [&]<class T>(T) {
      for (const Product& product : *batch) compute_product<T>(product, factors);
    });
  };
  queue(stream, std::move(call));
}

Operand pointer_table(std::string_view name, const void* table, std::int64_t count) {
  require_argument(count >= 0, "the batch count is negative");
  return {name, address_of(table), static_cast<std::uint64_t>(count) * sizeof(void*)};
}

std::vector<const void*> pointers_in(cudaStream_t stream, const Operand& table) {
  const std::span<const std::byte> bytes = read_now(stream, table);
  std::vector<const void*> pointers(bytes.size() / sizeof(void*));
  std::ranges::copy(bytes, reinterpret_cast<std::byte*>(pointers.data()));
  return pointers;
}

}  // namespace stridescope::cuda::libraries
