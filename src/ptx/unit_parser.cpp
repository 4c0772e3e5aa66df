#include "ptx/declarations.hpp"
#include "ptx/lexer.hpp"
#include "ptx/parser.hpp"
#include "support/error.hpp"

namespace stridescope::ptx {
namespace {

using Kind = Token::Kind;

constexpr std::size_t kMaxUnitBytes = std::size_t{1} << 30;

// Compilers write bytes outside ASCII as octal escapes.
std::string unescape(std::string_view text) {
  std::string plain;
  for (std::size_t i = 0; i < text.size(); ++i) {
    if (text[i] != '\\' || i + 1 == text.size()) {
      plain += text[i];
      continue;
    }
    unsigned code = 0, digits = 0;
    for (; digits < 3 && i + 1 < text.size() && text[i + 1] >= '0' && text[i + 1] <= '7'; ++digits) {
      code = code * 8 + (text[++i] - '0');
    }
    plain += digits > 0 ? static_cast<char>(code) : text[++i];
  }
  return plain;
}

Dim3 parse_dimensions(Lexer& lexer) {
  Dim3 size{lexer.count()};
  if (lexer.accept(",")) size.y = lexer.count();
  if (lexer.accept(",")) size.z = lexer.count();
  return size;
}

void parse_function_directives(Lexer& lexer, Function& function) {
  while (lexer.at(Kind::directive)) {
    const std::string_view name = lexer.take().text;
    if (name == "maxntid") {
      function.max_block = parse_dimensions(lexer);
    } else if (name == "reqntid") {
      function.required_block = parse_dimensions(lexer);
    } else if (name == "reqnctapercluster") {
      function.required_cluster = parse_dimensions(lexer);
    } else if (name == "maxclusterrank") {
      function.max_cluster = lexer.count();
    } else if (name == "explicitcluster") {
      function.needs_cluster = true;
    } else if (name == "blocksareclusters") {
      function.counts_clusters = true;
    } else if (name == "pragma") {
      lexer.skip_statement();
    } else if (lexer.at(Kind::number)) {
      lexer.count();  // A hint for ptxas, such as .minnctapersm.
    }
  }
}

void parse_function(Lexer& lexer, Unit& unit, Function function) {
  if (lexer.at("(")) function.results = parse_parameters(lexer);
  function.name = lexer.expect(Kind::name, "a function's name");
  if (lexer.at("(")) function.parameters = parse_parameters(lexer);
  parse_function_directives(lexer, function);
  if (lexer.accept(";")) return;
  function.line = lexer.peek().line;
  function.text = lexer.skip_braces();
  unit.functions.push_back(std::move(function));
}

void parse_definition(Lexer& lexer, Unit& unit) {
  const bool external = lexer.accept_directive("extern");
  const bool visible =
      lexer.accept_directive("visible") || lexer.accept_directive("weak") || lexer.accept_directive("common");
  const bool is_kernel = lexer.accept_directive("entry");
  if (is_kernel || lexer.accept_directive("func"))
    return parse_function(lexer, unit, {.is_kernel = is_kernel, .visible = visible});
  for (Variable& variable : parse_variables(lexer)) {
    variable.external = external;
    variable.visible = visible;
    unit.variables.push_back(std::move(variable));
  }
}

void parse_statement(Lexer& lexer, Unit& unit) {
  const std::uint32_t line = lexer.peek().line;
  if (lexer.accept_directive("version")) {
    lexer.expect(Kind::number, "a version");
  } else if (lexer.accept_directive("target")) {
    do unit.for_debugging |= lexer.expect(Kind::name, "a target") == "debug";
    while (lexer.accept(","));
  } else if (lexer.accept_directive("address_size")) {
    if (lexer.count() != 64) throw Error("PTX line {}: only 64-bit addresses are supported", line);
  } else if (lexer.accept_directive("file")) {
    std::string& path = unit.files[lexer.count()];
    path = unescape(lexer.expect(Kind::string, "a file name"));
    if (lexer.at(Kind::string)) path += "/" + unescape(lexer.take().text);
    lexer.skip_line(line);
  } else if (lexer.accept_directive("section")) {
    lexer.expect(Kind::directive, "a section's name");
    lexer.skip_braces();
  } else if (lexer.accept_directive("alias")) {
    const std::string_view alias = lexer.expect(Kind::name, "an alias");
    lexer.expect(",");
    unit.aliases[alias] = lexer.expect(Kind::name, "a function's name");
    lexer.expect(";");
  } else if (lexer.accept_directive("pragma")) {
    lexer.skip_statement();
  } else if (!lexer.accept(";")) {
    parse_definition(lexer, unit);
  }
}

}  // namespace

Unit parse_unit(std::string_view text) {
  if (text.size() > kMaxUnitBytes) throw Error("the PTX is larger than the limit of 1 GiB");
  if (text.starts_with("\xEF\xBB\xBF")) text.remove_prefix(3);
  Lexer lexer(text, 1);
  if (!lexer.at(Kind::directive) || lexer.peek().text != "version") lexer.fail("'.version', with which PTX begins");
  Unit unit;
  while (!lexer.at(Kind::end)) parse_statement(lexer, unit);
  return unit;
}

}  // namespace stridescope::ptx
