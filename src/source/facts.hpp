// What clang's parser knows about the user's part of one translation unit.
#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <vector>

namespace stridescope::source {

// A point in a file. Code from a macro's body is placed where the macro is used, and is not `written` there.
struct Place {
  std::uint32_t file = 0;  // In Facts::files.
  int line = 0, column = 0;
  std::uint32_t offset = 0;
  bool written = false;

  bool operator==(const Place&) const = default;
};

struct Lines {
  int first = 0, last = 0;

  bool holds(int line) const { return first <= line && line <= last; }
};

// A member at any depth, as ".rows[1]", with its offset in the outermost struct.
struct Member {
  std::string path;
  std::uint32_t offset = 0;
};

struct Parameter {
  std::string name, type;  // The type is without typedefs and qualifiers, as in "unsigned int*".
  Place place;
  std::uint32_t bytes = 0;  // 0 if it depends on a template's argument.
  bool is_pointer = false, is_restricted = false, is_pack = false;
  std::vector<Member> members;
};

struct Call {
  std::string callee;
  Place place;
  bool is_library = false, gives_double = false;
};

struct Loop {
  Place place;
  Lines lines;
  bool has_hint = false;  // Such as #pragma unroll.
};

struct DoubleLiteral {
  Place start, end;
};

// A definition. A template is listed as written, and a kernel template again for each instance, with parameters only.
struct Function {
  std::string name;  // Without scopes and template arguments. A lambda's is "operator()".
  Place place;       // Of the name.
  Lines lines;
  bool is_kernel = false, is_instance = false, is_lambda = false;
  bool runs_on_host = false;
  bool has_attributes = false;  // Such as __launch_bounds__, __maxnreg__ or OpenCL's `kernel`.
  std::vector<Parameter> parameters;
  std::vector<Call> calls;
  std::vector<Loop> loops;
  std::vector<Place> exits;  // Each `return`, and each `goto`.
  std::vector<DoubleLiteral> literals;
};

enum class Storage : std::uint8_t { automatic, internal, external, shared, constant };

// How well an array's uses keep to its rows, from best to worst.
enum class RowUse : std::uint8_t {
  within_rows,  // Each has all its subscripts, and the last provably stays in the row.
  subscripted,  // The same, but some last subscript has no known bounds. Nothing suggests that it leaves the row.
  flat,         // Some use may see the rows' layout: by pointer, reference, sizeof or a subscript beyond the row.
};

struct Shape {
  std::vector<std::uint64_t> extents;  // Outermost first; 0 where one is not a known constant.
  std::uint64_t element_bytes = 0;     // 0 if unknown.
  Place last_open, last_close;         // The brackets of the last extent, if the declarator has them.
  bool last_is_primary = false;        // Whether "+ 1" can follow that extent without parentheses.
};

struct Variable {
  std::string name;
  Place place, declarator_end;
  Storage storage = Storage::automatic;
  bool is_definition = false, has_initialiser = false;
  Place constant_word;  // Its __constant__.
  bool has_device_word = false;
  Shape shape;
  RowUse row_use = RowUse::within_rows;
  std::set<int> use_lines;  // Of an array, in the file that declares it.
};

struct Field {
  std::string name, type;  // The type of its elements, if it is an array.
  Place place, declarator_end;
  bool address_taken = false;
};

struct Record {
  std::string type;
  std::vector<Field> fields;  // Base classes too, with no name.
};

// A statement that gives a variable a value.
struct Assignment {
  std::string variable;
  std::uint32_t file = 0;
  Lines lines;
};

struct Facts {
  std::vector<std::string> files;  // The user's, as absolute paths. The main one is first.
  std::vector<Function> functions;
  std::vector<Variable> variables;
  std::vector<Record> records;
  std::vector<Assignment> allocations;  // Of device memory or a buffer.
  std::vector<Assignment> assignments;  // To a function's own variables, other than in the head of a `for`.
  // Types whose layout the program can see, through a cast of a pointer, sizeof, offsetof or a union.
  std::set<std::string> exposed_types;
  std::set<std::string> indexed_types;  // Those with arithmetic on a pointer to them.
  std::vector<Place> errors;            // clang may have dropped the code there.
  std::string warnings;                 // As clang prints them.
};

// A file, and how the compiler read it.
struct Unit {
  std::string file, folder;
  std::vector<std::string> flags;            // The compiler's own.
  std::map<std::string, std::string> texts;  // By path: they stand for the files on disk.
};

// What the parser's process is given.
struct ParserJob {
  Unit unit;                     // With clang's flags.
  bool follows_lines = false;    // Whether #line names the files, as in OpenCL text with its headers pasted in.
  std::string precompiled_file;  // If set, the unit is saved there as a precompiled header, and there are no facts.
};

}  // namespace stridescope::source
