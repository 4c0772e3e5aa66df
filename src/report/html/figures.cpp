#include "report/html/figures.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <set>
#include <span>

#include "report/html/canvas.hpp"
#include "support/format.hpp"

namespace stridescope::report {
namespace {

using Series = std::span<const double>;

constexpr std::size_t kMostLanes = 64, kMostBars = 256;

Series lanes_of(Series addresses) { return addresses.first(std::min(addresses.size(), kMostLanes)); }

// A profile may come from anywhere, so the functions that make these bring every size into a range that can be drawn.
struct Picture {
  std::string_view kind;
  std::string title;
  Markup before, after;
};

bool holds(Series values) { return !values.empty(); }
bool holds(double value) { return value > 0; }

// Calls `draw` with the fields' `before` and `after`, for each that holds something.
Picture picture_of(std::string_view kind, std::string title, const auto& fields, const auto& draw) {
  const auto side = [&](const auto& values, std::string_view label) {
    return holds(values) ? figure(label, draw(values)) : Markup();
  };
  return {kind, std::move(title), side(fields.before, "Now:"), side(fields.after, "Fixed:")};
}

Canvas draw_sectors(Series addresses, double access, double sector, const std::string& unit) {
  // The used byte ranges of each sector.
  std::map<double, std::set<std::pair<double, double>>> sectors;
  for (const double address : addresses) {
    for (double step = 0; address >= 0 && step * sector < std::fmod(address, sector) + access; ++step) {
      const double index = std::floor(address / sector) + step, start = std::fmod(address, sector) - step * sector;
      sectors[index].emplace(std::max(start, 0.0), std::min(start + access, sector));
    }
  }
  // Sectors that are not neighbours in memory stand apart.
  constexpr double kGap = 0.35, kTop = 104, kTall = 28;
  std::map<double, double> slots;
  double slot = 0;
  for (const auto& [index, ranges] : sectors) {
    slot += slots.empty() || slots.contains(index - 1) ? 0 : kGap;
    slots[index] = slot++;
  }
  const double width = std::min(kPlot / std::max(slot, 1.0), kPlot / 4), left = kLeft + (kPlot - slot * width) / 2;

  Canvas canvas;
  double used = 0;
  for (const auto& [index, ranges] : sectors) {
    const double x = left + slots[index] * width;
    canvas.box("waste", x, kTop, width, kTall);
    for (double end = 0; const auto& [from, to] : ranges) {
      canvas.box("work", x + from / sector * width, kTop, (to - from) / sector * width, kTall);
      used += std::max(0.0, to - std::max(from, end));
      end = std::max(end, to);
    }
    canvas.box("outline", x, kTop - 2, width, kTall + 4);
  }
  canvas.lanes(addresses, [&](double address, double x) {
    const double within = std::min(std::fmod(address, sector) + access / 2, sector) / sector;
    canvas.line("wire", x, kLaneTop + kLaneHeight, left + (slots[std::floor(address / sector)] + within) * width, kTop);
  });
  const auto count = static_cast<double>(sectors.size());
  canvas.axis_label(kTop + kTall / 2, plural(unit));
  if (count > 1) {
    const double span = (sectors.rbegin()->first - sectors.begin()->first + 1) * sector;
    canvas.label(kLeft + kPlot / 2, kHeight - 4, fmt::format("spread over {}", format_bytes(span)), "middle");
  }
  canvas.caption = fmt::format("one request takes {} of {}", counted(count, unit), format_bytes(sector));
  if (count == 1 && used <= access) {
    canvas.caption += ", which all lanes share.";
  } else {
    canvas.caption += used < count * sector
                          ? fmt::format(", and uses {} of their bytes.", format_share(used / (count * sector)))
                          : ".";
  }
  return canvas;
}

Picture sectors_picture(const profile::SectorsPicture& fields) {
  return picture_of("sectors", "Lanes to " + plural(fields.unit), fields, [&](const std::vector<double>& addresses) {
    const bool moved = &addresses == &fields.after && fields.after_sector_bytes > 0;
    return draw_sectors(lanes_of(addresses), std::clamp(fields.access_bytes, 1.0, 128.0),
                        std::clamp(moved ? fields.after_sector_bytes : fields.sector_bytes, 1.0, 4096.0),
                        moved ? "sector" : fields.unit);
  });
}

struct Banks {
  double count, word_bytes, access_bytes;

  double bank_of(double address) const { return std::fmod(std::floor(address / word_bytes), count); }

