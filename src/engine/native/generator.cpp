// Makes one function of a kernel. Registers stay in the warp's bank from block to block, so the engine can enter and
// leave it at any block, and LLVM's time grows with the kernel's length and no faster.
#include "engine/native/generator.hpp"

#include <algorithm>
#include <cstddef>

#include "engine/native/segment.hpp"

namespace stridescope::engine::native {
namespace {

using enum RegisterClass;
using Kind = Stop::Kind;

bool ends_in_plain_barrier(const Plan& plan, const CodeBlock& block) {
  return block.begin != block.end && block.end[-1].opcode == Opcode::barrier && !plan.of(block.end[-1]).is_interpreted;
}

bool has_only_plain_barriers(const Plan& plan) {
  const Kernel& kernel = plan.run.kernel;
  const auto is_plain = [&](const CodeBlock& block) {
    return block.exit != Exit::barrier ||
           (ends_in_plain_barrier(plan, block) && constant_at(plan.run.constants, block.end[-1].operand(0), word) == 0);
  };
  return !kernel.has_partial_barriers && !kernel.has_cluster_barrier &&
         std::ranges::all_of(plan.code.blocks, is_plain) &&
         std::ranges::none_of(kernel.sites, [](const Site& site) { return site.is(SiteKind::mbarrier); });
}

bool keeps_warps_plain(const Plan& plan) {
  const auto is_plain = [&](const Op& op) {
    return !plan.of(op).is_interpreted || is_lane_operation(op.opcode) || op.opcode == Opcode::shuffle ||
           op.opcode == Opcode::set_rounding;
  };
  return std::ranges::all_of(plan.code.ops, is_plain);
}

class BlockWriter {
 public:
  BlockWriter(WarpValues& values, std::uint32_t index)
      : v_(values),
        text_(values.text),
        plan_(values.plan),
        index_(index),
        block_(plan_.code.blocks[index]),
        own_(plan_.blocks[index]),
        shapes_(own_.shapes) {
    shapes_.resize(plan_.slots.size());
    SlotSet live = plan_.liveness.at_end(index), payloads = plan_.nan_liveness.at_end(index);
    for (const Op* op = block_.end;; --op) {
      live_.push_back(live);
      live_.back().add(own_.kept);
      if (op == block_.begin) break;
      any_nan_.push_back((ignores_nan_payloads(op[-1].opcode) || op[-1].opcode == Opcode::cvt_f32_f16) &&
                         !payloads.has(plan_.slots.index(op[-1].result())));
      plan_.liveness.step_back(op[-1], live);
      plan_.nan_liveness.step_back(op[-1], payloads);
    }
    live_.back().add(plan_.liveness.at_start(index));
  }

  void write() {
    CompiledBlock& compiled = v_.program.blocks[index_];
    compiled = {true, entry_packing(index_), own_.waiting, plan_.liveness.at_start(index_)};
    write_landing();
    text_.forget();
    text_.start(fmt::format("b{}", index_));
    mask_ = text_.now("load {}, ptr %mask", v_.mask_type);
    budget_ = text_.now("load i64, ptr %budget");
    stop_unless(text_.value("icmp sgt i64 {}, {}", budget_, v_.frame_field("i64", offsetof(Frame, stop_at))),
                {Kind::paused, index_, 0, compiled.packing, index_});
    if (block_.gate == Gate::ordered || block_.gate == Gate::ordered_if_global) write_ordered_gate();
    for (const Op* op = block_.begin; op != nullptr;) op = write_segment(op);
    text_.forget();
    write_counts();
    write_exit();
  }

 private:
  const SlotSet& live_before(const Op* op) const { return live_[block_.end - op]; }
  std::uint32_t index_of(const Op* op) const { return static_cast<std::uint32_t>(op - plan_.code.ops.data()); }
  Stop interpret_from(const Op* op) {
    return {Kind::interpret, index_, index_of(op), v_.packing(shapes_, live_before(op))};
  }

