#include "engine/native/compiler/widen.hpp"

#include <algorithm>
#include <array>
#include <string>
#include <string_view>
#include <unordered_map>
#include <utility>
#include <vector>

namespace stridescope::engine::native {
namespace {

using Value = LLVMValueRef;
using Edge = std::pair<LLVMBasicBlockRef, LLVMBasicBlockRef>;

std::string_view name_of(Value value) {
  std::size_t length = 0;
  const char* const name = LLVMGetValueName2(value, &length);
  return {name, length};
}

bool is_vector(Value value) { return LLVMGetTypeKind(LLVMTypeOf(value)) == LLVMVectorTypeKind; }
bool is_cast(LLVMOpcode opcode) { return (opcode >= LLVMTrunc && opcode <= LLVMFPExt) || opcode == LLVMBitCast; }
bool is_binary(LLVMOpcode opcode) { return opcode >= LLVMAdd && opcode <= LLVMXor; }

// Those that work on each element of a vector, and are named after their one type.
bool is_elementwise(std::string_view intrinsic) {
  constexpr std::string_view kNames[] = {"fma",   "sqrt", "fabs", "copysign", "rint", "trunc", "floor", "ceil",
                                         "smin",  "smax", "umin", "umax",     "abs",  "ctpop", "ctlz",  "bitreverse",
                                         "bswap", "fshl", "fshr", "usub",     "uadd", "is"};
  if (!intrinsic.starts_with("llvm.") || intrinsic.find("overflow") != std::string_view::npos) return false;
  intrinsic.remove_prefix(5);
  return std::ranges::find(kNames, intrinsic.substr(0, intrinsic.find('.'))) != std::end(kNames);
}

// Such as the flag of llvm.abs, which stays a scalar.
bool is_immediate(Value intrinsic, unsigned operand) {
  constexpr std::string_view kName = "immarg";
  return LLVMGetEnumAttributeAtIndex(intrinsic, operand + 1,
                                     LLVMGetEnumAttributeKindForName(kName.data(), kName.size())) != nullptr;
}

std::vector<LLVMBasicBlockRef> blocks_of(Value function) {
  std::vector<LLVMBasicBlockRef> blocks(LLVMCountBasicBlocks(function));
  LLVMGetBasicBlocks(function, blocks.data());
  return blocks;
}

// Whether every lane can run all of a function's instructions, in the order in which they stand.
bool can_widen(Value function) {
  const std::vector<LLVMBasicBlockRef> blocks = blocks_of(function);
  for (auto block = blocks.begin(); block != blocks.end(); ++block) {
    Value last = LLVMGetBasicBlockTerminator(*block);
    if (LLVMGetInstructionOpcode(last) != (block + 1 == blocks.end() ? LLVMRet : LLVMBr)) return false;
    for (unsigned i = 0; i < LLVMGetNumSuccessors(last); ++i) {
      if (std::find(block + 1, blocks.end(), LLVMGetSuccessor(last, i)) == blocks.end()) return false;
    }
    for (Value step = LLVMGetFirstInstruction(*block); step != last; step = LLVMGetNextInstruction(step)) {
      const LLVMOpcode opcode = LLVMGetInstructionOpcode(step);
      const bool may_trap =
          opcode == LLVMUDiv || opcode == LLVMSDiv || opcode == LLVMURem || opcode == LLVMSRem || opcode == LLVMLoad;
      const bool is_known = is_cast(opcode) || is_binary(opcode) || opcode == LLVMFNeg || opcode == LLVMICmp ||
                            opcode == LLVMFCmp || opcode == LLVMSelect || opcode == LLVMFreeze || opcode == LLVMPHI ||
                            opcode == LLVMGetElementPtr || opcode == LLVMLoad ||
                            (opcode == LLVMCall && is_elementwise(name_of(LLVMGetCalledValue(step))));
      if (!is_known || (may_trap && block != blocks.begin())) return false;
    }
  }
  return true;
}

bool reads_a_table(Value function) {
  Value step = LLVMGetFirstInstruction(LLVMGetEntryBasicBlock(function));
  while (step != nullptr && LLVMIsALoadInst(step) == nullptr) step = LLVMGetNextInstruction(step);
  return step != nullptr;
}

// The x of `isnan(x) ? NaN : x`, which is how floating::canonical ends a function, or else null.
Value before_canonical(Value result) {
  if (LLVMIsABitCastInst(result) != nullptr) result = LLVMGetOperand(result, 0);
  if (LLVMIsASelectInst(result) == nullptr) return nullptr;
  Value test = LLVMGetOperand(result, 0);
  if (LLVMIsAFCmpInst(test) == nullptr || LLVMIsAConstant(LLVMGetOperand(test, 1)) == nullptr) return nullptr;
  const LLVMRealPredicate predicate = LLVMGetFCmpPredicate(test);
  if (predicate != LLVMRealUNO && predicate != LLVMRealORD) return nullptr;
  const unsigned of_number = predicate == LLVMRealUNO ? 2 : 1;
  Value number = LLVMGetOperand(result, of_number);
  if (LLVMIsABitCastInst(number) != nullptr && LLVMGetOperand(number, 0) == LLVMGetOperand(test, 0))
    number = LLVMGetOperand(number, 0);
  return number == LLVMGetOperand(test, 0) && LLVMIsAConstant(LLVMGetOperand(result, 3 - of_number)) != nullptr
             ? number
             : nullptr;
}

class Widener {
 public:
  Widener(LLVMModuleRef module, LLVMBuilderRef builder, Value call)
      : module_(module),
        builder_(builder),
        call_(call),
        width_(is_vector(call) ? LLVMGetVectorSize(LLVMTypeOf(call)) : 1) {
    LLVMPositionBuilderBefore(builder, call);
  }

