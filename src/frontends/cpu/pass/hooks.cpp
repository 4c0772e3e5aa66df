#include "frontends/cpu/pass/hooks.hpp"

#include <llvm/IR/Module.h>

namespace stridescope::cpu {

using namespace llvm;

CallInst* call_hook(IRBuilder<>& builder, StringRef name, ArrayRef<Value*> arguments, Type* result) {
  SmallVector<Type*> types;
  for (const Value* argument : arguments) types.push_back(argument->getType());
  const FunctionCallee hook = builder.GetInsertBlock()->getModule()->getOrInsertFunction(
      name, FunctionType::get(result ? result : builder.getVoidTy(), types, false),
      AttributeList::get(builder.getContext(), AttributeList::FunctionIndex,
                         {Attribute::NoUnwind, Attribute::NonLazyBind}));
  return builder.CreateCall(hook, arguments);
}

CallInst* call_rare_hook(IRBuilder<>& builder, StringRef name, ArrayRef<Value*> arguments, Type* result) {
  Module& module = *builder.GetInsertBlock()->getModule();
  const std::string wrapper_name = (name + "_keeping_registers").str();
  Function* wrapper = module.getFunction(wrapper_name);
  if (!wrapper) {
    SmallVector<Type*> types;
    for (const Value* argument : arguments) types.push_back(argument->getType());
    wrapper = Function::createWithDefaultAttr(FunctionType::get(result ? result : builder.getVoidTy(), types, false),
                                              GlobalValue::InternalLinkage, 0, wrapper_name, &module);
    wrapper->setCallingConv(CallingConv::PreserveMost);
    wrapper->addFnAttr(Attribute::NoUnwind);
    wrapper->addFnAttr(Attribute::NoInline);
    IRBuilder<> inside(BasicBlock::Create(module.getContext(), "", wrapper));
    CallInst* call = call_hook(inside, name, SmallVector<Value*>(make_pointer_range(wrapper->args())), result);
    result ? inside.CreateRet(call) : inside.CreateRetVoid();
  }
  CallInst* call = builder.CreateCall(wrapper, arguments);
  call->setCallingConv(CallingConv::PreserveMost);
  return call;
}

Value* thread_variable(IRBuilder<>& builder, StringRef name, Type* type) {
  Module& module = *builder.GetInsertBlock()->getModule();
  GlobalVariable* variable = module.getNamedGlobal(name);
  if (!variable) {
    variable = new GlobalVariable(module, type, false, GlobalValue::ExternalLinkage, nullptr, name, nullptr,
                                  GlobalValue::InitialExecTLSModel);
  }
  return builder.CreateThreadLocalAddress(variable);
}

}  // namespace stridescope::cpu
