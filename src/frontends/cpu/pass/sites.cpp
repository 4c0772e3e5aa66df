#include "frontends/cpu/pass/sites.hpp"

#include <llvm/ADT/StringExtras.h>
#include <llvm/IR/DebugInfoMetadata.h>
#include <llvm/IR/IRBuilder.h>
#include <llvm/TargetParser/Triple.h>
#include <llvm/Transforms/Utils/ModuleUtils.h>

#include "frontends/cpu/pass/hooks.hpp"

namespace stridescope::cpu {
namespace {

using namespace llvm;

// "x86-64 with AVX2": the architecture, and the widest vector extension of any function.
std::string instruction_set(const Module& module) {
  static constexpr std::pair<StringLiteral, StringLiteral> kExtensions[] = {
      {"+avx512f", "AVX-512"}, {"+avx2", "AVX2"}, {"+avx", "AVX"},   {"+sse4.2", "SSE4.2"},
      {"+sse2", "SSE2"},       {"+sve", "SVE"},   {"+neon", "NEON"},
  };
  const Triple triple(module.getTargetTriple());
  const std::string architecture = triple.getArch() == Triple::x86_64 ? "x86-64" : triple.getArchName().str();
  for (const auto& [feature, name] : kExtensions) {
    for (const Function& function : module) {
      const StringRef features = function.getFnAttribute("target-features").getValueAsString();
      if (is_contained(split(features, ','), feature)) return architecture + " with " + name.str();
    }
  }
  return "";
}

template <class T>
StringRef bytes_of(const T* items, std::size_t count) {
  return {reinterpret_cast<const char*>(items), count * sizeof(T)};
}

}  // namespace

SiteTable::SiteTable(Module& module) : module_(module) {
  Type* type = ArrayType::get(Type::getInt32Ty(module.getContext()), sizeof(ModuleNumbers) / sizeof(std::uint32_t));
  numbers_at_run_time_ = new GlobalVariable(module, type, false, GlobalValue::InternalLinkage,
                                            Constant::getNullValue(type), "__stridescope_numbers");
  // A section of its own keeps it from coming between the program's variables.
  numbers_at_run_time_->setSection(kMarkSection);
}

Value* SiteTable::first_tag(IRBuilder<>& builder) const {
  static_assert(offsetof(ModuleNumbers, first_tag) == 0);
  return builder.CreateLoad(builder.getInt32Ty(), numbers_at_run_time_);
}

Value* SiteTable::first_counter(IRBuilder<>& builder) const {
  return builder.CreateLoad(builder.getInt32Ty(), builder.CreateConstGEP1_64(builder.getInt8Ty(), numbers_at_run_time_,
                                                                             offsetof(ModuleNumbers, first_counter)));
}

std::uint32_t SiteTable::add_point(StringRef function) {
  points_.push_back({.function = text(function)});
  return points_.size() - 1;
}

std::uint32_t SiteTable::text(StringRef string) {
  const auto [entry, fresh] = offsets_.try_emplace(string, strings_.size());
  if (fresh) strings_.append(string.data(), string.size()).push_back('\0');
  return entry->second;
}

std::uint32_t SiteTable::add(const Site& site) {
  const auto [entry, fresh] = numbers_.try_emplace(site, records_.size());
  if (fresh) {
    const auto narrow = [](unsigned count) { return static_cast<std::uint16_t>(count > UINT16_MAX ? 0 : count); };
    records_.push_back({site.kind, site.traits, narrow(site.loads), narrow(site.stores), narrow(site.element_bytes),
                        text(site.place.file), site.place.line, text(site.place.library_file), site.place.library_line,
                        text(site.name), site.row_bytes, text(site.members), site.point, text(site.caller.file),
                        site.caller.line});
  }
  return entry->second;
}

void SiteTable::add_global(GlobalVariable& global, const Site& site) {
  Type* word = Type::getInt64Ty(module_.getContext());
  const std::uint64_t bytes = module_.getDataLayout().getTypeAllocSize(global.getValueType());
  globals_.push_back(ConstantExpr::getPtrToInt(&global, word));
  globals_.push_back(ConstantInt::get(word, bytes));
  globals_.push_back(ConstantInt::get(word, add(site)));
}

GlobalVariable* SiteTable::constant(Constant* value, const char* name) {
  auto* global = new GlobalVariable(module_, value->getType(), true, GlobalValue::PrivateLinkage, value, name);
  global->setAlignment(Align(8));
  return global;
}

void SiteTable::store() {
  LLVMContext& context = module_.getContext();
  ModuleRecord record{kTableVersion};
  record.instruction_set = text(instruction_set(module_));
  record.unseen = text(join(unseen_, "\n"));
  record.marks_regions = module_.getFunction("stridescope_begin") != nullptr;
  record.globals = globals_.size() * sizeof(std::uint64_t) / sizeof(GlobalRecord);
  record.sites = records_.size();
  record.points = points_.size();
  record.string_bytes = strings_.size();
  const std::string blob = bytes_of(&record, 1).str() + bytes_of(records_.data(), records_.size()).str() +
                           bytes_of(points_.data(), points_.size()).str() + strings_;

  IRBuilder<> builder(context);
  Function* constructor =
      Function::createWithDefaultAttr(FunctionType::get(builder.getVoidTy(), false), GlobalValue::InternalLinkage, 0,
                                      "__stridescope_constructor", &module_);
  builder.SetInsertPoint(BasicBlock::Create(context, "", constructor));
  Value* sites = constant(ConstantDataArray::getString(context, blob, false), "__stridescope_sites");
  Value* globals = constant(ConstantArray::get(ArrayType::get(builder.getInt64Ty(), globals_.size()), globals_),
                            "__stridescope_globals");
  call_hook(builder, "__stridescope_load", {sites, globals, numbers_at_run_time_});
  builder.CreateRetVoid();
  appendToGlobalCtors(module_, constructor, 1);

  constexpr unsigned kProducerOperand = 1;
  for (DICompileUnit* unit : module_.debug_compile_units())
    unit->replaceOperandWith(kProducerOperand, MDString::get(context, (unit->getProducer() + kProducerMark).str()));
}

}  // namespace stridescope::cpu
