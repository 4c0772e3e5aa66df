#include "engine/native/tier.hpp"

#include <map>

#include "engine/native/generator.hpp"
#include "engine/native/library.hpp"
#include "engine/native/runner.hpp"
#include "support/error.hpp"

namespace stridescope::engine::native {
namespace {

// Compiling takes about as long as interpreting this many warp instructions, and so many for each operation.
constexpr std::uint64_t kWorkToStart = 4'000'000, kWorkForEachOperation = 20'000;
// A program that tries many sizes of block may use each only briefly, so further ones have to earn their own code.
constexpr std::size_t kVersionsOnTrust = 2;
// Beyond these, planning and compiling would take minutes.
constexpr std::size_t kMostOperations = 200'000, kMostBlockBytes = 1ULL << 30;

}  // namespace

// A kernel for launches with one specialisation.
struct Version {
  std::uint64_t instructions = 0;  // Of its launches so far.
  std::optional<Program> program;
  std::shared_ptr<Library> library;
  std::string error;
};

class CompiledVersions : public std::map<std::vector<std::uint32_t>, std::shared_ptr<Version>> {};

Tier::Tier(LaunchState& run) : run_(run) {
  if (!run.code.compiled) run.code.compiled = std::make_shared<CompiledVersions>();
  std::shared_ptr<Version>& version = (*run.code.compiled)[specialisation_of(run)];
  if (!version) version = std::make_shared<Version>();
  version_ = version;
  expected_ = run.code.compiled->size() <= kVersionsOnTrust ? run.launch.expected_instructions : 0;
}

Tier::~Tier() = default;

void Tier::start_compiling() {
  const Code& code = run_.code;
  try {
    if (code.ops.size() > kMostOperations || code.blocks.size() * code.warp_bytes > kMostBlockBytes)
      throw Error("it is too large");
    Generated generated = generate(run_);
    version_->program = std::move(generated.program);
    version_->library = Library::start(std::move(generated.text));
  } catch (const std::exception& error) {
    version_->error = error.what();
  }
}

void Tier::advance(std::uint64_t instructions) {
  Version& version = *version_;
  if (packer_ || !version.error.empty()) return;
  const std::uint64_t work = std::max(expected_, version.instructions + instructions);
  if (!version.library &&
      (run_.launch.waits_for_compiler || work >= kWorkToStart + kWorkForEachOperation * run_.code.ops.size()))
    start_compiling();
  if (!version.library || !version.program) return;
  if (run_.launch.waits_for_compiler) version.library->wait();
  if (!version.library->is_finished()) return;
  version.error = version.library->error();
  if (!version.error.empty()) return;
  version.program->entry = version.library->entry();
  run_.program = &*version.program;
  packer_ = std::make_unique<Packer>(*run_.program, run_.constants, run_.kernel.warp_width);
}

void Tier::equip(Executor& x) {
  if (packer_ && x.compiled == nullptr)
    x.compiled = runners_.emplace_back(std::make_unique<Runner>(x, *run_.program, *packer_)).get();
}

void Tier::forget_freed_memory() {
  for (const auto& runner : runners_) runner->close_windows();
}

void Tier::unpack(ThreadBlock& block) const {
  if (!packer_) return;
  for (Warp& warp : block.warps) packer_->unpack(warp);
}

void Tier::finish(std::uint64_t instructions, Outcome& outcome) {
  version_->instructions += instructions;
  outcome.compiler_error = version_->error;
  for (const auto& runner : runners_) outcome.compiled_instructions += runner->instructions();
}

}  // namespace stridescope::engine::native
