#include "engine/native/accesses.hpp"

#include <algorithm>
#include <bit>
#include <cstddef>
#include <numeric>

namespace stridescope::engine::native {
namespace {

using enum RegisterClass;

constexpr unsigned kShortestRun = 4;
constexpr std::int64_t kHostLine = 64;
constexpr std::uint64_t kFurthestOffset = 1 << 28;

bool may_overlap(Space a, Space b) { return a == b || a == Space::generic || b == Space::generic; }
RegisterClass class_of(unsigned element_bytes) { return element_bytes == 8 ? wide : word; }
std::int64_t field(std::size_t offset) { return static_cast<std::int64_t>(offset); }

std::size_t service_for(std::size_t table, unsigned element_bytes) {
  return offsetof(Frame, services) + table + std::countr_zero(element_bytes) * sizeof(void*);
}

// Local memory is interleaved by word.
std::int64_t local_offset(unsigned byte, unsigned width) { return std::int64_t{byte} / 4 * 4 * width + byte % 4; }

// The lanes that one vector load should serve, or 0 if a gather is cheaper.
unsigned best_run(const LanePatterns& patterns, PatternId pattern, const AccessShape& access, unsigned width) {
  const auto& offsets = patterns.known(pattern);
  unsigned best = 0;
  std::uint64_t least = 12 * access.count * width / 32 + 4;
  for (unsigned run = patterns.group(pattern); run >= kShortestRun; run /= 2) {
    std::uint64_t cost = 0;
    for (unsigned first = 0; first < width; first += run) {
      const auto lanes = std::span(offsets).subspan(first, run);
      const auto [lowest, highest] = std::ranges::minmax(lanes);
      const auto misaligned = [&](std::int64_t offset) {
        return (static_cast<std::uint64_t>(offset) - lanes[0]) % access.bytes() != 0;
      };
      const std::uint64_t span = std::min(static_cast<std::uint64_t>(highest) - lowest, kFurthestOffset);
      cost += std::ranges::any_of(lanes, misaligned) ? least : 1 + (span / access.element_bytes + access.count) / 8;
    }
    if (cost >= least) continue;
    least = cost;
    best = run;
  }
  return best;
}

}  // namespace

bool Accesses::accepts(const Op& op) const {
  if (op.access.kind == AccessKind::none) return true;
  const auto overlaps = [&](const Store& store) { return may_overlap(store.op->access.space, op.access.space); };
  return placements_ < kPlacements && (op.access.kind != AccessKind::load || std::ranges::none_of(stores_, overlaps));
}

// Accesses through pointers from one origin are all in one object. Of the others, each may be anywhere.
std::uint32_t Accesses::window_of(const Op& op, const Lanes& address, bool has_pattern) {
  const Origin origin = op.access.silent ? Origin{} : v_.plan.run.kernel.sites[op.site].origin;
  const WindowUse use{has_pattern ? address.shape.pattern : kUniform, op.access.bytes(), has_pattern,
                      op.access.kind != AccessKind::load};
  const bool is_anywhere =
      origin.kind == Origin::Kind::unknown && op.access.space != Space::shared && op.access.space != Space::local;
  const std::array<std::uint64_t, 4> key{
      static_cast<std::uint64_t>(origin.kind), is_anywhere ? op.bounds_cache : origin.index,
      std::uint64_t{use.pattern} << 8 | use.alignment << 1 | (has_pattern ? 1 : 0),
      static_cast<std::uint64_t>(op.access.space) << 8 | static_cast<std::uint64_t>(op.access.kind)};
  const auto [known, added] = v_.window_ids.try_emplace(key, v_.program.windows.size());
  if (added) v_.program.windows.push_back(use);
  v_.program.blocks[block_].windows.emplace_back(known->second, &op - v_.plan.code.ops.data());
  return known->second;
}

const Accesses::Group& Accesses::group_of(const Op& op, const Lanes& address, const std::string& mask) {
  const AccessShape& access = op.access;
  const bool is_local = access.space == Space::local;
  const bool has_pattern = address.shape.is_packed() && !v_.plan.has_guard(op) && access.kind != AccessKind::atomic &&
                           (!is_local || (address.shape.is_uniform() && access.element_bytes >= 4));
  const Origin origin = v_.plan.run.kernel.sites[op.site].origin;
  std::string key = fmt::format("{} {} {} {} {} {} {} {} {} {}", address.scalar + address.vector, address.shape.pattern,
                                mask, access.bytes(), has_pattern, access.silent, fmt::underlying(access.space),
                                fmt::underlying(access.kind), fmt::underlying(origin.kind), origin.index);
  for (Group& group : groups_) {
    const std::uint64_t distance = static_cast<std::uint64_t>(op.offset) - group.first;
    const bool is_near = has_pattern ? distance + kFurthestOffset < 2 * kFurthestOffset
                                     : !is_local && distance <= kLongestReach - access.bytes();
    if (group.key != key || !is_near || distance % access.bytes() != 0) continue;
    group.first = std::min(group.first, op.offset);
    group.end = std::max<std::int64_t>(group.end, op.offset + access.bytes());
    return group;
  }
  const std::string window = v_.at(v_.frame_field("ptr", offsetof(Frame, windows)),
                                   field(window_of(op, address, has_pattern) * sizeof(Window)));
  Group& group = groups_.emplace_back(Group{std::move(key), mask, window, address, is_local, !has_pattern,
                                            access.bytes(), op.offset, op.offset + access.bytes()});
  if (group.is_placed)
    group.placement = v_.at("%frame", field(offsetof(Frame, placements) + placements_++ * sizeof(Placement)));
  group.host_offset = group.is_placed ? op.offset : 0;
  group.host = host_address(op, group);
  checks_.emplace_back([this, index = groups_.size() - 1] {
    return groups_[index].is_placed ? check_placement(groups_[index]) : check_pattern(groups_[index]);
  });
  return group;
}

// A narrow address may be below zero until the offset is added.
std::string Accesses::scalar_address(const Lanes& address) {
  return address.kind == wide ? address.scalar : v_.text.value("sext i32 {} to i64", address.scalar);
}

std::string Accesses::host_address(const Op& op, const Group& group) {
  LlvmText& text = v_.text;
  if (group.is_placed) return text.value("load ptr, ptr {}", v_.at(group.placement, offsetof(Placement, base)));
  const std::string address = scalar_address(group.address);
  if (group.is_local)
    return text.value("getelementptr i8, ptr {}, i64 {}", v_.frame_field("ptr", offsetof(Frame, local)),
                      text.value("mul i64 {}, {}", address, v_.plan.width));
  std::string base = op.access.space == Space::shared ? v_.frame_field("ptr", offsetof(Frame, shared))
                                                      : v_.load("ptr", group.window, offsetof(Window, to_host));
  if (op.access.space == Space::generic) {
    const std::string shared = text.value("and i64 {}, {}", v_.frame_field("i64", offsetof(Frame, shared)),
                                          v_.load("i64", group.window, offsetof(Window, shared_bits)));
    base = text.value("getelementptr i8, ptr {}, i64 {}", base, shared);
  }
  return text.value("getelementptr i8, ptr {}, i64 {}", base, address);
}

std::string Accesses::check_pattern(const Group& group) {
  LlvmText& text = v_.text;
  const Shape& shape = group.address.shape;
  const auto limit = [&](std::size_t table, bool of_last) {
    const std::string entries = v_.at(group.window, field(table));
    if (shape.is_uniform()) return v_.load("i64", entries);
    const std::string zeros =
        text.value("call i64 @llvm.ct{}z.i64(i64 {}, i1 true)", of_last ? 'l' : 't', v_.resized_mask(group.mask, true));
    return v_.load("i64", text.value("getelementptr i64, ptr {}, i64 {}", entries,
                                     of_last ? text.value("xor i64 {}, 63", zeros) : zeros));
  };
  const std::string first = text.value("add i64 {}, {}", scalar_address(group.address), group.first);
  const std::string highest =
      text.value("sub i64 {}, {}", limit(offsetof(Window, highest), true), group.end - group.first);
  std::string inside =
      text.value("and i1 {}, {}", text.value("icmp sge i64 {}, {}", first, limit(offsetof(Window, lowest), false)),
                 text.value("icmp sle i64 {}, {}", first, highest));
  if (low_bits(shape.known_bits) >= group.alignment - 1 && (shape.low + group.first) % group.alignment == 0)
    return inside;
  return text.value("and i1 {}, {}", inside,
                    text.value("icmp eq i64 {}, 0", text.value("and i64 {}, {}", first, group.alignment - 1)));
}

std::string Accesses::check_placement(const Group& group) {
  LlvmText& text = v_.text;
  const Lanes& address = group.address;
  const bool has_indices = address.indexed || address.kind == word;
  const Indexed form = address.indexed.value_or(Indexed{"0", v_.vector(address)});
  const std::string base = text.value("add i64 {}, {}", form.base, group.first);
  text.force(base + form.index + group.mask);
  v_.set_frame_field(v_.vector_type(has_indices ? word : wide), offsetof(Frame, lanes), form.index);
  text.line("store %Reach {{i64 0, i32 {}, i32 {}, i32 {}, i8 {}}}, ptr %reach", form.scale, group.end - group.first,
            group.alignment, group.is_local ? 1 : 0);
  text.line("store i64 {}, ptr %reach", base);
  const std::size_t service = has_indices ? offsetof(Services, place_indices) : offsetof(Services, place_addresses);
  return text.now("call zeroext i1 {}(ptr %frame, ptr {}, ptr %reach, i64 {}, ptr {})",
                  v_.frame_field("ptr", offsetof(Frame, services) + service), group.window,
                  v_.resized_mask(group.mask, true), group.placement);
}

// As arguments of a gather or a scatter.
std::string Accesses::offsets_and_step(const Group& group) {
  if (group.is_placed)
    return fmt::format("ptr {}, i64 {}", group.placement,
                       v_.text.value("load i64, ptr {}", v_.at(group.placement, offsetof(Placement, step))));
  const PatternId pattern = group.address.shape.pattern;
  const auto& offsets = v_.plan.rules.patterns.known(pattern);
  bool is_even = v_.plan.rules.patterns.is_known(pattern);
  for (std::uint64_t lane = 0; lane < v_.plan.width; ++lane) is_even &= offsets[lane] == wrap(offsets[1] * lane, true);
  return fmt::format("ptr {}, i64 {}", v_.pattern_field(pattern, offsetof(PatternTable, narrow)),
                     is_even ? offsets[1] : -1);
}

std::vector<std::string> Accesses::gather(const Group& group, std::int64_t offset, unsigned element_bytes,
                                          unsigned count) {
  std::string text = fmt::format("$.at = call ptr {}(ptr %frame, ptr {}, {}, i32 {})",
                                 v_.frame_field("ptr", service_for(offsetof(Services, gather), element_bytes)),
                                 v_.at(group.host, offset - group.host_offset), offsets_and_step(group), count);
  const std::size_t bytes = std::size_t{v_.plan.width} * std::max(element_bytes, 4U);
  for (unsigned i = 0; i < count; ++i)
    text += fmt::format("\n  $.at{0} = getelementptr i8, ptr $.at, i64 {1}\n  $.{0} = load {2}, ptr $.at{0}, align 4",
                        i, i * bytes, v_.vector_type(class_of(element_bytes)));
  const std::string name = v_.text.values(std::move(text));
  std::vector<std::string> elements;
  for (unsigned i = 0; i < count; ++i) elements.push_back(fmt::format("{}.{}", name, i));
  return elements;
}

// The host's address of a lane, plus some bytes.
std::string Accesses::run_address(const Op& op, const Group& group, unsigned first_lane, std::int64_t further) {
  const PatternId pattern = group.address.shape.pattern;
  const LanePatterns& patterns = v_.plan.rules.patterns;
  if (patterns.is_known(pattern) || first_lane == 0)
    return v_.at(group.host, op.offset + patterns.known(pattern)[first_lane] + further);
  const std::string offset =
      v_.load("i64", v_.pattern_field(pattern, offsetof(PatternTable, offsets) + first_lane * sizeof(std::int64_t)));
  return v_.at(v_.text.value("getelementptr i8, ptr {}, i64 {}", group.host, offset), op.offset + further);
}

// A power of two of vectors, each of so many lanes.
std::string Accesses::concatenate(std::vector<std::string> parts, unsigned lanes, std::string_view element) {
  for (; parts.size() > 1; parts.resize(parts.size() / 2), lanes *= 2) {
    std::vector<std::int64_t> all(std::size_t{2} * lanes);
    std::iota(all.begin(), all.end(), 0);
    for (std::size_t i = 0; i < parts.size(); i += 2)
      parts[i / 2] = v_.text.value("shufflevector <{0} x {1}> {2}, <{0} x {1}> {3}, {4}", lanes, element, parts[i],
                                   parts[i + 1], WarpValues::numbers(all));
  }
  return parts[0];
}

// Later warps usually read what follows. The host's own prefetcher cannot follow as many streams as a loop may have.
std::string Accesses::prefetches(const Op& op, const std::string& address, std::int64_t bytes) {
  std::string text;
  for (std::int64_t line = 0; op.access.space == Space::global && line + kHostLine <= bytes; line += kHostLine)
    text +=
        fmt::format("\n  call void @llvm.prefetch.p0(ptr {}, i32 0, i32 2, i32 1)", v_.at(address, 2 * bytes + line));
  return text;
}

// Loads all that lies between the lanes of each run, and picks their elements from that.
std::vector<std::string> Accesses::load_runs(const Op& op, const Group& group, unsigned run) {
  const AccessShape& access = op.access;
  const std::string element = fmt::format("i{}", 8 * access.element_bytes);
  std::vector<std::vector<std::string>> parts(access.count);
  for (unsigned first = 0; first < v_.plan.width; first += run) {
    const auto offsets = std::span(v_.plan.rules.patterns.known(group.address.shape.pattern)).subspan(first, run);
    const auto [lowest, highest] = std::ranges::minmax(offsets);
    const std::string type =
        fmt::format("<{} x {}>", (highest - lowest) / access.element_bytes + access.count, element);
    const std::string address = run_address(op, group, first, lowest - offsets[0]);
    const std::string span = v_.text.values(fmt::format("$ = load {}, ptr {}, align 1{}", type, address,
                                                        prefetches(op, address, highest - lowest + access.bytes())));
    for (unsigned i = 0; i < access.count; ++i) {
      std::vector<std::int64_t> picks;
      for (const std::int64_t offset : offsets) picks.push_back((offset - lowest) / access.element_bytes + i);
      parts[i].push_back(
          v_.text.value("shufflevector {0} {1}, {0} poison, {2}", type, span, WarpValues::numbers(picks)));
    }
  }
  std::vector<std::string> elements;
  for (const std::vector<std::string>& runs : parts) {
    const std::string all = concatenate(runs, run, element);
    elements.push_back(access.element_bytes >= 4 ? all
                                                 : v_.text.value("zext <{} x {}> {} to {}", v_.plan.width, element, all,
                                                                 v_.vector_type(word)));
  }
  return elements;
}

std::vector<std::string> Accesses::load_local(const Op& op, const Group& group) {
  const unsigned bytes = op.access.element_bytes, width = v_.plan.width;
  const auto piece = [&](unsigned byte) {
    if (group.is_placed) return gather(group, op.offset + local_offset(byte, width), std::min(bytes, 4U), 1)[0];
    return v_.text.value("load {}, ptr {}, align 4", v_.vector_type(word),
                         v_.at(group.host, (op.offset + byte) * width));
  };
  std::vector<std::int64_t> pairs;
  for (unsigned i = 0; i < 2 * width; ++i) pairs.push_back(i / 2 + i % 2 * width);
  std::vector<std::string> elements;
  for (unsigned byte = 0; byte < op.access.bytes(); byte += bytes) {
    elements.push_back(piece(byte));
    if (bytes != 8) continue;
    const std::string words = v_.text.value("shufflevector {0} {1}, {0} {2}, {3}", v_.vector_type(word),
                                            elements.back(), piece(byte + 4), WarpValues::numbers(pairs));
    elements.back() = v_.text.value("bitcast <{} x i32> {} to {}", 2 * width, words, v_.vector_type(wide));
  }
  return elements;
}

std::vector<Lanes> Accesses::load(const Op& op, const Lanes& address, const std::string& mask) {
  const Group& group = group_of(op, address, mask);
  const AccessShape& access = op.access;
  const RegisterClass kind = class_of(access.element_bytes);
  std::vector<Lanes> results;
  if (!group.is_placed && !group.is_local && address.shape.is_uniform()) {
    for (unsigned byte = 0; byte < access.bytes(); byte += access.element_bytes) {
      const unsigned bits = 8 * access.element_bytes;
      const std::string value = v_.text.value("load i{}, ptr {}, align 1", bits, v_.at(group.host, op.offset + byte));
      results.push_back(
          {Shape::packed(kUniform), kind, bits >= 32 ? value : v_.text.value("zext i{} {} to i32", bits, value)});
    }
    return results;
  }
  const unsigned run =
      group.is_placed ? 0 : best_run(v_.plan.rules.patterns, address.shape.pattern, access, v_.plan.width);
  for (const std::string& vector : group.is_local ? load_local(op, group)
                                   : run != 0     ? load_runs(op, group, run)
                                                  : gather(group, op.offset, access.element_bytes, access.count))
    results.push_back({.kind = kind, .vector = vector});
  return results;
}

void Accesses::store(const Op& op, const Lanes& address, std::vector<Lanes> data, const std::string& mask) {
  stores_.push_back({&op, group_of(op, address, mask), std::move(data)});
}

std::string Accesses::place_atomic(const Op& op, const Lanes& address, const std::string& mask) {
  const Group& group = group_of(op, address, mask);
  return fmt::format("ptr {}, ptr {}", group.window, group.placement);
}

void Accesses::scatter(const Group& group, std::int64_t offset, unsigned element_bytes, std::span<const Lanes> data) {
  const std::size_t bytes = std::size_t{v_.plan.width} * std::max(element_bytes, 4U);
  for (std::size_t i = 0; i < data.size(); ++i)
    v_.set_frame_field(v_.vector_type(data[i].kind), offsetof(Frame, lanes) + i * bytes, v_.vector(data[i]));
  v_.text.line("call void {}(ptr %frame, ptr {}, {}, i32 {}, i64 {}, ptr {})",
               v_.frame_field("ptr", service_for(offsetof(Services, scatter), element_bytes)),
               v_.at(group.host, offset - group.host_offset), offsets_and_step(group), data.size(),
               v_.resized_mask(group.mask, true), v_.load("ptr", group.window, offsetof(Window, unwritten)));
}

// How many neighbouring lanes write neighbouring bytes, or 0 if too few do.
unsigned Accesses::contiguous_run(const Store& store) const {
  if (store.group.is_placed || store.group.is_local) return 0;
  const PatternId pattern = store.group.address.shape.pattern;
  const auto& offsets = v_.plan.rules.patterns.known(pattern);
  unsigned run = v_.plan.rules.patterns.group(pattern);
  for (unsigned lane = 1; lane < v_.plan.width; ++lane) {
    while (lane % run != 0 && static_cast<std::uint64_t>(offsets[lane]) - offsets[lane - 1] != store.op->access.bytes())
      run /= 2;
  }
  return run >= kShortestRun ? run : 0;
}

void Accesses::store_runs(const Store& store) {
  const AccessShape& access = store.op->access;
  const unsigned run = contiguous_run(store), width = v_.plan.width;
  const std::string element = fmt::format("i{}", 8 * access.element_bytes);
  std::vector<std::string> elements;
  for (const Lanes& lanes : store.data)
    elements.push_back(access.element_bytes >= 4 ? v_.vector(lanes)
                                                 : v_.text.value("trunc {} {} to <{} x {}>", v_.vector_type(word),
                                                                 v_.vector(lanes), width, element));
  const std::string all = concatenate(elements, width, element);
  for (unsigned first = 0; first < width; first += run) {
    std::vector<std::int64_t> picks;
    for (unsigned i = 0; i < run * access.count; ++i)
      picks.push_back(i % access.count * width + first + i / access.count);
    const std::string part = v_.text.value("shufflevector <{0} x {1}> {2}, <{0} x {1}> poison, {3}",
                                           width * access.count, element, all, WarpValues::numbers(picks));
    v_.text.line("store <{} x {}> {}, ptr {}, align 1", picks.size(), element, part,
                 run_address(*store.op, store.group, first, 0));
  }
}

void Accesses::store_local(const Store& store) {
  LlvmText& text = v_.text;
  const unsigned bytes = store.op->access.element_bytes, width = v_.plan.width;
  const std::string words = v_.vector_type(word), wides = v_.vector_type(wide);
  for (unsigned byte = 0; byte < store.op->access.bytes(); byte += std::min(bytes, 4U)) {
    Lanes piece = store.data[byte / bytes];
    if (bytes == 8)
      piece = {.vector =
                   text.value("trunc {} {} to {}", wides,
                              text.value("lshr {} {}, splat (i64 {})", wides, v_.vector(piece), byte % 8 * 8), words)};
    if (store.group.is_placed) {
      scatter(store.group, store.op->offset + local_offset(byte, width), std::min(bytes, 4U), {&piece, 1});
      continue;
    }
    const std::string row = v_.at(store.group.host, (store.op->offset + byte) * width);
    const Lanes old{.vector = text.now("load {}, ptr {}, align 4", words, row)};
    text.line("store {} {}, ptr {}, align 4", words, v_.choose(v_.of_bits(store.group.mask), piece, old).vector, row);
  }
}

// What the checks for deadlock and for skipped barriers need to know.
void Accesses::record_stores() {
  const auto record = [&](std::string_view type, const std::string& place, const Store& store, std::string value) {
    if (v_.plan.has_guard(*store.op)) {
      const std::string any = v_.text.value("icmp ne {} {}, 0", v_.mask_type, store.group.mask);
      value = v_.text.value("select i1 {0}, {1} {2}, {1} {3}", any, type, value,
                            v_.text.now("load {}, ptr {}", type, place));
    }
    v_.text.line("store {} {}, ptr {}", type, value, place);
  };
  // LLVM drops all but the last of each.
  for (const Store& store : stores_) {
    if (!store.op->access.silent) record("i8", v_.at("%frame", offsetof(Frame, stored)), store, "1");
  }
  for (const Store& store : stores_) {
    if (!store.group.is_local)
      record("i32", v_.warp_field(offsetof(WarpProgress, last_store_site)), store, std::to_string(store.op->site));
  }
  for (const Store& store : stores_) {
    if (!store.group.is_local)
      record("i64", v_.warp_field(offsetof(WarpProgress, last_store_lanes)), store,
             v_.resized_mask(store.group.mask, true));
  }
}

void Accesses::write_stores() {
  LlvmText& text = v_.text;
  for (const Store& store : stores_) {
    for (const Lanes& lanes : store.data) text.force(lanes.scalar + lanes.vector);
    text.force(store.group.host + store.group.window + store.group.mask);
  }
  record_stores();
  for (auto next = stores_.begin(); next != stores_.end();) {
    if (contiguous_run(*next) == 0) {
      next->group.is_local ? store_local(*next)
                           : scatter(next->group, next->op->offset, next->op->access.element_bytes, next->data);
      ++next;
      continue;
    }
    // Vector stores will do if all lanes take part, and there is no record of written bytes to keep.
    const std::span run(
        next, std::find_if(next, stores_.end(), [&](const Store& store) { return contiguous_run(store) == 0; }));
    std::string plain = text.value("icmp eq {} {}, -1", v_.mask_type, next->group.mask);
    for (const Store& store : run) {
      if (store.op->access.space != Space::shared)
        plain = text.value(
            "and i1 {}, {}", plain,
            text.value("icmp eq ptr {}, null", v_.load("ptr", store.group.window, offsetof(Window, unwritten))));
    }
    const std::string quick = text.new_label(), general = text.new_label(), done = text.new_label();
    text.line("br i1 {}, label %{}, label %{}", plain, quick, general);
    for (const bool is_quick : {true, false}) {
      text.forget();
      text.start(is_quick ? quick : general);
      for (const Store& store : run)
        is_quick ? store_runs(store)
                 : scatter(store.group, store.op->offset, store.op->access.element_bytes, store.data);
      text.line("br label %{}", done);
    }
    text.forget();
    text.start(done);
    next += std::ssize(run);
  }
}

}  // namespace stridescope::engine::native