  SlotSet live_at(std::uint32_t block) const {
    SlotSet live = plan_.liveness.at_start(block);
    live.add(plan_.blocks[block].kept);
    return live;
  }
  std::uint32_t entry_packing(std::uint32_t block) { return v_.packing(plan_.blocks[block].shapes, live_at(block)); }

  void stop_unless(const std::string& condition, const Stop& stop) { text_.require(condition, v_.add_stop(stop)); }

  std::string waiting_at(std::uint32_t block) { return v_.at("%waiting", std::int64_t{block} * 8); }

  void leave_lanes(std::uint32_t block, const std::string& lanes) {
    const std::string others = text_.now("load i64, ptr {}", waiting_at(block));
    text_.line("store i64 {}, ptr {}", text_.value("or i64 {}, {}", others, v_.resized_mask(lanes, true)),
               waiting_at(block));
  }

  // Makes whole the registers that are packed here and not there.
  void unpack_for(std::uint32_t target) {
    live_at(target).each([&](std::uint32_t index) {
      const Ref slot = plan_.slots.slot(index);
      if (shapes_[index].is_packed() && !plan_.blocks[target].shapes[index].is_packed())
        v_.write_slot(slot, v_.read_slot(slot, plan_.slots.kind(slot), shapes_[index]), true);
    });
  }

  void go_to_waiting(std::uint32_t block) {
    unpack_for(block);
    text_.line("br label %w{}", block);
  }

  void jump(std::uint32_t target, const std::string& lanes, std::uint32_t first_waiting) {
    if (target >= first_waiting) {
      leave_lanes(target, lanes);
      return go_to_waiting(first_waiting);
    }
    unpack_for(target);
    text_.line("store {} {}, ptr %mask", v_.mask_type, lanes);
    text_.line("br label %b{}", target);
  }

  template <class Yes, class No>
  void write_if(const std::string& condition, Yes yes, No no) {
    const std::string first = text_.new_label(), second = text_.new_label();
    text_.line("br i1 {}, label %{}, label %{}", condition, first, second);
    text_.forget();
    text_.start(first);
    yes();
    text_.forget();
    text_.start(second);
    no();
  }

  // Takes up the lanes that wait at the block, or goes on to the next place if there are none.
  void write_landing() {
    text_.forget();
    text_.start(fmt::format("w{}", index_));
    const std::string lanes = text_.now("load i64, ptr {}", waiting_at(index_));
    const auto take = [&] {
      text_.line("store i64 0, ptr {}", waiting_at(index_));
      text_.line("store {} {}, ptr %mask", v_.mask_type, v_.resized_mask(lanes, false));
      text_.line("br label %b{}", index_);
    };
    if (own_.waiting.empty()) return take();
    write_if(text_.value("icmp ne i64 {}, 0", lanes), take, [&] { go_to_waiting(own_.first_waiting()); });
  }

  void write_ordered_gate() {
    std::string passes = text_.value("icmp ne i8 {}, 0", v_.frame_field("i8", offsetof(Frame, passes_ordered_gates)));
    const std::string stretch = v_.frame_field("i64", offsetof(Frame, ordered_stretch));
    if (block_.gate == Gate::ordered) {
      stop_unless(passes, {Kind::at_gate, index_, 0, entry_packing(index_)});
    } else {
      // The interpreter looks at the addresses, unless the gate has no effect either way.
      stop_unless(text_.value("and i1 {}, {}", passes, text_.value("icmp sge i64 {}, {}", stretch, budget_)),
                  interpret_from(block_.begin));
    }
    v_.set_frame_field(
        "i64", offsetof(Frame, stop_at),
        text_.value("call i64 @llvm.smax.i64(i64 {}, i64 0)", text_.value("sub i64 {}, {}", budget_, stretch)));
  }

