#include "source/kernel_patches.hpp"

#include <algorithm>

#include "source/parse.hpp"
#include "source/rewrite.hpp"
#include "toolchain/compile.hpp"
#include "toolchain/opencl/compiler.hpp"

namespace stridescope::source {
namespace {

using toolchain::Words;

constexpr std::string_view kRealFunctions[] = {"acos",  "acosh",    "asin",  "asinh", "atan", "atan2", "atanh", "cbrt",
                                               "ceil",  "copysign", "cos",   "cosh",  "erf",  "erfc",  "exp",   "exp10",
                                               "exp2",  "expm1",    "fabs",  "floor", "fma",  "fmax",  "fmin",  "fmod",
                                               "hypot", "log",      "log10", "log1p", "log2", "pow",   "rint",  "round",
                                               "rsqrt", "sin",      "sinh",  "sqrt",  "tan",  "tanh",  "trunc"};
constexpr std::string_view kFastFunctions[] = {"cosf", "exp10f", "expf",    "log10f", "log2f",
                                               "logf", "powf",   "sincosf", "sinf",   "tanf"};

class Rewriter {
 public:
  Rewriter(const Parsed& unit, const Function& kernel, const CompileEdit& question,
           std::function<std::string(const std::string&)> text)
      : unit_(unit),
        kernel_(kernel),
        where_(question.kernel.where),
        is_opencl_(!question.kernel.opencl_units.empty()),
        text_(std::move(text)) {}

  std::string proof;

  Replacements operator()(const PadRows& edit) {
    const Variable* array = find_array(unit_, edit.array, edit.use.file.empty() ? where_ : edit.use);
    if (array == nullptr || array->storage != Storage::shared) return {};
    // Other units may use one that a header declares outside any function.
    const Function* owner = unit_.function_at({unit_.facts.files[array->place.file], array->place.line});
    if (owner != nullptr ? unit_.has_errors_in(*owner) : (array->place.file != 0 || !unit_.facts.errors.empty()))
      return {};
    proof = row_proof(*array);
    return pad_rows(*array, edit);
  }

  Replacements operator()(const IntoGlobal& edit) const {
    const Variable* array = find_array(unit_, edit.array, where_);
    if (array == nullptr || array->storage != Storage::constant || is_opencl_) return {};
    const auto shares_word = [&](const Variable& other) { return other.constant_word == array->constant_word; };
    if (std::ranges::count_if(unit_.facts.variables, shares_word) > 1) return {};
    return {array->has_device_word ? Replacement{array->constant_word, "__constant__ ", ""}
                                   : Replacement{array->constant_word, "__constant__", "__device__"}};
  }

  Replacements operator()(const CapRegisters& edit) const {
    return attribute(fmt::format("__maxnreg__({})", edit.registers));
  }

  Replacements operator()(const LaunchBounds& edit) const {
    return attribute(
        fmt::format("__launch_bounds__({}{})", edit.threads, edit.blocks != 0 ? fmt::format(", {}", edit.blocks) : ""));
  }

  Replacements operator()(const SinglePrecision& edit) const {
    Replacements all;
    for (const Function& function : unit_.facts.functions) {
      for (const auto& [start, end] : function.literals) {
        if (!is_chosen(function, start, edit.lines)) continue;
        // A macro such as M_PI is converted where it is used, since other code may need its precision.
        if (start.written) {
          all.push_back({end, "", "f"});
        } else if (const std::string text = text_at(start); text[text.find_first_not_of(kNameLetters)] != '(') {
          all.push_back({start, "", "(float)"});
        }
      }
      for (const Call& call : function.calls) {
        if (!is_opencl_ && call.gives_double && is_chosen(function, call, edit.lines) &&
            std::ranges::count(kRealFunctions, call.callee) > 0)
          all.push_back(renamed(call, call.callee + 'f'));
      }
    }
    return all;
  }

  Replacements operator()(const FastFunctions& edit) const {
    Replacements all;
    for (const Function& function : unit_.facts.functions) {
      for (const Call& call : function.calls) {
        if (call.gives_double || !is_chosen(function, call, edit.lines)) continue;
        for (const std::string& name : {call.callee, call.callee + 'f'}) {
          if (std::ranges::count(kFastFunctions, name) == 0 || (is_opencl_ && name == "sincosf")) continue;
          all.push_back(renamed(call, !is_opencl_            ? "__" + name
                                      : call.callee == "pow" ? "native_powr"
                                                             : "native_" + call.callee));
        }
      }
    }
    return all;
  }

  Replacements operator()(const RestrictPointers& edit) const {
    Replacements all;
    for (const Parameter& parameter : kernel_.parameters) {
      const bool is_named = edit.names.empty() || std::ranges::count(edit.names, parameter.name) > 0;
      if (!is_named || !parameter.is_pointer || parameter.is_restricted || parameter.name.empty()) continue;
      if (!parameter.place.written) return {};
      all.push_back({parameter.place, parameter.name, (is_opencl_ ? "restrict " : "__restrict__ ") + parameter.name});
    }
    return all;
  }

  Replacements operator()(const UnrollLoop& edit) const {
    const Function* function = unit_.function_at(edit.line);
    if (function == nullptr) return {};
    const auto loop = std::find_if(function->loops.rbegin(), function->loops.rend(),
                                   [&](const Loop& one) { return one.lines.holds(edit.line.line); });
    if (loop == function->loops.rend() || loop->has_hint || !loop->place.written) return {};
    Place line = loop->place;
    line.offset -= line.column - 1;
    line.column = 1;
    const std::string pragma = edit.count == 0 ? "unroll" : fmt::format("unroll {}", edit.count);
    const bool starts_line = std::cmp_equal(text_at(line).find_first_not_of(" \t"), loop->place.column - 1);
    return {starts_line ? Replacement{line, "", fmt::format("#pragma {}\n", pragma)}
                        : Replacement{loop->place, "", fmt::format("_Pragma(\"{}\") ", pragma)}};
  }