  // The number of distinct words that each bank has to serve.
  std::map<double, double> depths(Series addresses) const {
    std::set<double> words;
    for (const double address : addresses) {
      for (double byte = 0; address >= 0 && byte < access_bytes; byte += word_bytes)
        words.insert(std::floor((address + byte) / word_bytes));
    }
    std::map<double, double> depths;
    for (const double word : words) ++depths[std::fmod(word, count)];
    return depths;
  }
};

Canvas draw_banks(Series addresses, const Banks& banks) {
  constexpr double kTop = 58, kRoom = kHeight - kTop - 4;
  const std::map<double, double> depths = banks.depths(addresses);
  double deepest = 1, words = 0;
  for (const auto& [bank, depth] : depths) {
    deepest = std::max(deepest, depth);
    words += depth;
  }
  const double width = kPlot / banks.count, height = std::min(14.0, kRoom / deepest),
               ideal = std::ceil(words / banks.count);

  Canvas canvas;
  canvas.lanes(addresses, [&](double address, double x) {
    canvas.line("wire", x, kLaneTop + kLaneHeight, kLeft + (banks.bank_of(address) + 0.5) * width, kTop);
  });
  for (double bank = 0; bank < banks.count; ++bank)
    canvas.box("empty", kLeft + (bank + 0.1) * width, kTop, 0.8 * width, kRoom);
  for (const auto& [bank, depth] : depths) {
    for (double pass = 0; pass < depth; ++pass) {
      canvas.box(pass < ideal ? "work" : "excess", kLeft + (bank + 0.1) * width, kTop + pass * height, 0.8 * width,
                 0.8 * height);
    }
  }
  canvas.axis_label(kTop + 6, "banks");
  canvas.axis_label(kHeight - 12, "passes ↓");
  canvas.caption = fmt::format("the request uses {} of {} banks, and the busiest needs {}.", depths.size(),
                               format_count(banks.count), counted(deepest, "pass"));
  return canvas;
}

Picture banks_picture(const profile::BanksPicture& fields) {
  const Banks banks{std::floor(std::clamp<double>(fields.banks, 1, 128)), std::clamp<double>(fields.bank_bytes, 4, 64),
                    std::clamp<double>(fields.access_bytes, 1, 128)};
  return picture_of("banks", "Lanes to banks", fields,
                    [&](Series addresses) { return draw_banks(lanes_of(addresses), banks); });
}

double largest(Series values) { return values.empty() ? 0 : std::ranges::max(values); }

Canvas draw_sets(Series pressure, double ways, double top, const std::string& unit) {
  if (pressure.empty()) return {};
  constexpr double kTop = 8, kBase = kHeight - 18;
  const auto y = [&](double value) { return kBase - std::max(value, 0.0) / top * (kBase - kTop); };
  const std::size_t group = (pressure.size() + kMostBars - 1) / kMostBars;
  const double width = kPlot * static_cast<double>(group) / static_cast<double>(pressure.size());

  Canvas canvas;
  double x = kLeft;
  for (std::size_t set = 0; set < pressure.size(); set += group, x += width) {
    const double value = largest(pressure.subspan(set, std::min(group, pressure.size() - set)));
    if (value > 0)
      canvas.box(ways > 0 && value >= std::max(ways, 2.0) ? "excess" : "work", x, y(value), std::max(0.85 * width, 1.2),
                 kBase - y(value));
  }
  canvas.line("axis", kLeft, kBase, kLeft + kPlot, kBase);
  canvas.axis_label(kTop, format_count(top));
  canvas.axis_label(kBase, "0");
  canvas.label(kLeft, kHeight - 4, "set 0");
  canvas.label(kLeft + kPlot, kHeight - 4, fmt::format("set {}", pressure.size() - 1), "end");
  const auto used = std::ranges::count_if(pressure, [](double value) { return value > 0; });
  canvas.caption = fmt::format("{} of {} sets are used. Most {} in one set: {}", used, pressure.size(), unit,
                               format_count(largest(pressure)));
  if (ways > 0) {
    canvas.line("limit", kLeft, y(ways), kLeft + kPlot, y(ways));
    canvas.label(kLeft + kPlot, y(ways) - 4, counted(ways, "way"), "end");
    canvas.caption += fmt::format(", for {}", counted(ways, "way"));
    if (ways > 1 && largest(pressure) == ways) canvas.caption += ", which leaves no room for other data";
  }
  canvas.caption += '.';
  return canvas;
}

Picture sets_picture(const profile::SetsPicture& fields) {
  const double ways = std::clamp<double>(fields.ways, 0, 1e6);
  const double top = std::max({largest(fields.before), largest(fields.after), std::ceil(1.25 * ways), 1.0});
  return picture_of("sets", "Pressure on cache sets", fields,
                    [&](Series pressure) { return draw_sets(pressure, ways, top, fields.unit); });
}

Canvas draw_occupancy(Series amounts, Series percents, double amount, const std::string& resource) {
  constexpr double kTop = 8, kBase = kHeight - 18;
  const double first = amounts.front(), span = std::max(amounts.back() - first, 1.0);
  const auto x = [&](double value) { return kLeft + std::clamp((value - first) / span, 0.0, 1.0) * kPlot; };
  const auto y = [&](double percent) { return kBase - std::clamp(percent, 0.0, 100.0) / 100 * (kBase - kTop); };

  Canvas canvas;
  for (const double percent : {0, 50, 100}) {
    canvas.line("wire", kLeft, y(percent), kLeft + kPlot, y(percent));
    canvas.axis_label(y(percent), fmt::format("{}%", percent));
  }
  // Each point holds for the amounts up to it.
  std::string path = fmt::format("M{:.1f} {:.1f}", x(first), y(percents.front()));
  for (std::size_t i = 1; i < amounts.size(); ++i) path += fmt::format("V{:.1f}H{:.1f}", y(percents[i]), x(amounts[i]));
  const auto at =
      std::ranges::find_if(amounts.first(amounts.size() - 1), [&](double value) { return value >= amount; });
  const double percent = percents[at - amounts.begin()];
  canvas.svg.add(R"(<path class="curve" d="{}"/><circle class="marker" cx="{:.1f}" cy="{:.1f}" r="5"/>)", path,
                 x(amount), y(percent));
  canvas.label(kLeft, kHeight - 4, format_count(first));
  canvas.label(kLeft + kPlot / 2, kHeight - 4, resource, "middle");
  canvas.label(kLeft + kPlot, kHeight - 4, format_count(amounts.back()), "end");
  canvas.caption =
      fmt::format("{} {} give an occupancy of {}%.", format_count(amount), resource, format_number(percent));
  return canvas;
}

Picture occupancy_picture(const profile::OccupancyPicture& fields) {
  const Series amounts = fields.amounts, percents = fields.percents;
  if (amounts.empty() || amounts.size() != percents.size()) return {};
  return picture_of("occupancy", "The occupancy curve", fields, [&](double amount) {
    return draw_occupancy(amounts, percents, std::min(amount, 1e9), fields.resource);
  });
}

Canvas draw_warps(double warps, double busy, double wait, double cycles, std::string_view noun) {
  if (warps == 0) return {};
  constexpr double kTop = 4, kRoom = 104, kSchedulerTop = 116, kSchedulerHeight = 14;
  const double period = std::max(busy + wait, warps * busy), row = std::min(13.0, kRoom / std::ceil(warps));

  Canvas canvas;
  const auto span = [&](std::string_view style, double from, double length, double y, double height) {
    if (from < cycles)
      canvas.box(style, kLeft + from / cycles * kPlot, y, std::min(length, cycles - from) / cycles * kPlot, height);
  };
  span("waste", 0, cycles, kSchedulerTop, kSchedulerHeight);
  for (double warp = 0; warp < warps; ++warp) {
    for (double start = warp * busy; start < cycles; start += period) {
      span("empty", start + busy, wait, kTop + warp * row, 0.8 * row);
      span("work", start, busy, kTop + warp * row, 0.8 * row);
      span("work", start, busy, kSchedulerTop, kSchedulerHeight);
    }
  }
  canvas.axis_label(kTop + 5, plural(noun));
  canvas.axis_label(kSchedulerTop + kSchedulerHeight / 2, "issue");
  canvas.label(kLeft + kPlot, kHeight - 4, fmt::format("{} →", counted(std::round(cycles), "cycle")), "end");
  canvas.caption =
      fmt::format("with {} to a scheduler, each waiting {} cycles at a time, it is busy {} of the time.",
                  counted(warps, noun), format_count(std::round(wait)), format_share(warps * busy / period));
  return canvas;
}

Picture warps_picture(const profile::WarpsPicture& fields, profile::Dialect dialect) {
  const double before = std::clamp<double>(fields.before, 0, kMostLanes),
               after = std::clamp<double>(fields.after, 0, kMostLanes);
  const double busy = std::clamp<double>(fields.busy_cycles, 0.1, 1e9),
               wait = std::clamp<double>(fields.wait_cycles, 0, 1e9);
  const double cycles = 3 * std::max(busy + wait, std::max(before, after) * busy);
  const std::string_view noun = dialect == profile::Dialect::cuda ? "warp" : "wave";
  return picture_of("warps", "Taking turns while they wait", fields, [&](double warps) {
    return draw_warps(std::min<double>(warps, kMostLanes), busy, wait, cycles, noun);
  });
}

}  // namespace

Markup figures(const profile::Finding& finding, profile::Dialect dialect) {
  const auto& [sectors, banks, sets, occupancy, warps] = finding.pictures;
  std::vector<Picture> pictures;
  for (Picture picture : {sectors ? sectors_picture(*sectors) : Picture(), banks ? banks_picture(*banks) : Picture(),
                          sets ? sets_picture(*sets) : Picture(), occupancy ? occupancy_picture(*occupancy) : Picture(),
                          warps ? warps_picture(*warps, dialect) : Picture()}) {
    if (!picture.before.empty()) {
      pictures.push_back(std::move(picture));
    } else if (!pictures.empty() && pictures.back().after.empty()) {
      // A fix that moves data to another memory has another kind of picture.
      pictures.back().after = std::move(picture.after);
    }
  }
  Markup html;
  for (const auto& [kind, title, before, after] : pictures) {
    html.add(R"(<div class="picture" data-picture="{}"><h4>{}</h4><div class="pair">{}{}</div></div>)", kind, title,
             before, after);
  }
  return html;
}

}  // namespace stridescope::report
