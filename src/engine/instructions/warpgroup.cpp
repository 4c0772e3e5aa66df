// wgmma. Each warp works out its own 16 rows at once, and the four meet where they wait for a group, so that none lets
// a stage be overwritten that another has yet to read.
#include <bitset>
#include <cstdio>
#include <cstring>

#include "engine/instructions/atomic.hpp"
#include "engine/instructions/common.hpp"
#include "engine/instructions/warp.hpp"
#include "engine/interpret/access.hpp"
#include "engine/interpret/barriers.hpp"
#include "engine/interpret/line_product.hpp"
#include "engine/semantics/matrix_descriptor.hpp"
#include "engine/semantics/narrow_float.hpp"
#include "engine/shared_footprint.hpp"

namespace stridescope::engine {
namespace {

using TypeKind = ptx::Type::Kind;

constexpr unsigned kLanes = 32, kRows = 16, kMostColumns = kMostLines, kChunk = 16, kRegistersOfA = 4;

struct Factor {
  ptx::Type type;
  bool is_negated = false, is_transposed = false;
};

// The operands are the sums, this, whether to add to the sums, B's descriptor, and A's descriptor or registers.
struct Product {
  Factor a, b;
  ptx::Type sum;
  std::uint16_t columns = 0;
  bool saturates = false, has_a_in_registers = false;
};

// A factor as bytes, line after line.
template <unsigned kLines>
struct Lines {
  std::array<std::uint8_t, kLines * kLineBytes> bytes;
  std::bitset<kLines> undefined;
};

class WarpProduct {
 public:
  WarpProduct(Executor& x, const Op& op) : x_(x), op_(op), product_(*x.lanes<Product>(op.operand(op.writes))) {}

  void run() {
    const unsigned warp = x_.warp->info.index;
    if (warp / kWarpgroupWarps >= x_.run.launch.block.count() / (kWarpgroupWarps * kLanes))
      return x_.reject(op_, x_.first_lane(), OperandField::warpgroup, static_cast<S64>(x_.run.launch.block.count()));
    if (product_.has_a_in_registers) {
      read_registers();
    } else if (!read_shared(product_.a, kA, warp % kWarpgroupWarps * kRows, kRows, a_)) {
      return;
    }
    if (!read_shared(product_.b, kB, 0, product_.columns, b_)) return;
    const AsyncAccess event{
        .warp = &x_.warp->info,
        .lane = x_.first_lane(),
        .site = op_.site,
        .owner = &x_.block->info,
        .pieces = footprint_.pieces(),
        .bytes = (product_.columns + (product_.has_a_in_registers ? 0 : kWarpgroupWarps * kRows)) * kLineBytes};
    for (Observer* observer : x_.observers) observer->async_access(event);
    read_sums();
    multiply();
    write_sums();
    if (first_undefined_) note_undefined();
  }

 private:
  enum : unsigned { kAdds = 1, kB, kA };

  Ref operand(unsigned which) const { return op_.operand(op_.writes + which); }

  void read_registers() {
    for (unsigned reg = 0; reg < kRegistersOfA; ++reg) {
      for (unsigned lane = 0; lane < kLanes; ++lane)
        std::memcpy(&a_.bytes[(lane / 4 + reg % 2 * 8) * kLineBytes + reg / 2 * kChunk + lane % 4 * 4],
                    x_.lanes<U32>(operand(kA + reg)) + lane, 4);
    }
  }

  template <unsigned kLines>
  bool read_shared(const Factor& factor, unsigned which, unsigned first, unsigned count, Lines<kLines>& lines) {
    const tensor::MatrixDescriptor descriptor(x_.lanes<U64>(operand(which))[x_.first_lane()]);
    const Allocation& shared = x_.block->shared;
    for (unsigned chunk = 0; chunk < 2 * count; ++chunk) {
      const unsigned group = chunk / 16, line = 8 * group + chunk % 8, half = chunk / 8 % 2, depth = chunk % 16;
      const U32 address = factor.is_transposed ? descriptor.across_lines(first / 8 + group, depth)
                                               : descriptor.along_line(first + line, half);
      if (!shared.holds(address, kChunk)) {
        x_.reject(op_, x_.first_lane(), which == kA ? OperandField::descriptor_a : OperandField::descriptor_b, address);
        return false;
      }
      if (!factor.is_transposed)
        std::memcpy(&lines.bytes[line * kLineBytes + half * kChunk], shared.data + address, kChunk);
      for (unsigned i = 0; factor.is_transposed && i < 8; ++i)
        std::memcpy(&lines.bytes[(8 * group + i) * kLineBytes + 2 * depth], shared.data + address + std::size_t{2} * i,
                    2);
      if (!x_.observers.empty()) footprint_.add(address, kChunk);
      if (!x_.run.check_definedness || address + kChunk <= shared.defined.prefix() ||
          shared.defined.any(address, kChunk))
        continue;
      for (unsigned i = 0; i < 8; ++i) lines.undefined[factor.is_transposed ? 8 * group + i : line] = true;
      if (!first_undefined_) first_undefined_ = address;
    }
    return true;
  }