  void require_members(Segment& segment) {
    const Lanes members = segment.read(block_.gate_operand, word);
    std::string absent =
        text_.value("xor i32 {}, {}", v_.load("i32", v_.warp_field(offsetof(WarpProgress, info.live))), mask_);
    if (members.shape.is_uniform()) absent = text_.value("and i32 {}, {}", absent, members.scalar);
    segment.require(text_.value("icmp eq i32 {}, 0", absent));
  }

  // Writes a segment and the operations after it that the engine runs. Returns the next operation, or null at the end.
  const Op* write_segment(const Op* op) {
    const Stop failure = interpret_from(op);
    Segment segment(v_, index_, shapes_, mask_);
    if (op == block_.begin && block_.gate == Gate::collective) require_members(segment);
    const auto is_inline = [&](const Op& some) {
      return !plan_.of(some).is_interpreted && some.opcode != Opcode::atomic;
    };
    for (; op != block_.end && is_inline(*op) && segment.accepts(*op); ++op)
      segment.add(*op, any_nan_[block_.end - op - 1]);

    const Op* end = op;
    std::string call;
    if (op != block_.end && plan_.of(*op).is_interpreted) {
      end = std::find_if(op, block_.end, [&](const Op& some) { return !plan_.of(some).is_interpreted; });
      call = fmt::format("i32 {}, i32 {}, i64 {}", index_of(op), index_of(end), v_.resized_mask(mask_, true));
    } else if (op != block_.end && op->opcode == Opcode::atomic && segment.accepts(*op)) {
      call = fmt::format("i32 {}, {}", index_of(op), segment.place_atomic(*op));
      ++end;
    }
    for (const Op& other : std::span(op, end)) segment.prepare_for_engine(other);
    const bool is_last = op == block_.end;
    if (is_last && (block_.exit == Exit::branch || block_.exit == Exit::indirect))
      condition_ = segment.read(block_.condition, block_.exit == Exit::branch ? predicate : word);
    const std::string needed = is_last ? condition_.scalar + condition_.bits : call;
    segment.finish(live_before(op), segment.has_checks() ? v_.add_stop(failure) : "", needed);
    if (end == op) return is_last ? nullptr : op;

    for (const Op& other : std::span(op, end)) {
      for (unsigned i = 0; i < other.writes; ++i) shapes_[plan_.slots.index(other.result(i))] = Shape::varying();
    }
    const std::size_t service =
        plan_.of(*op).is_interpreted ? offsetof(Services, interpret) : offsetof(Services, update);
    stop_unless(text_.now("call zeroext i1 {}(ptr %frame, {})",
                          v_.frame_field("ptr", offsetof(Frame, services) + service), call),
                interpret_from(end));
    return end;
  }

  void add_to(const std::string& address, const std::string& amount) {
    text_.line("store i64 {}, ptr {}", text_.value("add i64 {}, {}", text_.now("load i64, ptr {}", address), amount),
               address);
  }
  std::string count(std::size_t field) {
    return v_.at("%counts", static_cast<std::int64_t>(index_ * sizeof(BasicBlockCount) + field));
  }

  void write_counts() {
    add_to(count(offsetof(BasicBlockCount, executions)), "1");
    add_to(count(offsetof(BasicBlockCount, lanes)),
           text_.value("call i64 @llvm.ctpop.i64(i64 {})", v_.resized_mask(mask_, true)));
    if (block_.instructions != 0)
      add_to(v_.warp_field(offsetof(WarpProgress, instructions)), std::to_string(block_.instructions));
    if (!plan_.run.block_delays.empty())
      add_to(v_.warp_field(offsetof(WarpProgress, clock_offset)), std::to_string(plan_.run.block_delays[index_]));
    text_.line("store i64 {}, ptr %budget", text_.value("sub i64 {}, {}", budget_, std::max(block_.instructions, 1U)));
  }

