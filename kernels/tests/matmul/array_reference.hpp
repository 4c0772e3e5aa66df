// Random products of arrays of any type and strides, and the plain loop that they are compared with.
#pragma once

#include <algorithm>
#include <cstring>
#include <numeric>
#include <random>
#include <string>
#include <vector>

#include "stridescope/kernels/array.hpp"

namespace stridescope::kernels::testing {

using Shape = std::vector<std::int64_t>;

inline constexpr ElementType kIntegerTypes[] = {ElementType::int8,   ElementType::uint8, ElementType::int16,
                                                ElementType::uint16, ElementType::int32, ElementType::uint32,
                                                ElementType::int64,  ElementType::uint64};

/// An array of integers. If it is `scattered`, its axes lie in any order, with gaps, and some run backwards.
struct IntegerArray {
  ElementType type;
  Shape shape, strides;
  std::int64_t offset = 0;
  std::vector<std::uint8_t> storage;

  IntegerArray(ElementType type, const Shape& sizes, bool scattered, std::mt19937& random)
      : type(type), shape(sizes), strides(sizes.size()) {
    std::vector<std::size_t> order(shape.size());
    std::iota(order.rbegin(), order.rend(), 0);
    if (scattered && random() % 2 == 0) std::ranges::shuffle(order, random);
    std::int64_t step = scattered && random() % 5 == 0 ? 2 : 1;
    for (const std::size_t axis : order) {
      const bool backwards = scattered && random() % 8 == 0 && shape[axis] > 0;
      strides[axis] = backwards ? -step : step;
      if (backwards) offset += (shape[axis] - 1) * step;
      step *= std::max<std::int64_t>(shape[axis], 1) + (scattered && random() % 2 == 0 ? random() % 4 : 0);
    }
    storage.assign(step * size_of(type), 0x5a);
  }

  /// With signed values of that many bits, as far as the type holds them. One in eight is an end of their range.
  void fill(int bits, std::mt19937& random) {
    for (std::size_t at = 0; at < storage.size(); at += size_of(type)) {
      const std::uint64_t any = std::uint64_t{random()} << 32 | random();
      const std::int64_t value = (any % 16 > 1    ? static_cast<std::int64_t>(any)
                                  : any % 16 == 0 ? INT64_MIN
                                                  : INT64_MAX) >>
                                 (64 - bits);
      std::memcpy(&storage[at], &value, size_of(type));
    }
  }

  ArrayView view_of(std::uint8_t* copy) const { return {copy + offset * size_of(type), type, shape, strides}; }

  std::uint8_t* at(std::int64_t element) { return &storage[(offset + element) * size_of(type)]; }

  std::uint64_t value(std::int64_t element) {
    std::uint64_t bits = 0;
    std::memcpy(&bits, at(element), size_of(type));
    const std::size_t unused = 64 - 8 * size_of(type);
    return name_of(type).starts_with('u') ? bits : static_cast<std::int64_t>(bits << unused) >> unused;
  }
};

/// A batch of two axes, either of which a or b may lack.
struct ArrayCase {
  IntegerArray a, b, c;

  ArrayCase(ElementType type, int a_bits, int b_bits, Shape batch, Shape mkn, bool scattered, std::mt19937& random)
      : a(type, {random() % 3 == 0 ? 1 : batch[0], batch[1], mkn[0], mkn[1]}, scattered, random),
        b(type, {batch[0], random() % 3 == 0 ? 1 : batch[1], mkn[1], mkn[2]}, scattered, random),
        c(product_type(type), {batch[0], batch[1], mkn[0], mkn[2]}, scattered, random) {
    a.fill(a_bits, random);
    b.fill(b_bits, random);
  }

  /// Whether c holds the product, and all of its storage outside the array is untouched.
  bool is_right() {
    IntegerArray expected = c;
    std::ranges::fill(expected.storage, 0x5a);
    const std::int64_t m = c.shape[2], k = a.shape[3], n = c.shape[3];
    for (std::int64_t index = 0; index < c.shape[0] * c.shape[1]; ++index) {
      const auto place = [&](const IntegerArray& x, std::int64_t row, std::int64_t col) {
        return index / c.shape[1] % x.shape[0] * x.strides[0] + index % c.shape[1] % x.shape[1] * x.strides[1] +
               row * x.strides[2] + col * x.strides[3];
      };
      std::vector<std::uint64_t> right(k * n), sums(n);
      for (std::int64_t i = 0; i < k * n; ++i) right[i] = b.value(place(b, i / n, i % n));
      for (std::int64_t row = 0; row < m; ++row) {
        std::ranges::fill(sums, 0);
        for (std::int64_t term = 0; term < k; ++term) {
          const std::uint64_t factor = a.value(place(a, row, term));
          for (std::int64_t col = 0; col < n; ++col) sums[col] += factor * right[term * n + col];
        }
        for (std::int64_t col = 0; col < n; ++col)
          std::memcpy(expected.at(place(c, row, col)), &sums[col], size_of(c.type));
      }
    }
    return expected.storage == c.storage;
  }

  std::string name() const {
    std::string text(name_of(a.type));
    for (const IntegerArray* x : {&a, &b, &c}) {
      text += ';';
      for (std::size_t axis = 0; axis < 4; ++axis)
        text += ' ' + std::to_string(x->shape[axis]) + '/' + std::to_string(x->strides[axis]);
    }
    return text;
  }
};

}  // namespace stridescope::kernels::testing
