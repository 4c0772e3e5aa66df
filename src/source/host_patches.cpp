#include "source/host_patches.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "source/parse.hpp"
#include "source/rewrite.hpp"

namespace stridescope::source {
namespace {

class Prover {
 public:
  explicit Prover(Reader& reader) : reader_(reader), units_(reader.all_units()) {}

  Patch operator()(const PadRows& edit) const {
    const Parsed* owner = unit_of(edit.use);
    const Variable* array = owner != nullptr ? find_array(*owner, edit.array, edit.use) : nullptr;
    if (array == nullptr || !is_seen_whole(*owner, array->place, array->storage == Storage::external)) return {};
    // Each unit that sees the declaration has its own uses. A second declaration would keep the old rows.
    Variable all_uses = *array;
    for (const Parsed* unit : units_) {
      for (const Variable& other : unit->facts.variables) {
        const bool is_same = unit->facts.files[other.place.file] == owner->facts.files[array->place.file] &&
                             other.place.offset == array->place.offset;
        const bool links_to_it = other.name == array->name && array->storage != Storage::automatic &&
                                 (other.storage == Storage::external || !other.is_definition);
        if (!is_same && links_to_it) return {};
        if (is_same) all_uses.row_use = std::max(all_uses.row_use, other.row_use);
      }
    }
    return finish(*owner, pad_rows(all_uses, edit), row_proof(all_uses));
  }

  Patch operator()(const Align& edit) const {
    const Parsed* owner = edit.declarations.empty() ? nullptr : unit_of(edit.declarations.front().where);
    if (owner == nullptr) return {};
    Replacements replacements;
    std::set<std::string> records;
    for (const auto& [name, where] : edit.declarations) {
      const auto is_it = [&, &name = name, &where = where](const auto& declared) {
        return declared.name == name && declared.place.line == where.line &&
               declared.place.file == owner->file_number(where.file);
      };
      Place end;
      if (const auto variable = std::ranges::find_if(owner->facts.variables, is_it);
          variable != owner->facts.variables.end())
        end = variable->declarator_end;
      for (const Record& record : owner->facts.records) {
        const auto field = std::ranges::find_if(record.fields, is_it);
        if (field == record.fields.end()) continue;
        if (!is_seen_whole(*owner, field->place, field->place.file != 0) || !hides_layout(record)) return {};
        end = field->declarator_end;
        records.insert(record.type);
      }
      if (!end.written) return {};
      // After the name it applies to that one declarator, in C and C++ alike.
      replacements.push_back({end, "", fmt::format(" __attribute__((aligned({})))", edit.bytes)});
    }
    return finish(
        *owner, replacements,
        records.empty()
            ? "It only moves whole variables."
            : fmt::format("No cast, sizeof, union or pointer arithmetic in the program sees the layout of {}.",
                          fmt::join(records, " or ")));
  }

 private:
  const Parsed* unit_of(const SourceLine& where) const {
    const auto found =
        std::ranges::find_if(units_, [&](const Parsed* unit) { return unit->file_number(where.file).has_value(); });
    return found != units_.end() ? *found : nullptr;
  }

  // Whether all the code that could use a declaration was parsed, and without error.
  bool is_seen_whole(const Parsed& owner, const Place& place, bool is_external) const {
    if (!is_external && place.file == 0) return owner.facts.errors.empty();
    return reader_.knows_whole_program() &&
           std::ranges::all_of(units_, [](const Parsed* unit) { return unit->facts.errors.empty(); });
  }

  bool any_unit_has(std::set<std::string> Facts::* types, const std::string& type) const {
    return std::ranges::any_of(units_, [&](const Parsed* unit) { return (unit->facts.*types).contains(type); });
  }

  bool hides_layout(const Record& record) const {
    if (any_unit_has(&Facts::exposed_types, record.type)) return false;
    for (const Parsed* unit : units_) {
      for (const Record& other : unit->facts.records) {
        for (const Field& field : other.fields) {
          const bool steps_from_member =
              other.type == record.type && field.address_taken &&
              (any_unit_has(&Facts::indexed_types, field.type) || any_unit_has(&Facts::exposed_types, field.type));
          if (steps_from_member || (field.type == record.type && other.type != record.type && !hides_layout(other)))
            return false;
        }
      }
    }
    return true;
  }

  // The patched unit must still compile.
  Patch finish(const Parsed& owner, const Replacements& replacements, const std::string& proof) const {
    const auto text = [&](const std::string& file) { return reader_.text(file).value_or(""); };
    std::map<std::string, Replacements> by_file;
    for (const Replacement& one : replacements) by_file[owner.facts.files[one.at.file]].push_back(one);
    Unit patched = owner.unit;
    for (const auto& [file, own] : by_file) patched.texts[file] = replaced(text(file), own).value_or("#error");
    const std::optional<Facts> facts = by_file.empty() ? std::nullopt : parse(patched, reader_.capability());
    const std::string diff = facts && facts->errors.empty() ? diff_of(owner.facts, replacements, text) : "";
    return diff.empty() ? Patch() : Patch{diff, "Proved from the parsed source. " + proof};
  }

  Reader& reader_;
  std::vector<const Parsed*> units_;
};

}  // namespace

Patch prove_host_edit(Reader& reader, const HostEdit& edit) { return std::visit(Prover(reader), edit); }

}  // namespace stridescope::source
