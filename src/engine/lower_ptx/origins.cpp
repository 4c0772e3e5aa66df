#include "engine/lower_ptx/origins.hpp"

#include <deque>
#include <numeric>

namespace stridescope::engine {
namespace {

using Kind = ptx::Operand::Kind;

// What a register may hold. PTX has no pointer type, so a 64-bit argument or loaded value is only `possible` until
// cvta shows it to be a pointer. An unknown origin stands for several.
struct Provenance {
  enum Level : std::uint8_t { unset, number, possible, certain } level = unset;
  Origin origin;

  bool operator==(const Provenance&) const = default;
};

constexpr Provenance kNumber{Provenance::number}, kAnything{Provenance::possible};

Provenance either(const Provenance& a, const Provenance& b) {
  if (a.level == Provenance::unset || a == b) return b;
  if (b.level == Provenance::unset) return a;
  return {std::max(a.level, b.level), a.origin == b.origin ? a.origin : Origin{}};
}

Provenance sum(const Provenance& a, const Provenance& b) {
  if (a.level == Provenance::unset || b.level == Provenance::unset) return {};
  if (a.level != b.level) return a.level > b.level ? a : b;
  return {a.level};
}

// The distance between two objects may be added to a pointer into a third, so it spoils any sum.
Provenance difference(const Provenance& a, const Provenance& b) {
  if (a.level == Provenance::unset || b.level == Provenance::unset) return {};
  if (b.level == Provenance::certain) return a == b && a.origin != Origin{} ? kNumber : Provenance{Provenance::certain};
  return b.level == Provenance::possible && a.level != Provenance::certain ? kAnything : a;
}

class Analysis {
 public:
  Analysis(const ptx::Body& body, const OriginRoots& roots)
      : body_(body), roots_(roots), registers_(body.registers.size()) {}

  std::vector<Origin> run(const Dataflow& flow) {
    for (std::size_t reg = 0; reg < registers_.size(); ++reg) {
      if (flow.writers[reg].empty()) registers_[reg] = kAnything;
    }
    std::deque<std::uint32_t> pending(body_.instructions.size());
    std::iota(pending.begin(), pending.end(), 0);
    for (; !pending.empty(); pending.pop_front()) {
      const ptx::Instruction& instruction = body_.instructions[pending.front()];
      if (!has_result(instruction)) continue;
      const Provenance result = evaluate(pending.front());
      each_register(instruction.operands[0], [&](std::uint32_t reg) {
        const Provenance merged = either(registers_[reg], result);
        if (merged == registers_[reg]) return;
        registers_[reg] = merged;
        pending.insert(pending.end(), flow.readers[reg].begin(), flow.readers[reg].end());
      });
    }
    std::vector<Origin> origins;
    origins.reserve(registers_.size());
    for (const Provenance& provenance : registers_) origins.push_back(provenance.origin);
    return origins;
  }

 private:
  Provenance input(const ptx::Instruction& instruction, std::size_t index) const {
    if (index >= instruction.operands.size()) return kAnything;
    const ptx::Operand& operand = instruction.operands[index];
    if (operand.is(Kind::reg)) return registers_[operand.index];
    if (operand.is(Kind::vector)) return kAnything;
    const Origin origin = roots_.of_name(operand);
    return origin == Origin{} ? kNumber : Provenance{Provenance::certain, origin};
  }

  // A choice between a pointer and null keeps the pointer's origin.
  Provenance choice(const ptx::Instruction& instruction) const {
    const auto is_null = [&](std::size_t i) {
      return instruction.operands[i].is(Kind::integer) && instruction.operands[i].value == 0;
    };
    if (instruction.operands.size() < 3) return kAnything;
    if (is_null(1) || is_null(2)) return input(instruction, is_null(1) ? 2 : 1);
    return either(input(instruction, 1), input(instruction, 2));
  }

  Provenance evaluate(std::uint32_t index) const {
    const ptx::Instruction& in = body_.instructions[index];
    if (const auto root = roots_.of_instruction.find(index); root != roots_.of_instruction.end()) {
      return {root->second.kind == Origin::Kind::variable ? Provenance::certain : Provenance::possible, root->second};
    }
    const std::string_view name = in.name;
    if (in.types.empty() || !in.types.back().is_integer())
      return in.types.empty() || in.types[0].bits() == 64 ? kAnything : kNumber;
    const bool wide = in.types[0].bits() == 64;
    if (name == "mov" && !in.operands[0].is(Kind::reg)) return kNumber;
    if (name == "mov")
      return in.operands.size() == 2 && in.operands[1].is(Kind::vector) && !wide ? kNumber : input(in, 1);
    if (name == "add") return sum(input(in, 1), input(in, 2));
    if (name == "sub") return difference(input(in, 1), input(in, 2));
    if (name == "mad") return input(in, 3);
    if (name == "selp") return choice(in);
    if (name == "cvta") {
      const Provenance pointer = input(in, 1);
      return pointer.level == Provenance::unset ? pointer : Provenance{Provenance::certain, pointer.origin};
    }
    // A shared address passes between 32 and 64 bits; an argument that does is no pointer.
    const bool keeps_bits = name == "cvt" || ((name == "and" || name == "or") && in.operands.back().is(Kind::integer));
    if (keeps_bits) {
      const Provenance source = input(in, 1);
      const bool low_mask = name == "and" && in.operands.back().value >= 0;
      return source.level != Provenance::unset &&
                     (low_mask || (name == "cvt" && source.origin.kind != Origin::Kind::variable))
                 ? kNumber
                 : source;
    }
    const bool scales = name == "mul" || name == "shl" || name == "shr" || name == "div" || name == "rem";
    if (name == "neg" || name == "not") return difference(kNumber, input(in, 1));
    return wide && !scales ? kAnything : kNumber;
  }

  const ptx::Body& body_;
  const OriginRoots& roots_;
  std::vector<Provenance> registers_;
};

}  // namespace

std::vector<Origin> find_origins(const ptx::Body& body, const Dataflow& flow, const OriginRoots& roots) {
  return Analysis(body, roots).run(flow);
}

}  // namespace stridescope::engine
