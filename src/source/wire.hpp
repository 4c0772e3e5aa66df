// Plain structs as bytes, between the parts of one build of stridescope. A struct needs no list of its fields.
#pragma once

#include <cstdint>
#include <cstring>
#include <string>
#include <string_view>
#include <tuple>
#include <type_traits>
#include <utility>
#include <variant>

#include "support/error.hpp"

namespace stridescope::source::wire {

// Stands for one field, whatever its type, while an aggregate's fields are counted.
struct AnyField {
  template <class T>
  operator T() const;  // NOLINT(google-explicit-constructor)
};

template <class T, class... Fields>
constexpr std::size_t field_count() {
  if constexpr (requires { T{Fields()..., AnyField()}; }) {
    return field_count<T, Fields..., AnyField>();
  } else {
    return sizeof...(Fields);
  }
}

template <class T>
auto fields_of(T& value) {
  constexpr std::size_t kCount = field_count<std::remove_const_t<T>>();
  // clang-format off
#define FIELDS(count, ...) if constexpr (kCount == (count)) { auto& [__VA_ARGS__] = value; return std::tie(__VA_ARGS__); }
  FIELDS(1, a) FIELDS(2, a, b) FIELDS(3, a, b, c) FIELDS(4, a, b, c, d) FIELDS(5, a, b, c, d, e)
  FIELDS(6, a, b, c, d, e, f) FIELDS(7, a, b, c, d, e, f, g) FIELDS(8, a, b, c, d, e, f, g, h)
  FIELDS(9, a, b, c, d, e, f, g, h, i) FIELDS(10, a, b, c, d, e, f, g, h, i, j)
  FIELDS(11, a, b, c, d, e, f, g, h, i, j, k) FIELDS(12, a, b, c, d, e, f, g, h, i, j, k, l)
  FIELDS(13, a, b, c, d, e, f, g, h, i, j, k, l, m)
#undef FIELDS
  // clang-format on
}

template <class T>
concept Variant = requires(T value) { value.valueless_by_exception(); };
template <class T>
concept Pair = requires(T value) { value.second; };
template <class T>
concept Container = requires(T value) { value.clear(); };

template <class T>
void put(std::string& bytes, const T& value) {
  if constexpr (Variant<T>) {
    put(bytes, value.index());
    std::visit([&](const auto& held) { put(bytes, held); }, value);
  } else if constexpr (std::is_trivially_copyable_v<T> && !Pair<T>) {
    bytes.append(reinterpret_cast<const char*>(&value), std::is_empty_v<T> ? 0 : sizeof value);
  } else if constexpr (std::is_same_v<T, std::string>) {
    put(bytes, value.size());
    bytes += value;
  } else if constexpr (Pair<T>) {
    put(bytes, value.first);
    put(bytes, value.second);
  } else if constexpr (Container<T>) {
    put(bytes, value.size());
    for (const auto& element : value) put(bytes, element);
  } else {
    std::apply([&](const auto&... field) { (put(bytes, field), ...); }, fields_of(value));
  }
}

inline std::string_view take_bytes(std::string_view& bytes, std::size_t count) {
  if (count > bytes.size()) throw Error("a message between stridescope's processes is cut short");
  return std::exchange(bytes, bytes.substr(count)).substr(0, count);
}

template <class T>
T take(std::string_view& bytes) {
  T value{};
  if constexpr (Variant<T>) {
    const auto index = take<std::size_t>(bytes);
    [&]<std::size_t... I>(std::index_sequence<I...>) {
      ((index == I ? void(value = take<std::variant_alternative_t<I, T>>(bytes)) : void()), ...);
    }(std::make_index_sequence<std::variant_size_v<T>>());
  } else if constexpr (std::is_trivially_copyable_v<T>) {
    if (!std::is_empty_v<T>) std::memcpy(&value, take_bytes(bytes, sizeof value).data(), sizeof value);
  } else if constexpr (std::is_same_v<T, std::string>) {
    value = take_bytes(bytes, take<std::size_t>(bytes));
  } else if constexpr (requires { typename T::mapped_type; }) {
    for (auto count = take<std::size_t>(bytes); count > 0; --count) {
      auto& mapped = value[take<typename T::key_type>(bytes)];
      mapped = take<typename T::mapped_type>(bytes);
    }
  } else if constexpr (Container<T>) {
    for (auto count = take<std::size_t>(bytes); count > 0; --count)
      value.insert(value.end(), take<typename T::value_type>(bytes));
  } else {
    std::apply([&](auto&... field) { ((field = take<std::decay_t<decltype(field)>>(bytes)), ...); }, fields_of(value));
  }
  return value;
}

template <class T>
std::string encode(const T& value) {
  std::string bytes;
  put(bytes, value);
  return bytes;
}

template <class T>
T decode(std::string_view bytes) {
  return take<T>(bytes);
}

}  // namespace stridescope::source::wire