  Value inline_body(Value function, bool is_raw) {
    for (unsigned i = 0; i < LLVMCountParams(function); ++i)
      copies_[LLVMGetParam(function, i)] = LLVMGetOperand(call_, i);
    Value step = nullptr;
    for (LLVMBasicBlockRef block : blocks_of(function)) {
      for (step = LLVMGetFirstInstruction(block); step != LLVMGetBasicBlockTerminator(block);
           step = LLVMGetNextInstruction(step))
        copies_[step] = LLVMIsAPHINode(step) != nullptr ? merge(step) : widen(step);
      follow(block, step);
    }
    Value raw = is_raw ? before_canonical(LLVMGetOperand(step, 0)) : nullptr;
    Value result = copy_of(raw != nullptr ? raw : LLVMGetOperand(step, 0));
    return LLVMBuildBitCast(builder_, width_ > 1 ? spread(result) : result, LLVMTypeOf(call_), "");
  }

  // For a function with loops.
  Value call_for_each_lane(Value function) {
    Value result = LLVMGetPoison(LLVMTypeOf(call_));
    for (unsigned lane = 0; lane < width_; ++lane) {
      std::vector<Value> operands(LLVMCountParams(function));
      for (unsigned i = 0; i < operands.size(); ++i) {
        Value operand = LLVMGetOperand(call_, i);
        operands[i] = is_vector(operand) ? LLVMBuildExtractElement(builder_, operand, number(lane), "") : operand;
      }
      Value own =
          LLVMBuildCall2(builder_, LLVMGlobalGetValueType(function), function, operands.data(), operands.size(), "");
      result = width_ > 1 ? LLVMBuildInsertElement(builder_, result, own, number(lane), "") : own;
    }
    return result;
  }

 private:
  Value number(unsigned value) const {
    return LLVMConstInt(LLVMInt32TypeInContext(LLVMGetModuleContext(module_)), value, 0);
  }

  Value copy_of(Value value) const {
    const auto found = copies_.find(value);
    return found == copies_.end() ? value : found->second;
  }

  Value spread(Value value) const {
    if (is_vector(value)) return value;
    Value empty = LLVMGetPoison(LLVMVectorType(LLVMTypeOf(value), width_));
    return LLVMBuildShuffleVector(builder_, LLVMBuildInsertElement(builder_, empty, value, number(0), ""), empty,
                                  LLVMConstNull(LLVMVectorType(LLVMTypeOf(number(0)), width_)), "");
  }

