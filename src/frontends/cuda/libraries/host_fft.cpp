#include "frontends/cuda/libraries/host_fft.hpp"

#include <tbb/parallel_for.h>

#include <algorithm>
#include <bit>
#include <kissfft/kissfft.hh>
#include <numbers>
#include <vector>

namespace stridescope::cuda::libraries::host {
namespace {

using Complex = std::complex<double>;

// KISS FFT's time grows with the sum of a length's prime factors, and it keeps scratch memory for those above 5.
bool has_small_factors(std::size_t length) {
  for (const std::size_t factor : {2, 3, 5}) {
    while (length % factor == 0) length /= factor;
  }
  return length == 1;
}

}  // namespace

// Any other length is a convolution with a chirp (Bluestein's method).
struct Fourier::Plan {
  Plan(std::size_t points, bool inverse)
      : length(points),
        padded(has_small_factors(points) ? points : std::bit_ceil(2 * points - 1)),
        fft(padded, inverse) {
    if (padded == length) return;
    std::vector<Complex> filter(padded);
    for (std::size_t i = 0; i < length; ++i) {
      const double turns = static_cast<double>(i * i % (2 * length)) / static_cast<double>(length);
      chirp.push_back(std::polar(1.0, (inverse ? turns : -turns) * std::numbers::pi));
      filter[i] = filter[(padded - i) % padded] = std::conj(chirp[i]) / static_cast<double>(padded);
    }
    spectrum.resize(padded);
    fft.transform(filter.data(), spectrum.data());
  }

  // Both have `padded` elements. The line is spoilt.
  void transform(std::vector<Complex>& line, std::vector<Complex>& result) const {
    if (padded == length) return fft.transform(line.data(), result.data());
    for (std::size_t i = 0; i < padded; ++i) line[i] = i < length ? line[i] * chirp[i] : 0;
    fft.transform(line.data(), result.data());
    // The opposite transform is this one between two conjugations.
    for (std::size_t i = 0; i < padded; ++i) line[i] = std::conj(result[i] * spectrum[i]);
    fft.transform(line.data(), result.data());
    for (std::size_t i = 0; i < length; ++i) result[i] = std::conj(result[i]) * chirp[i];
  }

  std::size_t length, padded;
  kissfft<double> fft;
  std::vector<Complex> chirp, spectrum;
};

Fourier::Fourier(std::size_t length, bool inverse)
    : plan_(length > 1 ? std::make_unique<Plan>(length, inverse) : nullptr) {}
Fourier::~Fourier() = default;

void Fourier::transform(std::span<Complex> values, std::size_t inner) const {
  if (!plan_) return;
  const std::size_t length = plan_->length;
  using Lines = tbb::blocked_range<std::size_t>;
  tbb::parallel_for(Lines(0, values.size() / length, 1 + 16384 / length), [&](const Lines& lines) {
    std::vector<Complex> line(plan_->padded), result(plan_->padded);
    for (std::size_t index = lines.begin(); index != lines.end(); ++index) {
      Complex* const first = &values[index / inner * inner * length + index % inner];
      for (std::size_t i = 0; i < length; ++i) line[i] = first[i * inner];
      plan_->transform(line, result);
      for (std::size_t i = 0; i < length; ++i) first[i * inner] = result[i];
    }
  });
}

}  // namespace stridescope::cuda::libraries::host
