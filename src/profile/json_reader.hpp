// Reads any part of a profile from JSON, and names the place of whatever does not fit.
#pragma once

#include <algorithm>
#include <cmath>
#include <limits>
#include <nlohmann/json.hpp>
#include <utility>

#include "profile/fields.hpp"
#include "support/error.hpp"

namespace stridescope::profile {

// Far above any count, and low enough that sums and products of figures stay finite.
inline constexpr double kLargestFigure = 1e30;

template <class Enum>
std::optional<Enum> named(std::string_view name) {
  if constexpr (std::is_same_v<Enum, Metric>) {
    return metric_named(name);
  } else {
    const auto& all = names(Enum{});
    const auto found = std::ranges::find(all, name);
    return found != all.end() ? std::optional(static_cast<Enum>(found - all.begin())) : std::nullopt;
  }
}

// A value with the way to it from the top, for messages. Parsing uses sorted objects, in which a look-up is quick.
struct Node {
  const nlohmann::json& json;
  const Node* parent = nullptr;
  std::string_view key;
  std::size_t index = 0;

  std::string path() const {
    if (!parent) return "";
    return parent->path() + (parent->json.is_array() ? fmt::format("[{}]", index) : fmt::format(".{}", key));
  }
  void expect(bool holds, std::string_view what) const {
    if (!holds) throw Error("the profile is damaged: {} should be {}", path(), what);
  }
  Node at(std::size_t position) const { return {json[position], this, {}, position}; }
};

template <class T>
void read(const Node& node, T& value);

struct FieldReader {
  const Node& node;

  void always(const char* name, auto& value) const {
    const auto found = node.json.find(name);
    if (found != node.json.end() && !found->is_null()) read({*found, &node, name}, value);
  }
  void extra(const char* name, auto& value) const { always(name, value); }
};

template <class T>
void read_scalar(const Node& node, T& value) {
  const nlohmann::json& json = node.json;
  if constexpr (std::is_same_v<T, bool>) {
    node.expect(json.is_boolean(), "true or false");
    value = json.get<bool>();
  } else if constexpr (std::is_same_v<T, double>) {
    node.expect(json.is_number() && std::abs(json.get<double>()) <= kLargestFigure, "a number");
    value = json.get<double>();
  } else if constexpr (std::is_integral_v<T>) {
    const bool fits = json.is_number_unsigned() ? std::in_range<T>(json.get<std::uint64_t>())
                                                : json.is_number_integer() && std::is_same_v<T, std::int64_t>;
    node.expect(fits, "a whole number");
    value = json.get<T>();
  } else if constexpr (std::is_same_v<T, Metric>) {
    const auto metric = json.is_string() ? metric_named(json.get_ref<const std::string&>()) : std::nullopt;
    node.expect(metric.has_value(), "the name of a metric");
    value = *metric;
  } else {
    const auto word = named<T>(json.is_string() ? json.get<std::string>() : "");
    node.expect(word.has_value(), fmt::format("a word such as \"{}\"", names(value)[1]));
    value = *word;
  }
}

// Metrics that this version does not know are passed over, since the format may gain them.
template <class T>
void read_entries(const Node& node, T& entries) {
  node.expect(node.json.is_object(), "an object");
  for (const auto& [key, json] : node.json.get_ref<const nlohmann::json::object_t&>()) {
    const Node entry{json, &node, key};
    if constexpr (std::is_same_v<T, Metrics>) {
      double figure = 0;
      read(entry, figure);
      if (const auto metric = metric_named(key)) entries.set(*metric, figure);
    } else if constexpr (std::is_enum_v<typename T::key_type>) {
      if (const auto known = named<typename T::key_type>(key)) read(entry, entries[*known]);
    } else {
      read(entry, entries[key]);
    }
  }
}

void read_tuple(const Node& node, auto&... items) {
  node.expect(node.json.is_array() && node.json.size() == sizeof...(items),
              "a list of one number for each dimension or end");
  std::size_t position = 0;
  (read(node.at(position++), items), ...);
}

template <class T>
void read(const Node& node, T& value) {
  if constexpr (std::is_scalar_v<T>) {
    read_scalar(node, value);
  } else if constexpr (std::is_same_v<T, std::string>) {
    node.expect(node.json.is_string(), "text");
    value = node.json.get<std::string>();
  } else if constexpr (std::is_same_v<T, Dim3>) {
    read_tuple(node, value.x, value.y, value.z);
  } else if constexpr (std::is_same_v<T, Range>) {
    read_tuple(node, value.low, value.high);
  } else if constexpr (requires { value.has_value(); }) {
    read(node, value.emplace());
  } else if constexpr (Variant<T>) {
    const auto kind = node.json.find("kind");
    node.expect(kind != node.json.end() && kind->is_string() &&
                    choose(value, [&](std::size_t,
                                      std::string_view name) { return kind->get_ref<const std::string&>() == name; }),
                "an object of a known \"kind\"");
    std::visit([&](auto& details) { read(node, details); }, value);
  } else if constexpr (std::is_same_v<T, Metrics> || requires { typename T::mapped_type; }) {
    read_entries(node, value);
  } else if constexpr (std::ranges::range<T>) {
    node.expect(node.json.is_array(), "a list");
    for (std::size_t i = 0; i < node.json.size(); ++i) read(node.at(i), value.emplace_back());
  } else {
    node.expect(node.json.is_object(), "an object");
    const FieldReader reader{node};
    fields(reader, value);
  }
}

// The whole of it. This is the one place that compiles the reader for every type.
Profile read_current_layout(const nlohmann::json& json);

}  // namespace stridescope::profile
