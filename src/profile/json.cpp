#include "profile/json.hpp"

#include <algorithm>
#include <cmath>

#include <nlohmann/json.hpp>

#include "profile/json_reader.hpp"
#include "profile/migration.hpp"
#include "support/error.hpp"
#include "support/files.hpp"
#include "support/text.hpp"

namespace stridescope::profile {
namespace {

using Json = nlohmann::ordered_json;

constexpr std::size_t kLargestFile = 512 << 20;
constexpr double kLargestExactInteger = 0x1p53;

template <class T>
Json write(const T& value);

struct FieldWriter {
  Json object = Json::object();

  void always(const char* name, const auto& value) { object[name] = write(value); }
  template <class T>
  void extra(const char* name, const T& value) {
    if constexpr (requires { value.has_value(); }) {
      if (value) always(name, value);
    } else if constexpr (std::is_scalar_v<T> || std::is_same_v<T, std::string>) {
      static const T kNothing{};
      if (value != kNothing) always(name, value);
    } else if (Json json = write(value); !json.empty()) {
      object[name] = std::move(json);
    }
  }
};

std::string key_name(const std::string& key) { return key; }
std::string key_name(auto key) { return std::string(name_of(key)); }

Json write_number(double value) {
  if (std::isnan(value)) return 0;
  if (std::abs(value) < kLargestExactInteger && value == std::trunc(value)) return static_cast<std::int64_t>(value);
  return std::clamp(value, -kLargestFigure, kLargestFigure);
}

Json write_metrics(const Metrics& metrics) {
  Json object = Json::object();
  auto& entries = object.get_ref<Json::object_t&>();
  for (std::size_t i = 0; i < kMetrics.size(); ++i) {
    const auto metric = static_cast<Metric>(i);
    if (metrics.has(metric)) entries.emplace_back(key_name(metric), write_number(metrics[metric]));
  }
  return object;
}

template <class T>
Json write(const T& value) {
  if constexpr (std::is_same_v<T, double>) {
    return write_number(value);
  } else if constexpr (std::is_integral_v<T> || std::is_same_v<T, std::string>) {
    return value;
  } else if constexpr (std::is_enum_v<T>) {
    return name_of(value);
  } else if constexpr (std::is_same_v<T, Metrics>) {
    return write_metrics(value);
  } else if constexpr (std::is_same_v<T, Dim3>) {
    return Json::array({value.x, value.y, value.z});
  } else if constexpr (std::is_same_v<T, Range>) {
    return Json::array({write(value.low), write(value.high)});
  } else if constexpr (requires { value.has_value(); }) {
    return value ? write(*value) : Json();
  } else if constexpr (Variant<T>) {
    FieldWriter writer;
    std::visit(
        [&](const auto& details) {
          writer.object["kind"] = details.kKind;
          fields(writer, details);
        },
        value);
    return std::move(writer.object);
  } else if constexpr (requires { typename T::mapped_type; }) {
    Json object = Json::object();
    for (const auto& [key, item] : value) object.get_ref<Json::object_t&>().emplace_back(key_name(key), write(item));
    return object;
  } else if constexpr (std::ranges::range<T>) {
    Json array = Json::array();
    for (const auto& item : value) array.push_back(write(item));
    return array;
  } else {
    FieldWriter writer;
    fields(writer, value);
    return std::move(writer.object);
  }
}

nlohmann::json parse(std::string_view text) {
  const std::string_view body = trim(without_byte_order_mark(text));
  if (body.empty()) throw Error("the file is empty");
  if (body.starts_with("\xff\xfe") || body.starts_with("\xfe\xff")) throw Error("the file is UTF-16; save it as UTF-8");
  if (!body.starts_with('{')) throw Error("not a stridescope profile: it does not start a JSON object");
  try {
    return nlohmann::json::parse(body);
  } catch (const nlohmann::json::parse_error& error) {
    if (error.byte > body.size()) throw Error("the profile is truncated: it ends after {} bytes", text.size());
    throw Error("the profile is damaged: invalid JSON at byte {}", error.byte);
  } catch (const nlohmann::json::out_of_range&) {
    throw Error("the profile is damaged: a number is too large");
  }
}

}  // namespace

Profile read_current_layout(const nlohmann::json& json) {
  Profile profile;
  read({json}, profile);
  return profile;
}

std::string to_json(const Profile& profile) {
  FieldWriter writer;
  writer.always("format", kFormat);
  writer.always("layout", kLayout);
  fields(writer, profile);
  return writer.object.dump(-1, ' ', false, Json::error_handler_t::replace) + '\n';
}

Profile from_json(std::string_view text) {
  nlohmann::json json = parse(text);
  const auto format = json.find("format");
  if (format == json.end() || !format->is_number_unsigned() || *format == 0) {
    throw Error("not a stridescope profile: it has no \"format\" number");
  }
  if (*format > kFormat) {
    throw Error("the profile has format {}, which is newer than this stridescope reads ({})", format->dump(), kFormat);
  }
  if (!json.contains("devices")) throw Error("not a stridescope profile: it has no \"devices\"");

  if (json.contains("layout") && json["layout"] != kLayout) {
    throw Error("the profile has layout {}, and this stridescope reads layout {}", json["layout"].dump(), kLayout);
  }
  Profile profile = json.contains("layout") ? read_current_layout(json) : read_first_layout(std::move(json));
  for (const CombinedFix& combined : profile.combined_fixes) {
    if (std::ranges::any_of(combined.findings, [&](std::size_t index) { return index >= profile.findings.size(); })) {
      throw Error("the profile is damaged: .combined_fixes names a finding that is not there");
    }
  }
  return profile;
}

Profile read_profile(const std::filesystem::path& path) {
  const std::string text = read_file(path, kLargestFile);
  try {
    return from_json(text);
  } catch (const Error& error) {
    throw Error("{}: {}", path.string(), error.what());
  }
}

}  // namespace stridescope::profile