  Value truth(bool value) const {
    return LLVMConstInt(LLVMInt1TypeInContext(LLVMGetModuleContext(module_)), value ? 1 : 0, 0);
  }

  Value choose(Value condition, Value yes, Value no) const {
    if (!is_vector(condition) && !is_vector(yes) && !is_vector(no))
      return LLVMBuildSelect(builder_, condition, yes, no, "");
    return LLVMBuildSelect(builder_, spread(condition), spread(yes), spread(no), "");
  }

  // Notes which lanes leave a block by each edge.
  void follow(LLVMBasicBlockRef block, Value branch) {
    Value here = block == LLVMGetEntryBasicBlock(LLVMGetBasicBlockParent(block)) ? truth(true) : truth(false);
    for (const auto& [edge, lanes] : edges_) here = edge.second == block ? choose(lanes, truth(true), here) : here;
    for (unsigned i = 0; i < LLVMGetNumSuccessors(branch); ++i) {
      Value goes = LLVMIsConditional(branch) != 0 ? copy_of(LLVMGetCondition(branch)) : truth(true);
      edges_.push_back({{block, LLVMGetSuccessor(branch, i)},
                        choose(here, i == 0 ? goes : LLVMBuildNot(builder_, goes, ""), truth(false))});
    }
  }

  Value merge(Value phi) const {
    Value result = copy_of(LLVMGetIncomingValue(phi, 0));
    for (unsigned i = 1; i < LLVMCountIncoming(phi); ++i) {
      for (const auto& [edge, lanes] : edges_) {
        if (edge == Edge(LLVMGetIncomingBlock(phi, i), LLVMGetInstructionParent(phi)))
          result = choose(lanes, copy_of(LLVMGetIncomingValue(phi, i)), result);
      }
    }
    return result;
  }

  Value load(Value step, Value address) const {
    if (!is_vector(address)) return LLVMBuildLoad2(builder_, LLVMTypeOf(step), address, "");
    constexpr std::string_view kGather = "llvm.masked.gather";
    std::array types{LLVMVectorType(LLVMTypeOf(step), width_), LLVMTypeOf(address)};
    std::array in{address, number(LLVMGetAlignment(step)), spread(truth(true)), LLVMGetPoison(types[0])};
    Value gather = LLVMGetIntrinsicDeclaration(module_, LLVMLookupIntrinsicID(kGather.data(), kGather.size()),
                                               types.data(), types.size());
    return LLVMBuildCall2(builder_, LLVMGlobalGetValueType(gather), gather, in.data(), in.size(), "");
  }

  // What depends only on scalars stays a scalar.
  Value widen(Value step) const {
    const LLVMOpcode opcode = LLVMGetInstructionOpcode(step);
    std::vector<Value> in(opcode == LLVMCall ? LLVMGetNumArgOperands(step) : LLVMGetNumOperands(step));
    for (unsigned i = 0; i < in.size(); ++i) in[i] = copy_of(LLVMGetOperand(step, i));
    if (opcode == LLVMLoad) return load(step, in[0]);
    if (opcode == LLVMGetElementPtr)
      return LLVMBuildGEP2(builder_, LLVMGetGEPSourceElementType(step), in[0], &in[1], in.size() - 1, "");
    const bool varies = std::ranges::any_of(in, is_vector);
    for (unsigned i = 0; varies && i < in.size(); ++i) {
      if (opcode != LLVMCall || !is_immediate(LLVMGetCalledValue(step), i)) in[i] = spread(in[i]);
    }
    if (is_cast(opcode))
      return LLVMBuildCast(builder_, opcode, in[0],
                           varies ? LLVMVectorType(LLVMTypeOf(step), width_) : LLVMTypeOf(step), "");
    if (is_binary(opcode)) return LLVMBuildBinOp(builder_, opcode, in[0], in[1], "");
    if (opcode == LLVMFNeg) return LLVMBuildFNeg(builder_, in[0], "");
    if (opcode == LLVMICmp) return LLVMBuildICmp(builder_, LLVMGetICmpPredicate(step), in[0], in[1], "");
    if (opcode == LLVMFCmp) return LLVMBuildFCmp(builder_, LLVMGetFCmpPredicate(step), in[0], in[1], "");
    if (opcode == LLVMSelect) return LLVMBuildSelect(builder_, in[0], in[1], in[2], "");
    if (opcode == LLVMFreeze) return LLVMBuildFreeze(builder_, in[0], "");
    LLVMTypeRef type = LLVMTypeOf(in[0]);
    Value intrinsic = LLVMGetIntrinsicDeclaration(module_, LLVMGetIntrinsicID(LLVMGetCalledValue(step)), &type, 1);
    return LLVMBuildCall2(builder_, LLVMGlobalGetValueType(intrinsic), intrinsic, in.data(), in.size(), "");
  }