  void write_parting() {
    const auto lanes_where = [&](bool holds) {
      return text_.value("and {} {}, {}", v_.mask_type, mask_,
                         text_.value("xor {} {}, {}", v_.mask_type, v_.bits(condition_), holds ? 0 : -1));
    };
    const std::string parting = lanes_where((block_.parts_from_barriers == Parting::if_taken) != block_.negated),
                      done = text_.new_label();
    write_if(
        text_.value("icmp ne {} {}, 0", v_.mask_type, parting),
        [&] {
          text_.line("call void {}(ptr %frame, i32 {}, i64 {}, i64 {})",
                     v_.frame_field("ptr", offsetof(Frame, services) + offsetof(Services, part)), index_,
                     v_.resized_mask(mask_, true), v_.resized_mask(lanes_where(!block_.negated), true));
          text_.line("br label %{}", done);
        },
        [&] { text_.line("br label %{}", done); });
    text_.start(done);
  }

  void write_branch() {
    if (block_.parts_from_barriers != Parting::neither) write_parting();
    const std::uint32_t if_set = block_.negated ? block_.next : block_.taken,
                        if_clear = block_.negated ? block_.taken : block_.next;
    const std::uint32_t waiting = own_.first_waiting();
    if (!own_.diverges)
      return write_if(
          condition_.scalar, [&] { jump(if_set, mask_, waiting); }, [&] { jump(if_clear, mask_, waiting); });
    const std::string set = text_.now("and {} {}, {}", v_.mask_type, v_.bits(condition_), mask_),
                      clear = text_.now("xor {} {}, {}", v_.mask_type, set, mask_);
    const auto any = [&](const std::string& lanes) { return text_.value("icmp ne {} {}, 0", v_.mask_type, lanes); };
    add_to(count(offsetof(BasicBlockCount, divergent)),
           text_.value("zext i1 {} to i64", text_.value("and i1 {}, {}", any(set), any(clear))));
    const auto [earlier, later] = std::minmax(if_set, if_clear);
    const std::string &ahead = if_set < if_clear ? set : clear, &behind = if_set < if_clear ? clear : set;
    leave_lanes(later, behind);
    const std::uint32_t first = std::min(later, waiting);
    if (earlier >= first) return jump(earlier, ahead, first);
    write_if(any(ahead), [&, target = earlier] { jump(target, ahead, first); }, [&] { go_to_waiting(first); });
  }

  void write_switch() {
    std::string cases;
    std::vector<std::string> labels;
    for (const auto& [key, target] : block_.targets)
      cases += fmt::format(" i32 {}, label %{}", WarpValues::number(key, word), labels.emplace_back(text_.new_label()));
    const std::string other = text_.new_label();
    text_.line("switch i32 {}, label %{} [{} ]", condition_.scalar, other, cases);
    for (std::size_t i = 0; i < labels.size(); ++i) {
      text_.start(labels[i]);
      jump(block_.targets[i].second, mask_, own_.first_waiting());
      text_.forget();
    }
    text_.start(other);
  }

  void write_exit() {
    if (block_.exit == Exit::jump) return jump(block_.next, mask_, own_.first_waiting());
    if (block_.exit == Exit::branch) return write_branch();
    SlotSet live = live_before(block_.end);
    if (block_.exit == Exit::indirect) {
      if (!own_.diverges) write_switch();
      if (!is_constant(block_.condition) && condition_.shape.is_packed())
        v_.write_slot(block_.condition, condition_, true);
    } else if (block_.exit == Exit::barrier) {
      unpack_for(block_.next);
      live_at(block_.next).each([&](std::uint32_t index) { shapes_[index] = plan_.blocks[block_.next].shapes[index]; });
      live.add(live_at(block_.next));
    }
    Stop stop{Kind::left, index_, 0, v_.packing(shapes_, live)};
    if (block_.exit == Exit::finish) stop = {Kind::finished, index_, 0, stop.packing, index_};
    if (ends_in_plain_barrier(plan_, block_)) {
      const Op& barrier = block_.end[-1];
      stop = {Kind::at_barrier,
              index_,
              0,
              stop.packing,
              stop.packing == entry_packing(block_.next) ? block_.next : kNoBlock,
              barrier.site,
              barrier.mode != 0};
    }
    text_.line("br label %{}", v_.add_stop(stop));
  }

