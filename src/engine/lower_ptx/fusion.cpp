#include "engine/lower_ptx/fusion.hpp"

#include <algorithm>
#include <optional>

namespace stridescope::engine {
namespace {

using ptx::Instruction;
using Kind = ptx::Operand::Kind;
using Uses = std::vector<std::pair<std::uint32_t, Fusion::Sum>>;

bool is_unrounded(const Instruction& instruction) {
  return instruction.types.size() == 1 && !instruction.types[0].is_integer() && !instruction.guard &&
         instruction.operands.size() == 3 && instruction.operands[0].is(Kind::reg) && !instruction.has("rn") &&
         !instruction.has("rz") && !instruction.has("rm") && !instruction.has("rp");
}

bool is_product(const Instruction& instruction) {
  return (instruction.name == "mul" || instruction.name == "div") && is_unrounded(instruction) &&
         !instruction.has("sat");
}

bool is_sum(const Instruction& instruction) {
  return (instruction.name == "add" || instruction.name == "sub") && is_unrounded(instruction);
}

bool can_fuse(const Instruction& product, const Instruction& sum) {
  return is_product(product) && is_sum(sum) && sum.types == product.types && sum.has("ftz") == product.has("ftz");
}

// A copy or a negation of a value that `arithmetic` makes or takes.
bool passes_on(const Instruction& instruction, const Instruction& arithmetic) {
  return (instruction.name == "mov" || (instruction.name == "neg" && instruction.types == arithmetic.types)) &&
         !instruction.guard && instruction.operands.size() == 2 && instruction.operands[0].is(Kind::reg) &&
         instruction.operands[1].is(Kind::reg);
}

class Finder {
 public:
  Finder(const ptx::Body& body, const Dataflow& flow) : body_(body), flow_(flow) {}

  // The sums that use a product, or nothing if anything else does.
  Uses sums_using(std::uint32_t product) const {
    if (!is_product(body_.instructions[product])) return {};
    Uses uses;
    if (!collect(product, product, false, uses, 0)) return {};
    std::ranges::sort(uses, {}, &Uses::value_type::first);
    return std::ranges::adjacent_find(uses, {}, &Uses::value_type::first) == uses.end() ? uses : Uses();
  }

  // The products that a sum's operands hold, wherever they were made and whatever else uses them.
  std::vector<Fusion::Sum> products_in(std::uint32_t sum) const {
    const Instruction& use = body_.instructions[sum];
    std::vector<Fusion::Sum> products;
    for (const unsigned operand : {1U, 2U}) {
      bool negated = false;
      std::optional<std::uint32_t> source = writer_of(use.operands[operand], sum);
      for (; source && passes_on(body_.instructions[*source], use);
           source = writer_of(body_.instructions[*source].operands[1], *source)) {
        negated ^= body_.instructions[*source].name == "neg";
      }
      if (source && can_fuse(body_.instructions[*source], use)) products.push_back({*source, operand, negated});
    }
    return products;
  }

 private:
  // The earlier instruction whose result `reader` finds in an operand, if there is just one.
  std::optional<std::uint32_t> writer_of(const ptx::Operand& operand, std::uint32_t reader) const {
    if (!operand.is(Kind::reg)) return std::nullopt;
    const std::vector<std::uint32_t>& writers = flow_.writers[operand.index];
    const auto next = std::ranges::lower_bound(writers, reader);
    if (next == writers.begin()) return std::nullopt;
    const std::uint32_t writer = *std::prev(next);
    return writers.size() == 1 || flow_.stretch[writer] == flow_.stretch[reader] ? std::optional(writer) : std::nullopt;
  }

  // The readers of what `writer` wrote. False if they cannot be told.
  bool readers_of(std::uint32_t writer, std::vector<std::uint32_t>& readers) const {
    const std::uint32_t reg = body_.instructions[writer].operands[0].index;
    const std::vector<std::uint32_t>&writers = flow_.writers[reg], &all = flow_.readers[reg];
    const auto next = std::ranges::upper_bound(writers, writer);
    const bool overwritten =
        next != writers.end() && flow_.stretch[*next] == flow_.stretch[writer] && !body_.instructions[*next].guard;
    if (overwritten) {
      readers.assign(std::ranges::upper_bound(all, writer), std::ranges::upper_bound(all, *next));
    } else if (writers.size() == 1) {
      readers = all;
    }
    return !readers.empty() && readers.front() > writer && flow_.stretch[readers.back()] == flow_.stretch[writer];
  }

