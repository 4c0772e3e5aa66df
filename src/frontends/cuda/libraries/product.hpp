// D = alpha A B + beta C, which every product in cuBLAS and cuBLASLt comes down to.
#pragma once

#include <array>
#include <optional>
#include <vector>

#include "frontends/cuda/libraries/blas.hpp"

namespace stridescope::cuda::libraries {

// The triangle of a matrix that memory holds, and what that says about the rest.
struct Form {
  enum class Kind : std::uint8_t { symmetric, hermitian, triangular, unit_triangular };

  bool is_full() const { return stored == Fill::full; }

  Fill stored = Fill::full;
  Kind kind = Kind::symmetric;
};

struct Product {
  Matrix a, b, c, d;
  Form a_form, b_form, d_form;
  bool adds_mirror = false;  // The scaled product is added to its own transpose, as D's form has it.

  // cuBLASLt's epilogues.
  enum class Activation : std::uint8_t { none, relu, gelu, gelu_gradient };
  Activation activation = Activation::none;
  std::optional<Matrix> bias;              // One for each row.
  std::optional<Matrix> activation_input;  // Written, or for a gradient read.
  // The sums of the rows of the result, of A, or of B's transpose.
  enum class Summed : std::uint8_t { result, a, b };
  Summed summed = Summed::result;
  std::optional<Matrix> bias_gradient;
  std::optional<Matrix> largest;  // The result's largest magnitude, before its scale.
};

struct Factors {
  Scalar alpha, beta;
  Compute compute = Compute::fp32;
  Scalar a_scale{1}, b_scale{1}, c_scale{1}, d_scale{1};

  std::array<Scalar, 6> scalars() const { return {alpha, beta, a_scale, b_scale, c_scale, d_scale}; }
};

// The type of alpha and beta.
cudaDataType scale_type(Compute compute, cudaDataType result);

Factors factors_of(const BlasHandle& handle, In alpha, In beta, Compute compute, cudaDataType result);

// The products have one shape. `tables` is the memory from which their addresses were read.
void queue_products(cudaStream_t stream, std::vector<Product> products, const Factors& factors,
                    std::vector<Operand> tables = {});

// The addresses in a table of pointers on the device, once the stream's earlier work has written it.
std::vector<const void*> pointers_in(cudaStream_t stream, const Operand& table);
Operand pointer_table(std::string_view name, const void* table, std::int64_t count);

}  // namespace stridescope::cuda::libraries