  WarpValues& v_;
  LlvmText& text_;
  Plan& plan_;
  std::uint32_t index_;
  const CodeBlock& block_;
  const BlockPlan& own_;
  std::vector<Shape> shapes_;
  std::vector<SlotSet> live_;  // These two run from the block's end backwards.
  std::vector<bool> any_nan_;
  std::string mask_, budget_;
  Lanes condition_;
};

void write_entry(WarpValues& v) {
  LlvmText& text = v.text;
  text.start("entry");
  text.line("%mask = alloca {}", v.mask_type);
  text.line("%budget = alloca i64");
  text.line("%reach = alloca %Reach");
  text.line("store {} {}, ptr %mask", v.mask_type, v.frame_field(v.mask_type, offsetof(Frame, mask)));
  text.line("store i64 {}, ptr %budget", v.load("i64", v.warp_field(offsetof(WarpProgress, budget))));
  text.line("%registers = load ptr, ptr {}", v.warp_field(offsetof(WarpProgress, registers)));
  for (const auto& [name, field] : {std::pair{"scratch", offsetof(Frame, scratch)},
                                    {"counts", offsetof(Frame, counts)},
                                    {"waiting", offsetof(Frame, waiting)}})
    text.line("%{} = load ptr, ptr {}", name, v.at("%frame", static_cast<std::int64_t>(field)));
  std::string cases;
  for (std::uint32_t index = 0; index < v.plan.blocks.size(); ++index) {
    if (v.plan.blocks[index].is_reached) cases += fmt::format(" i32 {0}, label %b{0}", index);
  }
  text.line("switch i32 %block, label %nowhere [{} ]", cases);
  text.start("nowhere");
  text.line("unreachable");
}

void write_stops(WarpValues& v) {
  LlvmText& text = v.text;
  std::vector<std::string> sources;
  for (std::size_t stop = 0; stop < v.program.stops.size(); ++stop) {
    text.start(fmt::format("stop{}", stop));
    text.line("br label %out");
    sources.push_back(fmt::format("[{0}, %stop{0}]", stop));
  }
  text.forget();
  text.start("out");
  text.line("%stop = phi i32 {}", fmt::to_string(fmt::join(sources, ", ")));
  v.set_frame_field("i64", offsetof(Frame, mask), v.resized_mask(text.now("load {}, ptr %mask", v.mask_type), true));
  text.line("store i64 {}, ptr {}", text.now("load i64, ptr %budget"), v.warp_field(offsetof(WarpProgress, budget)));
  text.line("ret i32 %stop");
}

}  // namespace

Generated generate(const LaunchState& run) {
  Plan plan(run);
  WarpValues v(plan);
  v.program.blocks.resize(plan.blocks.size());
  write_entry(v);
  for (std::uint32_t index = 0; index < plan.blocks.size(); ++index) {
    if (plan.blocks[index].is_reached) BlockWriter(v, index).write();
  }
  write_stops(v);
  v.program.has_only_plain_barriers = has_only_plain_barriers(plan);
  v.program.keeps_warps_plain = keeps_warps_plain(plan);
  v.program.patterns = plan.rules.patterns;
  v.program.reads_fresh_registers = plan.liveness.at_start(run.kernel.entry_block) != SlotSet(plan.slots.size());
  std::string text = fmt::format(R"(%Reach = type {{i64, i32, i32, i32, i8}}
{}
define protected i32 @{}(ptr %frame, ptr %warp, i32 %block) nounwind "min-legal-vector-width"="512" "prefer-vector-width"="512" {{
{}}}
!0 = !{{!"branch_weights", i32 1000, i32 1}}
)",
                                 fmt::join(v.text.declarations(), "\n"), kEntryPlaceholder, v.text.body());
  return {std::move(v.program), std::move(text)};
}

}  // namespace stridescope::engine::native
