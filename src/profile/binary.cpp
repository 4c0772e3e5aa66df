#include "profile/binary.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>

#include "profile/fields.hpp"
#include "support/error.hpp"

namespace stridescope::profile {
namespace {

template <class T>
constexpr bool kPlain = std::is_scalar_v<T> || std::is_same_v<T, Dim3> || std::is_same_v<T, Range>;

struct Writer {
  std::string& bytes;

  void always(const char* /*name*/, const auto& value) { write(value); }
  void extra(const char* /*name*/, const auto& value) { write(value); }

  void write(const Metrics& metrics) {
    std::array<char, kMetrics.size() * (1 + sizeof(double)) + 1> entries;
    char* end = entries.data();
    for (std::size_t i = 0; i < kMetrics.size(); ++i) {
      if (!metrics.has(static_cast<Metric>(i))) continue;
      *end++ = static_cast<char>(i + 1);
      end =
          std::ranges::copy(std::bit_cast<std::array<char, sizeof(double)>>(metrics[static_cast<Metric>(i)]), end).out;
    }
    *end++ = 0;
    bytes.append(entries.data(), end - entries.data());
  }

  template <class T>
  void write(const T& value) {
    if constexpr (kPlain<T>) {
      bytes.append(reinterpret_cast<const char*>(&value), sizeof value);
    } else if constexpr (requires { value.has_value(); }) {
      write(value.has_value());
      if (value) write(*value);
    } else if constexpr (Variant<T>) {
      write(static_cast<std::uint8_t>(value.index()));
      std::visit([&](const auto& details) { write(details); }, value);
    } else if constexpr (requires { typename T::second_type; }) {
      write(value.first);
      write(value.second);
    } else if constexpr (std::is_same_v<T, std::string> || std::is_same_v<T, std::vector<double>>) {
      write(static_cast<std::uint32_t>(value.size()));
      if (!value.empty()) bytes.append(reinterpret_cast<const char*>(value.data()), value.size() * sizeof value[0]);
    } else if constexpr (std::ranges::range<T>) {
      write(static_cast<std::uint32_t>(value.size()));
      for (const auto& item : value) write(item);
    } else {
      fields(*this, value);
    }
  }
};

// The record lies in the memory of a program that may have scribbled on it, so nothing in it is trusted.
struct Reader {
  std::string_view& bytes;

  static void expect(bool holds) {
    if (!holds) throw Error("the record is damaged");
  }

  void always(const char* /*name*/, auto& value) { read(value); }
  void extra(const char* /*name*/, auto& value) { read(value); }

  std::string_view take(std::size_t count) {
    expect(count <= bytes.size());
    const std::string_view taken = bytes.substr(0, count);
    bytes.remove_prefix(count);
    return taken;
  }

  template <class T>
  T next() {
    T value{};
    read(value);
    return value;
  }

  void read(bool& value) { value = next<std::uint8_t>() != 0; }
  void read(std::string& value) { value = take(next<std::uint32_t>()); }
  void read(Metrics& metrics) {
    while (const auto tag = next<std::uint8_t>()) {
      expect(tag <= kMetrics.size());
      metrics.set(static_cast<Metric>(tag - 1), next<double>());
    }
  }

  template <class T>
  void read(T& value) {
    if constexpr (kPlain<T>) {
      std::memcpy(&value, take(sizeof value).data(), sizeof value);
      if constexpr (std::is_same_v<T, Metric>) expect(static_cast<std::size_t>(value) < kMetrics.size());
      if constexpr (requires { names(value); }) expect(static_cast<std::size_t>(value) < names(value).size());
    } else if constexpr (requires { value.has_value(); }) {
      if (next<bool>()) read(value.emplace());
    } else if constexpr (Variant<T>) {
      expect(choose(value,
                    [stored = next<std::uint8_t>()](std::size_t index, std::string_view) { return index == stored; }));
      std::visit([&](auto& details) { read(details); }, value);
    } else if constexpr (requires { typename T::mapped_type; }) {
      for (auto count = next<std::uint32_t>(); count > 0; --count) read(value[next<typename T::key_type>()]);
    } else if constexpr (std::ranges::range<T>) {
      for (auto count = next<std::uint32_t>(); count > 0; --count) read(value.emplace_back());
    } else {
      fields(*this, value);
    }
  }
};

}  // namespace

void append_binary(std::string& bytes, const Profile& profile) { Writer{bytes}.write(profile); }

Profile take_binary(std::string_view& bytes) { return Reader{bytes}.next<Profile>(); }

}  // namespace stridescope::profile
