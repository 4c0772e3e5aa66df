#include "engine/lower_ptx/site_kinds.hpp"

#include <algorithm>
#include <string_view>
#include <utility>

namespace stridescope::engine {
namespace {

constexpr std::pair<std::string_view, SiteKind> kKinds[] = {{"mov", SiteKind::move},
                                                            {"cvt", SiteKind::convert},
                                                            {"cvta", SiteKind::convert_address},
                                                            {"add", SiteKind::add},
                                                            {"sub", SiteKind::add},
                                                            {"addc", SiteKind::add},
                                                            {"subc", SiteKind::add},
                                                            {"mul", SiteKind::multiply},
                                                            {"mad", SiteKind::multiply},
                                                            {"madc", SiteKind::multiply},
                                                            {"mul24", SiteKind::multiply},
                                                            {"mad24", SiteKind::multiply},
                                                            {"dp4a", SiteKind::multiply},
                                                            {"dp2a", SiteKind::multiply},
                                                            {"fma", SiteKind::multiply_add},
                                                            {"div", SiteKind::divide},
                                                            {"rem", SiteKind::remainder},
                                                            {"rcp", SiteKind::reciprocal},
                                                            {"sqrt", SiteKind::root},
                                                            {"rsqrt", SiteKind::reciprocal_root},
                                                            {"sin", SiteKind::transcendental},
                                                            {"cos", SiteKind::transcendental},
                                                            {"ex2", SiteKind::transcendental},
                                                            {"lg2", SiteKind::transcendental},
                                                            {"tanh", SiteKind::transcendental},
                                                            {"min", SiteKind::extreme},
                                                            {"max", SiteKind::extreme},
                                                            {"and", SiteKind::logic},
                                                            {"or", SiteKind::logic},
                                                            {"xor", SiteKind::logic},
                                                            {"not", SiteKind::logic},
                                                            {"cnot", SiteKind::logic},
                                                            {"lop3", SiteKind::logic},
                                                            {"shl", SiteKind::logic},
                                                            {"shr", SiteKind::logic},
                                                            {"shf", SiteKind::logic},
                                                            {"bfe", SiteKind::logic},
                                                            {"bfi", SiteKind::logic},
                                                            {"prmt", SiteKind::logic},
                                                            {"setp", SiteKind::compare},
                                                            {"selp", SiteKind::select},
                                                            {"ld", SiteKind::load},
                                                            {"ldu", SiteKind::load},
                                                            {"st", SiteKind::store},
                                                            {"atom", SiteKind::atomic},
                                                            {"red", SiteKind::atomic},
                                                            {"prefetch", SiteKind::prefetch},
                                                            {"prefetchu", SiteKind::prefetch},
                                                            {"fence", SiteKind::fence},
                                                            {"membar", SiteKind::fence},
                                                            {"mbarrier", SiteKind::mbarrier},
                                                            {"cp", SiteKind::async_copy},
                                                            {"bar", SiteKind::barrier},
                                                            {"barrier", SiteKind::barrier},
                                                            {"shfl", SiteKind::shuffle},
                                                            {"vote", SiteKind::vote},
                                                            {"match", SiteKind::match},
                                                            {"redux", SiteKind::warp_reduce},
                                                            {"elect", SiteKind::elect},
                                                            {"mma", SiteKind::matrix_product},
                                                            {"wmma", SiteKind::matrix_product},
                                                            {"ldmatrix", SiteKind::matrix_access},
                                                            {"stmatrix", SiteKind::matrix_access},
                                                            {"tex", SiteKind::texture},
                                                            {"tld4", SiteKind::texture},
                                                            {"suld", SiteKind::surface},
                                                            {"sust", SiteKind::surface},
                                                            {"bra", SiteKind::branch},
                                                            {"brx", SiteKind::indirect_branch},
                                                            {"call", SiteKind::call},
                                                            {"ret", SiteKind::leave},
                                                            {"exit", SiteKind::exit},
                                                            {"trap", SiteKind::trap},
                                                            {"brkpt", SiteKind::trap},
                                                            {"nanosleep", SiteKind::sleep}};

constexpr std::pair<std::string_view, AtomicOperation> kAtomics[] = {
    {"exch", AtomicOperation::exchange}, {"cas", AtomicOperation::compare_and_swap}, {"add", AtomicOperation::add},
    {"inc", AtomicOperation::increment}, {"dec", AtomicOperation::decrement},        {"min", AtomicOperation::minimum},
    {"max", AtomicOperation::maximum},   {"and", AtomicOperation::bitwise},          {"or", AtomicOperation::bitwise},
    {"xor", AtomicOperation::bitwise}};

SiteKind kind_of_copy(const ptx::Instruction& instruction) {
  if (instruction.has("prefetch")) return SiteKind::prefetch;
  if (instruction.has("commit_group"))
    return instruction.has("bulk") ? SiteKind::commit_bulk_copies : SiteKind::commit_copies;
  if (instruction.has("wait_group") && instruction.has("bulk")) return SiteKind::wait_for_bulk_copies;
  if (instruction.has("wait_group") || instruction.has("wait_all") || instruction.has("mbarrier"))
    return SiteKind::wait_for_copies;
  return instruction.has("bulk") ? SiteKind::bulk_copy : SiteKind::async_copy;
}

SiteKind kind_of_wgmma(const ptx::Instruction& instruction) {
  if (instruction.has("commit_group")) return SiteKind::commit_products;
  if (instruction.has("wait_group")) return SiteKind::wait_for_products;
  return instruction.has("mma_async") ? SiteKind::warpgroup_product : SiteKind::other;
}

SiteKind kind_of(const ptx::Instruction& instruction) {
  if (instruction.name == "wgmma") return kind_of_wgmma(instruction);
  const auto* const known = std::ranges::find(kKinds, instruction.name, &std::pair<std::string_view, SiteKind>::first);
  if (known == std::end(kKinds)) return SiteKind::other;
  if (known->second == SiteKind::async_copy) return kind_of_copy(instruction);
  if (known->second == SiteKind::fence && instruction.has("proxy")) return SiteKind::proxy_fence;
  if (instruction.has("async")) return SiteKind::remote_store;
  if (known->second == SiteKind::barrier && instruction.has("cluster")) return SiteKind::cluster_barrier;
  if (known->second == SiteKind::barrier && instruction.has("warp")) return SiteKind::warp_barrier;
  if (instruction.name == "wmma" && !instruction.has("mma")) return SiteKind::matrix_access;
  return known->second;
}

}  // namespace

void classify(const ptx::Instruction& instruction, Site& site) {
  site.kind = kind_of(instruction);
  if (!instruction.types.empty()) {
    site.type = instruction.types.front();
    site.source_type = instruction.types.back();
  }
  site.is_approximate = instruction.has("approx");
  site.bypasses_l1 = instruction.has("cg") || instruction.has("cv");
  site.is_read_only = instruction.has("nc");
  if (!site.is(SiteKind::atomic, SiteKind::bulk_copy, SiteKind::remote_store)) return;
  for (const auto& [modifier, operation] : kAtomics) {
    if (instruction.has(modifier)) site.atomic = operation;
  }
}

}  // namespace stridescope::engine
