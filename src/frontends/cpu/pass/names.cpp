#include "frontends/cpu/pass/names.hpp"

#include <llvm/Analysis/ValueTracking.h>
#include <llvm/BinaryFormat/Dwarf.h>
#include <llvm/Demangle/Demangle.h>
#include <llvm/IR/DebugInfo.h>
#include <llvm/IR/DebugProgramInstruction.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/IntrinsicInst.h>
#include <llvm/Support/FileSystem.h>
#include <llvm/Support/Path.h>

#include "support/library_files.hpp"

namespace stridescope::cpu {
namespace {

using namespace llvm;

constexpr unsigned kDeepestSearch = 4, kMostMembers = 32, kFurtherRank = 1000, kFurthestReceiver = 4096;

std::string path_of(const DIFile* file) {
  if (!file) return "";
  SmallString<128> path(sys::path::is_absolute(file->getFilename()) ? "" : file->getDirectory());
  sys::path::append(path, file->getFilename());
  sys::path::remove_dots(path, true);
  return path.str().str();
}

bool is_library(const DIFile* file) { return is_library_file(path_of(file)); }

// The optimiser drops the line of an access that it moves or merges, but the code around it keeps one.
const DILocation* location_of(const Instruction& instruction) {
  const auto located = [](const Value* value) -> const DILocation* {
    const auto* other = dyn_cast<Instruction>(value);
    return other && other->getDebugLoc() && other->getDebugLoc().getLine() != 0 ? other->getDebugLoc().get() : nullptr;
  };
  if (const DILocation* own = located(&instruction)) return own;
  for (const Value* operand : reverse(instruction.operands())) {
    if (const DILocation* location = located(operand)) return location;
  }
  for (const Value* user : instruction.users()) {
    if (const DILocation* location = located(user)) return location;
  }
  for (const Instruction* next = &instruction; next; next = next->getNextNode()) {
    if (const DILocation* location = located(next)) return location;
  }
  return instruction.getDebugLoc().get();
}

const DIType* bare(const DIType* type) {
  while (const auto* derived = dyn_cast_or_null<DIDerivedType>(type)) {
    if (!is_contained({dwarf::DW_TAG_typedef, dwarf::DW_TAG_const_type, dwarf::DW_TAG_volatile_type,
                       dwarf::DW_TAG_restrict_type, dwarf::DW_TAG_atomic_type},
                      derived->getTag())) {
      break;
    }
    type = derived->getBaseType();
  }
  return type;
}

std::uint64_t bytes_of(const DIType* type) { return bare(type) ? bare(type)->getSizeInBits() / 8 : 0; }

const DICompositeType* as_array(const DIType* type) {
  const auto* composite = dyn_cast_or_null<DICompositeType>(bare(type));
  return composite && composite->getTag() == dwarf::DW_TAG_array_type ? composite : nullptr;
}

// The data members of a user's struct. A library's types have none, so that a vector is named and its insides are not.
SmallVector<const DIDerivedType*> members_of(const DIType* type) {
  SmallVector<const DIDerivedType*> members;
  const auto* composite = dyn_cast_or_null<DICompositeType>(bare(type));
  if (!composite || is_library(composite->getFile())) return members;
  for (const DINode* element : composite->getElements()) {
    const auto* member = dyn_cast<DIDerivedType>(element);
    if (member && !member->isStaticMember() &&
        is_contained({dwarf::DW_TAG_member, dwarf::DW_TAG_inheritance}, member->getTag())) {
      members.push_back(member);
    }
  }
  return members;
}

// An expression of the source, and its type.
struct Named {
  std::string name;
  const DIType* type = nullptr;
  const char* separator = ".";

  explicit operator bool() const { return !name.empty(); }

  Named pointee() const {
    const auto* pointer = dyn_cast_or_null<DIDerivedType>(bare(type));
    if (!pointer) return {name};
    return {name, pointer->getBaseType(), pointer->getTag() == dwarf::DW_TAG_pointer_type ? "->" : "."};
  }