  // A lane holds pairs of neighbouring columns: one in each of two rows, for every eight columns.
  void each_pair(auto visit) const {
    for (unsigned pair = 0; pair < product_.columns / 4U; ++pair) {
      for (unsigned lane = 0; lane < kLanes; ++lane)
        visit(pair, lane, lane / 4 + pair % 2 * 8, pair / 2 * 8 + lane % 4 * 2);
    }
  }

  void read_sums() {
    const unsigned columns = product_.columns;
    if ((x_.predicate(operand(kAdds)) & x_.mask) == 0) return void(std::fill_n(sums_.begin(), kRows * columns, 0));
    if (product_.sum == ptx::kF16) {
      return each_pair([&](unsigned pair, unsigned lane, unsigned row, unsigned column) {
        for (unsigned i = 0; i < 2; ++i)
          sums_[row * columns + column + i] = narrow::from_half(x_.lanes<U32>(op_.operand(pair))[lane] >> 16 * i);
      });
    }
    each_pair([&](unsigned pair, unsigned lane, unsigned row, unsigned column) {
      for (unsigned i = 0; i < 2; ++i)
        sums_[row * columns + column + i] = x_.lanes<float>(op_.operand(2 * pair + i))[lane];
    });
  }

  void write_sums() {
    const unsigned columns = product_.columns;
    if (product_.sum == ptx::kF16) {
      return each_pair([&](unsigned pair, unsigned lane, unsigned row, unsigned column) {
        const float* const two = &sums_[row * columns + column];
        x_.lanes<U32>(op_.result(pair))[lane] = integer::join_halves(narrow::to_half(two[0]), narrow::to_half(two[1]));
      });
    }
    each_pair([&](unsigned pair, unsigned lane, unsigned row, unsigned column) {
      for (unsigned i = 0; i < 2; ++i)
        x_.lanes<float>(op_.result(2 * pair + i))[lane] = sums_[row * columns + column + i];
    });
  }

  void multiply() {
    multiply_lines(product_.columns, {a_.bytes.data(), product_.a.type, product_.a.is_negated},
                   {b_.bytes.data(), product_.b.type, product_.b.is_negated}, sums_.data(), product_.sum,
                   product_.saturates);
  }

  // Rows and columns that only pad a tile may be undefined, so it is their use that counts.
  void note_undefined() {
    const ObjectBounds bounds = locate(x_, Space::shared, {}, 0);
    const auto stored = x_.block->undefined_stores.find(*first_undefined_);
    UndefinedSource source = stored != x_.block->undefined_stores.end()
                                 ? stored->second
                                 : UndefinedSource{fault_at(x_, op_, Fault::Kind::uninitialized_read, x_.first_lane(),
                                                            bounds, *first_undefined_)};
    source.computed = true;
    std::vector<LaneMask> lanes(op_.writes);
    each_pair([&](unsigned pair, unsigned lane, unsigned row, unsigned column) {
      const auto mark = [&](unsigned reg, bool by_column) {
        lanes[reg] |= LaneMask{a_.undefined[row] || by_column} << lane;
      };
      if (product_.sum == ptx::kF16) return mark(pair, b_.undefined[column] && b_.undefined[column + 1]);
      for (unsigned i = 0; i < 2; ++i) mark(2 * pair + i, b_.undefined[column + i]);
    });
    for (unsigned reg = 0; reg < op_.writes; ++reg) {
      if (lanes[reg] != 0) x_.loaded_undefined.push_back({op_.result(reg), lanes[reg], source});
    }
    x_.end = &op_ + 1;
  }