  LLVMModuleRef module_;
  LLVMBuilderRef builder_;
  Value call_;
  unsigned width_;
  std::unordered_map<Value, Value> copies_;
  std::vector<std::pair<Edge, Value>> edges_;
};

void replace(LLVMModuleRef module, LLVMBuilderRef builder, Value call, Value function, bool inlines) {
  Widener widener(module, builder, call);
  const bool is_raw = name_of(LLVMGetCalledValue(call)).ends_with("raw");
  LLVMReplaceAllUsesWith(call, inlines ? widener.inline_body(function, is_raw) : widener.call_for_each_lane(function));
  LLVMInstructionEraseFromParent(call);
}

// Gives a declared function a body that calls it, and returns that call.
Value define_by_itself(LLVMBuilderRef builder, Value declared) {
  // The attributes decide which registers pass vectors.
  Value caller = LLVMGetBasicBlockParent(LLVMGetInstructionParent(LLVMGetUser(LLVMGetFirstUse(declared))));
  std::vector<LLVMAttributeRef> attributes(LLVMGetAttributeCountAtIndex(caller, LLVMAttributeFunctionIndex));
  LLVMGetAttributesAtIndex(caller, LLVMAttributeFunctionIndex, attributes.data());
  for (LLVMAttributeRef attribute : attributes)
    LLVMAddAttributeAtIndex(declared, LLVMAttributeFunctionIndex, attribute);
  std::vector<Value> parameters(LLVMCountParams(declared));
  LLVMGetParams(declared, parameters.data());
  LLVMPositionBuilderAtEnd(builder, LLVMAppendBasicBlock(declared, ""));
  Value call =
      LLVMBuildCall2(builder, LLVMGlobalGetValueType(declared), declared, parameters.data(), parameters.size(), "");
  LLVMBuildRet(builder, call);
  return call;
}

}  // namespace

void widen_lane_calls(LLVMModuleRef module) {
  constexpr std::string_view kPrefix = "lane.";
  LLVMBuilderRef builder = LLVMCreateBuilderInContext(LLVMGetModuleContext(module));
  for (Value declared = LLVMGetFirstFunction(module); declared != nullptr; declared = LLVMGetNextFunction(declared)) {
    std::string_view name = name_of(declared);
    if (!name.starts_with(kPrefix)) continue;
    name.remove_prefix(kPrefix.size());
    const std::string pointer = "lane_" + std::string(name.substr(0, name.find('.')));
    Value function = LLVMGetInitializer(LLVMGetNamedGlobal(module, pointer.c_str()));
    const bool inlines = can_widen(function);
    // The special function unit is too long to copy to each use.
    if (inlines && reads_a_table(function) && LLVMGetFirstUse(declared) != nullptr) {
      replace(module, builder, define_by_itself(builder, declared), function, true);
      continue;
    }
    while (LLVMUseRef use = LLVMGetFirstUse(declared)) replace(module, builder, LLVMGetUser(use), function, inlines);
  }
  LLVMDisposeBuilder(builder);
}

}  // namespace stridescope::engine::native