  // The innermost member at a byte offset.
  Named at(std::uint64_t offset) const {
    if (const DICompositeType* array = as_array(type)) return Named{name, array->getBaseType(), "[]."}.at(offset);
    if (bytes_of(type) != 0) offset %= bytes_of(type);
    for (const DIDerivedType* member : members_of(type)) {
      const std::uint64_t start = member->getOffsetInBits() / 8;
      if (offset < start || offset >= start + bytes_of(member->getBaseType())) continue;
      if (member->getName().empty()) return Named{name, member->getBaseType(), separator}.at(offset - start);
      const std::string prefix = name == "this" ? "" : name + separator;
      return Named{prefix + member->getName().str(), member->getBaseType()}.at(offset - start);
    }
    return *this;
  }
};

// `this` has no file of its own, so its function's decides.
bool is_users(const DILocalVariable* variable) {
  return !variable->getName().empty() && !is_library(variable->getScope()->getFile()) &&
         (!variable->isArtificial() || variable->getName() == "this" || variable->isParameter()) &&
         !variable->getName().starts_with("__") && !variable->getName().starts_with(".");
}

// Of the variables that hold a value, the one in the outermost function, and the first declared there.
Named variable_holding(Value* value) {
  SmallVector<DbgValueInst*> intrinsics;
  SmallVector<DbgVariableRecord*> records;
  findDbgValues(intrinsics, value, &records);
  Named best;
  std::pair best_rank{UINT_MAX, UINT_MAX};
  for (const DbgVariableRecord* record : records) {
    const DILocalVariable* variable = record->getVariable();
    // A variable that points further into the same array may be the only one left, as with the end of a vector.
    const DIExpression* expression = record->getExpression();
    const bool is_further = expression->isImplicit() && expression->getElement(0) == dwarf::DW_OP_plus_uconst;
    if (!is_users(variable) || (expression->isComplex() && !is_further) || record->hasArgList()) continue;
    std::pair rank{is_further ? kFurtherRank : 0U, variable->getLine()};
    for (const DILocation* at = record->getDebugLoc().getInlinedAt(); at; at = at->getInlinedAt()) ++rank.first;
    if (rank >= best_rank) continue;
    best_rank = rank;
    const auto fragment = record->getExpression()->getFragmentInfo();
    best = Named{variable->getName().str(), variable->getType()}.at(fragment ? fragment->OffsetInBits / 8 : 0);
  }
  return best;
}

const DIVariable* variable_at(Value* storage) {
  if (auto* global = dyn_cast<GlobalVariable>(storage)) {
    SmallVector<DIGlobalVariableExpression*, 1> expressions;
    global->getDebugInfo(expressions);
    return expressions.empty() ? nullptr : expressions.front()->getVariable();
  }
  auto* local = dyn_cast<AllocaInst>(storage);
  if (!local) return nullptr;
  SmallVector<DbgVariableRecord*> records = at::getDVRAssignmentMarkers(local);
  append_range(records, findDVRDeclares(local));
  for (const DbgVariableRecord* record : records) {
    if (is_users(record->getVariable())) return record->getVariable();
  }
  return nullptr;
}

Named pointer_named(Value* pointer, unsigned depth);

Named slot_named(Value* address, unsigned depth) {
  const Module* module = nullptr;
  if (auto* instruction = dyn_cast<Instruction>(address)) module = instruction->getModule();
  if (auto* global = dyn_cast<GlobalValue>(getUnderlyingObject(address))) module = global->getParent();
  APInt offset(64, 0);
  Value* base = module ? address->stripAndAccumulateConstantOffsets(module->getDataLayout(), offset, true) : address;
  const DIVariable* variable = variable_at(getUnderlyingObject(base));
  const Named object =
      variable ? Named{variable->getName().str(), variable->getType()} : pointer_named(base, depth + 1).pointee();
  if (!object) return {};
  const Named slot = object.at(offset.isNegative() ? 0 : offset.getZExtValue());
  // A row that hangs from an array of pointers is not that array.
  const bool is_element =
      slot.name == object.name &&
      (variable ? as_array(variable->getType()) != nullptr
                : StringRef(object.separator) == "->" && isa_and_nonnull<DIDerivedType>(bare(object.type)));
  return is_element ? Named{slot.name + "[]", slot.type} : slot;
}

Named pointer_named(Value* pointer, unsigned depth) {
  if (depth > kDeepestSearch) return {};
  Value* base = getUnderlyingObject(pointer, 16);
  if (const DIVariable* variable = variable_at(base)) return {variable->getName().str()};
  if (auto* phi = dyn_cast<PHINode>(base)) {
    // A pointer that steps through an array is named after where it starts.
    for (Value* incoming : phi->incoming_values()) {
      Value* start = getUnderlyingObject(incoming, 16);
      if (start == phi || isa<LoadInst>(start)) continue;
      if (Named named = pointer_named(start, depth + 2)) return named;
    }
  }
  if (Named named = variable_holding(base)) return named;
  if (auto* load = dyn_cast<LoadInst>(base)) return slot_named(load->getPointerOperand(), depth);
  return {};
}

Named receiver_of(Value* value, unsigned depth) {
  if (Named named = variable_holding(value)) return named;
  for (User* user : value->users()) {
    Named named;
    if (auto* store = dyn_cast<StoreInst>(user); store && store->getValueOperand() == value) {
      named = slot_named(store->getPointerOperand(), 0);
    } else if (isa<PHINode, SelectInst>(user) && depth < 2) {
      named = receiver_of(user, depth + 1);
    }
    if (named) return named;
  }
  for (User* user : value->users()) {
    if (Named named = isa<GetElementPtrInst>(user) ? variable_holding(user) : Named{}) return named;
  }
  return {};
}

// The object on which the user's line called the library method that was inlined here, as `list` in `list.push_back`.
Value* inlined_receiver(Instruction& instruction) {
  const DILocation* outermost = nullptr;
  for (const DILocation* at = instruction.getDebugLoc(); at && is_library(at->getFile()); at = at->getInlinedAt())
    outermost = at;
  if (!outermost || !outermost->getInlinedAt()) return nullptr;
  Instruction* earlier = &instruction;
  for (unsigned steps = 0; earlier && steps < kFurthestReceiver; ++steps) {
    for (const DbgVariableRecord& record : filterDbgVars(earlier->getDbgRecordRange())) {
      if (record.getVariable()->isObjectPointer() && record.getDebugLoc().getInlinedAt() == outermost->getInlinedAt())
        return record.isKillLocation() || record.getExpression()->isComplex() ? nullptr : record.getValue();
    }
    BasicBlock* before = earlier->getParent()->getPrevNode();
    earlier = earlier->getPrevNode() ? earlier->getPrevNode() : before ? before->getTerminator() : nullptr;
  }
  return nullptr;
}

// The same where the method is still a call. An object that a function returns counts too.
Value* called_receiver(CallBase& call) {
  const DISubprogram* callee = call.getCalledFunction() ? call.getCalledFunction()->getSubprogram() : nullptr;
  if (!callee || !callee->getType() || call.arg_empty()) return nullptr;
  const DITypeRefArray types = callee->getType()->getTypeArray();
  const bool is_method = types.size() > 1 && types[1] && types[1]->isObjectPointer();
  return is_method || call.hasStructRetAttr() ? call.getArgOperand(0) : nullptr;
}

// An object that only `this` names goes by its class.
std::string spelt(const Named& named) {
  if (named.name != "this") return named.name;
  const DIType* type = bare(isa_and_nonnull<DIDerivedType>(bare(named.type)) ? named.pointee().type : named.type);
  return type && !type->getName().empty() ? (type->getName() + " objects").str() : "";
}

Site site_of(const DIVariable& variable, SiteKind kind) {
  Site site{kind, {path_of(variable.getFile())}, variable.getName().str()};
  site.place.line = variable.getLine();
  const DIType* element = variable.getType();
  unsigned dimensions = 0;
  std::uint64_t last_count = 0;
  for (const DICompositeType* array; (array = as_array(element)); element = array->getBaseType()) {
    for (const DINode* node : array->getElements()) {
      const auto* range = dyn_cast<DISubrange>(node);
      const auto* count = range ? dyn_cast_if_present<ConstantInt*>(range->getCount()) : nullptr;
      last_count = count ? count->getZExtValue() : 0;
      ++dimensions;
    }
  }
  site.element_bytes = bytes_of(element);
  if (dimensions > 1) site.row_bytes = last_count * site.element_bytes;
  const auto members = members_of(element);
  for (const DIDerivedType* member : ArrayRef(members).take_front(kMostMembers)) {
    if (member->getName().empty() || member->isBitField()) continue;
    site.members += (Twine(member->getOffsetInBits() / 8) + " " + member->getName() + " " + Twine(member->getLine()) +
                     " " + path_of(member->getFile()) + "\n")
                        .str();
  }
  return site;
}

}  // namespace

Place place_of(const Instruction& instruction) {
  Place place;
  const DILocation* location = location_of(instruction);
  if (!location) {
    SmallString<128> path(instruction.getModule()->getSourceFileName());
    sys::fs::make_absolute(path);
    place.file = path.str().str();
    return place;
  }
  place.column = location->getColumn();
  place.inlined_at = location->getInlinedAt();
  for (; location && is_library(location->getFile()); location = location->getInlinedAt()) {
    place.library_file = path_of(location->getFile());
    place.library_line = location->getLine();
  }
  if (location) {
    place.file = path_of(location->getFile());
    place.line = location->getLine() != 0 ? location->getLine() : location->getScope()->getSubprogram()->getLine();
  }
  return place;
}

Place call_made_by(const Loop& loop, const Instruction& instruction) {
  const DILocation* start = loop.getStartLoc().get();
  if (!start || is_library(start->getFile())) return {};
  bool is_innermost = true;
  for (const DILocation* at = location_of(instruction); at; at = at->getInlinedAt()) {
    if (is_library(at->getFile())) continue;
    if (at->getInlinedAt() == start->getInlinedAt())
      return is_innermost ? Place() : Place{.file = path_of(at->getFile()), .line = at->getLine()};
    is_innermost = false;
  }
  return {};
}

LoopLines lines_of(const Loop& loop) {
  const Loop::LocRange range = loop.getLocRange();
  const DILocation* start = range.getStart().get();
  const DILocation* end = range.getEnd() ? range.getEnd().get() : start;
  while (start && is_library(start->getFile())) end = start = start->getInlinedAt();
  if (!start || start->getLine() == 0) return {};
  return {path_of(start->getFile()), start->getLine(), std::max(start->getLine(), end->getLine())};
}

LoopLines lines_of(const Function& function) {
  const DISubprogram* described = function.getSubprogram();
  if (!described || is_library(described->getFile())) return {};
  LoopLines lines{path_of(described->getFile()), described->getLine(), described->getLine()};
  for (const Instruction& instruction : instructions(function)) {
    const DILocation* at = instruction.getDebugLoc().get();
    while (at && at->getInlinedAt()) at = at->getInlinedAt();
    if (at) lines.last = std::max(lines.last, at->getLine());
  }
  return lines;
}

std::string name_of_function(const Function& function) {
  const DISubprogram* described = function.getSubprogram();
  return (described ? described->getName() : function.getName()).str();
}

bool is_library_function(const Function& function) {
  return function.getSubprogram() && is_library(function.getSubprogram()->getFile());
}

std::string name_of_pointee(Value* pointer) { return spelt(pointer_named(pointer, 0)); }
std::string name_of_result(Value* call) { return spelt(receiver_of(call, 0)); }
std::string name_of_slot(Value* address) { return spelt(slot_named(address, 0)); }

std::string name_of_container(CallBase& call) {
  Value* receiver = inlined_receiver(call);
  if (!receiver) receiver = called_receiver(call);
  return receiver && receiver->getType()->isPointerTy() ? name_of_slot(receiver) : "";
}

std::optional<Site> describe(GlobalVariable& global) {
  if (const DIVariable* variable = variable_at(&global)) {
    return variable->getName().empty() ? std::nullopt : std::optional(site_of(*variable, SiteKind::global));
  }
  if (global.hasPrivateLinkage() || global.getName().starts_with("_ZT")) return std::nullopt;
  return Site{SiteKind::global, {}, demangle(global.getName())};
}

std::optional<Site> describe(AllocaInst& local) {
  const DIVariable* variable = variable_at(&local);
  return variable ? std::optional(site_of(*variable, SiteKind::stack)) : std::nullopt;
}

}  // namespace stridescope::cpu