  Executor& x_;
  const Op& op_;
  const Product& product_;
  Lines<kRows> a_;
  Lines<kMostColumns> b_;
  alignas(64) std::array<float, kRows * kMostColumns> sums_;  // Or the bits of integers.
  SharedFootprint footprint_;
  std::optional<U32> first_undefined_;
};

void multiply(Executor& x, const Op& op) { WarpProduct(x, op).run(); }

Product product_of(const Builder& b) {
  Product product{.a = {b.type(1)}, .b = {b.type(2)}, .sum = b.type(0), .saturates = b.has("satfinite")};
  const ptx::Type a = product.a.type;
  unsigned columns = 0, depth = 0;
  for (const std::string_view modifier : b.instruction().modifiers)
    std::sscanf(std::string(modifier).c_str(), "m64n%3uk%3u", &columns, &depth);
  const bool is_factor =
      a.elements == 1 && (a.is_integer() ? a.bits() == 8 || a.bits() == 1 : a.bits() <= 16 || a.kind == TypeKind::tf32);
  const bool types_agree = a.bits() <= 8
                               ? a.bits() == product.b.type.bits() && a.is_integer() == product.b.type.is_integer()
                               : a == product.b.type;
  if (columns == 0 || columns % 8 != 0 || columns > kMostColumns || depth * a.bits() != 8 * kLineBytes || !is_factor ||
      !types_agree ||
      (a.is_integer() ? product.sum != ptx::kS32 : product.sum != ptx::kF32 && product.sum != ptx::kF16))
    throw Error("this shape and type are not supported");
  product.columns = static_cast<std::uint16_t>(columns);
  product.has_a_in_registers = b.operand(1).is(ptx::Operand::Kind::vector);
  if (a.is_integer()) return product;
  product.a.is_negated = b.operand(4).value < 0;
  product.b.is_negated = b.operand(5).value < 0;
  if (a.bits() != 16) return product;
  product.a.is_transposed = !product.has_a_in_registers && b.operand(6).value != 0;
  product.b.is_transposed = b.operand(product.has_a_in_registers ? 6 : 7).value != 0;
  return product;
}

void start_product(Builder& b) {
  const Product product = product_of(b);
  meet_lanes(b, b.constant(~0U));
  Values operands = b.read_vector(b.operand(0), ptx::kB32);
  Values results(operands.size());
  const Values a = b.read_vector(b.operand(1), product.has_a_in_registers ? ptx::kB32 : ptx::kB64);
  if (results.size() * kLanes * 32 != std::size_t{kRows} * product.columns * product.sum.bits() ||
      a.size() != (product.has_a_in_registers ? kRegistersOfA : 1))
    throw Error("it has the wrong number of values");
  operands.insert(operands.end(), {description(b, product), b.read(3, ptx::kPredicate), b.read(2, ptx::kB64)});
  operands.insert(operands.end(), a.begin(), a.end());
  for (Value& result : results) result = b.temporary(RegisterClass::word);
  b.emit(multiply, results, operands, TaintRule::accumulate);
  b.assign_vector(b.operand(0), results);
  b.site().multiply_adds = kWarpgroupWarps * kRows * product.columns * (8 * kLineBytes / product.a.type.bits());
}

void expand(Builder& b) {
  if (b.has("mma_async")) return start_product(b);
  if (b.has("wait_group")) b.site().pending_groups = static_cast<U32>(b.operand(0).value);
  if (!b.has("fence")) emit_fence(b);
  if (b.has("commit_group")) return;
  // The four warps share the reading of B, so none starts or ends its products without the others.
  b.scope.kernel.has_partial_barriers = true;
  b.emit(enter_warpgroup_barrier, {}, {});
  b.end_block(Exit::barrier);
}

// Moving registers between warps changes no value.
void set_register_limit(Builder&) {}

constexpr InstructionKind kInstructions[] = {
    {"wgmma", expand, "mma_async fence commit_group wait_group sync aligned m64* satfinite and popc", true},
    {"setmaxnreg", set_register_limit, "inc dec sync aligned"},
};

}  // namespace

Family warpgroup_instructions() { return kInstructions; }

}  // namespace stridescope::engine
