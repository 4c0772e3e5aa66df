// Discrete Fourier transforms of dense arrays, by KISS FFT in double precision.
#pragma once

#include <complex>
#include <cstddef>
#include <memory>
#include <span>

namespace stridescope::cuda::libraries::host {

// Of one length and direction, and not normalised.
class Fourier {
 public:
  Fourier(std::size_t length, bool inverse);
  ~Fourier();

  // The values have the shape (any, length, inner), and each line along the middle axis is transformed.
  void transform(std::span<std::complex<double>> values, std::size_t inner = 1) const;

 private:
  struct Plan;
  std::unique_ptr<Plan> plan_;
};

}  // namespace stridescope::cuda::libraries::host