 private:
  static constexpr const char* kNameLetters = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_";

  std::string text_at(const Place& place) const {
    const std::string text = text_(unit_.facts.files[place.file]);
    return text.substr(std::min<std::size_t>(place.offset, text.size()), 256) + '\n';
  }

  // Only what nothing but the device runs: the host's use of a function is not compared.
  bool is_chosen(const Function& function, const Place& place, const std::vector<SourceLine>& lines) const {
    return !function.runs_on_host && std::ranges::any_of(lines, [&](const SourceLine& line) {
      return line.line == place.line && unit_.file_number(line.file) == place.file;
    });
  }
  bool is_chosen(const Function& function, const Call& call, const std::vector<SourceLine>& lines) const {
    return call.is_library && call.place.written && is_chosen(function, call.place, lines);
  }

  Replacement renamed(const Call& call, const std::string& name) const {
    constexpr std::string_view kScope = "std::";
    Place scope = call.place;
    if (std::cmp_greater(scope.column, kScope.size())) {
      scope.offset -= kScope.size();
      scope.column -= kScope.size();
      if (text_at(scope).starts_with(kScope)) return {scope, std::string(kScope) + call.callee, name};
    }
    return {call.place, call.callee, name};
  }

  // An attribute would also bind a template's other instances.
  Replacements attribute(const std::string& text) const {
    const auto is_instance = [&](const Function& other) { return other.is_instance && other.place == kernel_.place; };
    if (is_opencl_ || kernel_.has_attributes || !kernel_.place.written ||
        std::ranges::count_if(unit_.facts.functions, is_instance) > 1)
      return {};
    return {{kernel_.place, kernel_.name, text + ' ' + kernel_.name}};
  }

  const Parsed& unit_;
  const Function& kernel_;
  SourceLine where_;
  bool is_opencl_;
  std::function<std::string(const std::string&)> text_;
};

// A macro may repeat its argument.
Replacements without_repeats(Replacements all) {
  const auto key = [](const Replacement& one) { return std::pair(one.at.file, one.at.offset); };
  std::ranges::sort(all, {}, key);
  all.erase(std::ranges::unique(all, {}, key).begin(), all.end());
  return all;
}

PatchedKernel compile_opencl(const CompileEdit& question) {
  std::vector<toolchain::OpenclUnit> units;
  for (const auto& [text, options] : question.kernel.opencl_units) units.push_back({text, options});
  for (std::size_t i = 0; i < units.size(); ++i) {
    const Parsed unit{.facts = parse(question.kernel.opencl_units[i]).value_or(Facts())};
    const Function* kernel = unit.kernel_at(question.kernel.where, question.kernel.name);
    if (kernel == nullptr) continue;
    const auto text = [&](const std::string& /*file*/) { return question.kernel.opencl_units[i].text; };
    Rewriter rewriter(unit, *kernel, question, text);
    const Replacements replacements = without_repeats(std::visit(rewriter, question.edit));
    const std::optional<std::string> patched = replaced(units[i].text, replacements);
    if (replacements.empty() || !patched) return {};
    units[i].text = *patched;
    return {{diff_of(unit.facts, replacements, text), rewriter.proof},
            toolchain::build_opencl(units, question.target).ptx};
  }
  return {};
}

PatchedKernel compile_cuda(Reader& reader, const CompileEdit& question) {
  const Parsed* unit = question.kernel.texts.empty() ? reader.parsed(question.kernel) : nullptr;
  const Function* kernel = unit != nullptr ? unit->kernel_at(question.kernel.where, question.kernel.name) : nullptr;
  if (kernel == nullptr) return {};
  const auto text = [&](const std::string& file) { return reader.text(file).value_or(""); };
  Rewriter rewriter(*unit, *kernel, question, text);
  std::map<std::string, Replacements> by_file;
  const Replacements replacements = without_repeats(std::visit(rewriter, question.edit));
  for (const Replacement& one : replacements) by_file[unit->facts.files[one.at.file]].push_back(one);
  if (by_file.empty()) return {};

  toolchain::PtxRequest request{.folder = unit->unit.folder, .texts = unit->unit.texts};
  Words words = unit->unit.flags;
  if (unit->is_guessed) words.push_back("-arch=" + question.target);
  words.push_back(unit->unit.file);
  const toolchain::Sources sources(words);
  if (sources.files.size() != 1) return {};
  auto original = std::async(std::launch::async, [&, request] {
    return unit->is_guessed ? toolchain::compile_to_ptx(sources, reader.capability(), request).text : "";
  });
  for (const auto& [file, own] : by_file) {
    const std::optional<std::string> patched = replaced(text(file), own);
    if (!patched) return {};
    request.texts[file] = *patched;
  }
  return {{diff_of(unit->facts, replacements, text), rewriter.proof},
          toolchain::compile_to_ptx(sources, reader.capability(), request).text,
          original.get()};
}

}  // namespace

PatchedKernel compile_edit(Reader& reader, const CompileEdit& question) {
  try {
    return question.kernel.opencl_units.empty() ? compile_cuda(reader, question) : compile_opencl(question);
  } catch (const Error&) {
    return {};  // The compiler refuses the edit.
  }
}

}  // namespace stridescope::source