  bool collect(std::uint32_t product, std::uint32_t writer, bool negated, Uses& uses, unsigned depth) const {
    std::vector<std::uint32_t> readers;
    if (depth > 8 || !readers_of(writer, readers)) return false;
    const Instruction& origin = body_.instructions[product];
    const std::uint32_t reg = body_.instructions[writer].operands[0].index;
    return std::ranges::all_of(readers, [&](std::uint32_t index) {
      const Instruction& use = body_.instructions[index];
      if (passes_on(use, origin)) return collect(product, index, negated != (use.name == "neg"), uses, depth + 1);
      if (!can_fuse(origin, use)) return false;
      const bool first = use.operands[1].is(Kind::reg) && use.operands[1].index == reg;
      uses.push_back({index, {product, first ? 1U : 2U, negated}});
      return true;
    });
  }

  const ptx::Body& body_;
  const Dataflow& flow_;
};

using Sums = std::map<std::uint32_t, Fusion::Sum>;

Sums usual_fusions(const ptx::Body& body, const Finder& finder) {
  std::vector<Uses> candidates;
  for (std::uint32_t index = 0; index < body.instructions.size(); ++index) {
    if (Uses uses = finder.sums_using(index); !uses.empty()) candidates.push_back(std::move(uses));
  }
  std::ranges::stable_sort(candidates, {}, [](const Uses& uses) {
    return std::tuple(uses.size() > 1, uses[0].first, uses[0].second.operand);
  });
  Sums sums;
  for (const Uses& uses : candidates) {
    if (std::ranges::none_of(uses, [&](const auto& use) { return sums.contains(use.first); }))
      sums.insert(uses.begin(), uses.end());
  }
  return sums;
}

// Inline PTX may put several instructions on a line, and 16-bit sums are made with the fused instruction anyway.
bool shows_in_machine_code(const ptx::Body& body, std::uint32_t sum) {
  const std::vector<Instruction>& code = body.instructions;
  return is_sum(code[sum]) && code[sum].types[0].element_bits >= 32 &&
         (sum == 0 || code[sum - 1].line != code[sum].line) &&
         (sum + 1 == code.size() || code[sum + 1].line != code[sum].line);
}

void follow_machine_code(const ptx::Body& body, std::uint32_t sum, const std::vector<Fusion::Sum>& products,
                         const CompiledArithmetic& compiled, Sums& sums) {
  const std::uint32_t line = body.instructions[sum].line;
  const bool fused = compiled.fused.contains(line);
  if (fused == compiled.sums.contains(line)) return;
  const auto vanished = [&](const Fusion::Sum& product) {
    return !compiled.products.contains(body.instructions[product.product].line);
  };
  if (!fused) {
    sums.erase(sum);
  } else if (std::ranges::count_if(products, vanished) == 1) {
    sums[sum] = *std::ranges::find_if(products, vanished);
  } else {
    sums.try_emplace(sum, products.front());
  }
}

}  // namespace

Fusion find_fusions(const ptx::Body& body, const Dataflow& flow,
                    const std::function<const CompiledArithmetic&()>& compiled) {
  const Finder finder(body, flow);
  Fusion fusion{.sums = usual_fusions(body, finder)};
  for (std::uint32_t index = 0; index < body.instructions.size(); ++index) {
    if (!shows_in_machine_code(body, index)) continue;
    if (const auto products = finder.products_in(index); !products.empty())
      follow_machine_code(body, index, products, compiled(), fusion.sums);
  }
  for (const auto& [index, sum] : fusion.sums) fusion.products.insert(sum.product);
  return fusion;
}

}  // namespace stridescope::engine
