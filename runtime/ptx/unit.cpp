#include "runtime/ptx/unit.hpp"

#include <fmt/core.h>

#include <array>
#include <limits>
#include <memory>

#include "hotgraph/error.hpp"
#include "runtime/ptx/declarations.hpp"

namespace hotgraph::ptx {
namespace {

constexpr std::uint64_t largest_count = std::numeric_limits<std::uint32_t>::max();

class Parser {
 public:
  Parser(TranslationUnit& unit, std::string_view text, bool declarations_only)
      : unit_(unit), text_(text), lexer_(text), declarations_only_(declarations_only) {}

  [[nodiscard]] int line() const { return lexer_.line(); }

  void parse() {
    lexer_.expect(".version");
    lexer_.literal();
    while (!lexer_.at(Token::Kind::end)) {
      if (!parse_directive()) parse_definition();
    }
  }

 private:
  using Place = std::array<std::uint64_t, 3>;  ///< File, line and column.

  bool parse_directive() {
    if (lexer_.accept(".target")) {
      unit_.target = parse_names().front();
    } else if (lexer_.accept(".address_size")) {
      if (lexer_.count(largest_count) != 64 && !declarations_only_)
        throw PtxError{"only 64-bit addresses are supported"};
    } else if (lexer_.accept(".file")) {
      const std::uint64_t index = lexer_.count(largest_count);
      unit_.files[index] = lexer_.string();
      while (lexer_.accept(",")) lexer_.literal();
    } else if (lexer_.accept(".section")) {
      const std::string_view name = lexer_.next().text;
      unit_.sections.emplace(name, std::string_view{std::to_address(name.end()), skip_to("}")});
    } else if (lexer_.accept(".pragma")) {
      skip_to(";");
    } else {
      return false;
    }
    return true;
  }

  std::vector<std::string_view> parse_names() {
    std::vector<std::string_view> names{lexer_.name()};
    while (lexer_.accept(",")) names.push_back(lexer_.name());
    return names;
  }

  /// Returns where `closer` stands.
  const char* skip_to(std::string_view closer) {
    while (lexer_.peek().text != closer) {
      if (lexer_.at(Token::Kind::end)) lexer_.expect(closer);
      lexer_.next();
    }
    return lexer_.next().text.data();
  }

  Linkage parse_linkage() {
    if (lexer_.accept(".visible")) return Linkage::visible;
    if (lexer_.accept(".extern")) return Linkage::external;
    if (lexer_.accept(".weak") || lexer_.accept(".common")) return Linkage::weak;
    return Linkage::internal;
  }

  void parse_definition() {
    const std::string_view start = lexer_.peek().text;
    const Linkage linkage = parse_linkage();
    const bool is_kernel = lexer_.accept(".entry");
    if (is_kernel || lexer_.accept(".func"))
      return parse_routine({.linkage = linkage, .is_kernel = is_kernel, .text = start});

    if (declarations_only_ && !at_declaration(lexer_)) return lexer_.skip();
    Declaration specifiers = parse_specifiers(lexer_);
    if (specifiers.space > Space::shared && !declarations_only_)
      throw PtxError{"this kind of variable must be inside a function"};
    specifiers.linkage = linkage;
    do {
      unit_.variables.push_back(parse_declarator(lexer_, specifiers, declarations_only_));
    } while (lexer_.accept(","));
    lexer_.expect(";");
  }

  std::vector<Declaration> parse_parameters() {
    std::vector<Declaration> parameters;
    if (!lexer_.accept("(") || lexer_.accept(")")) return parameters;
    std::uint64_t end = 0;
    do {
      Declaration& parameter = parameters.emplace_back(parse_declarator(lexer_, parse_specifiers(lexer_)));
      if (parameter.space < Space::param) throw PtxError{"a parameter must be .param or .reg"};
      parameter.offset = align_up(end, parameter.alignment);
      end = parameter.offset + parameter.bytes;
    } while (lexer_.accept(","));
    lexer_.expect(")");
    return parameters;
  }

  Dim3 parse_extents() {
    constexpr std::uint64_t largest_extent = 1U << 20;
    Dim3 extents;
    extents.x = lexer_.count(largest_extent);
    if (lexer_.accept(",")) extents.y = lexer_.count(largest_extent);
    if (lexer_.accept(",")) extents.z = lexer_.count(largest_extent);
    if (extents.volume() == 0) throw PtxError{"expected a size of 1 or more"};
    return extents;
  }

  bool parse_tuning(Routine& routine) {
    if (lexer_.accept(".maxntid")) {
      routine.most_threads = parse_extents();
    } else if (lexer_.accept(".reqntid")) {
      routine.required_threads = parse_extents();
    } else if (lexer_.accept(".reqnctapercluster")) {
      routine.required_cluster = parse_extents();
    } else if (lexer_.accept(".blocksareclusters")) {
      routine.blocks_are_clusters = true;
    } else if (lexer_.accept(".minnctapersm")) {
      routine.least_resident_blocks = lexer_.count(largest_count);
    } else if (lexer_.accept(".maxnctapersm") || lexer_.accept(".maxnreg") ||
               lexer_.accept(".maxclusterrank")) {
      lexer_.count(largest_count);
    } else if (lexer_.accept(".pragma")) {
      skip_to(";");
    } else if (declarations_only_ && lexer_.peek().text != "{" && lexer_.peek().text != ";") {
      if (lexer_.at(Token::Kind::end)) lexer_.expected("'{' or ';'");
      lexer_.skip();
    } else {
      return lexer_.accept(".noreturn") || lexer_.accept(".explicitcluster");
    }
    return true;
  }

  void parse_routine(Routine routine) {
    if (lexer_.accept(".attribute")) lexer_.skip();
    if (!routine.is_kernel) routine.results = parse_parameters();
    routine.name = lexer_.name();
    routine.parameters = parse_parameters();
    while (parse_tuning(routine)) {
    }
    if (!lexer_.accept(";")) parse_body(routine);
    routine.text = lexer_.since(routine.text);
    unit_.routines.push_back(std::move(routine));
  }

  void parse_body(Routine& routine) {
    routine.body_offset = static_cast<std::size_t>(lexer_.peek().text.data() - text_.data()) + 1;
    if (declarations_only_) return lexer_.skip();
    lexer_.expect("{");
    routine.scopes.emplace_back();
    source_line_.reset();
    std::size_t scope = 0;
    while (true) {
      if (lexer_.accept("}")) {
        if (scope == 0) return;
        scope = routine.scopes[scope].parent;
      } else if (lexer_.accept("{")) {
        routine.scopes.push_back({.parent = scope});
        scope = routine.scopes.size() - 1;
      } else if (lexer_.accept(".loc")) {
        parse_source_line();
      } else if (at_declaration(lexer_)) {
        parse_variables(routine.scopes[scope]);
      } else if (!lexer_.accept(";") && !parse_directive()) {
        parse_statement(routine, scope);
      }
    }
  }

  void parse_variables(Scope& scope) {
    const Declaration specifiers = parse_specifiers(lexer_);
    do {
      Declaration variable = parse_declarator(lexer_, specifiers);
      const std::string_view name = variable.name;
      if (variable.space == Space::reg && lexer_.accept("<")) {
        scope.register_ranges[name] = {variable.type, lexer_.count(largest_count)};
        lexer_.expect(">");
      } else if (!scope.variables.emplace(name, std::move(variable)).second) {
        throw PtxError{fmt::format("'{}' is declared twice", name)};
      }
    } while (lexer_.accept(","));
    lexer_.expect(";");
  }

  void parse_statement(Routine& routine, std::size_t scope) {
    if (!lexer_.at(Token::Kind::name) && lexer_.peek().text != "@") lexer_.expected("an instruction");
    const Token first = lexer_.next();
    if (lexer_.accept(":")) return parse_label(first.text, routine.scopes[scope], routine.statements.size());
    routine.statements.push_back(
        {{std::to_address(first.text.begin()), skip_to(";")}, scope, first.line, source_line_});
  }

  void parse_label(std::string_view name, Scope& scope, std::size_t statement) {
    if (lexer_.accept(".branchtargets")) {
      scope.branch_targets[name] = parse_names();
    } else if (lexer_.accept(".callprototype") || lexer_.accept(".calltargets")) {
      skip_to(";");
    } else if (!scope.labels.emplace(name, statement).second) {
      throw PtxError{fmt::format("the label '{}' is defined twice", name)};
    }
  }

  Place parse_place() {
    return {lexer_.count(largest_count), lexer_.count(largest_count), lexer_.count(largest_count)};
  }

  void parse_source_line() {
    const Place place = parse_place();
    SourceLine line{place[0], place[1]};
    if (lexer_.accept(",")) {
      skip_to("inlined_at");
      const Place caller = parse_place();
      const auto known = latest_at_.find(caller);
      line.inlined_at = known != latest_at_.end() ? known->second : record(caller, {caller[0], caller[1]});
    }
    // Line 0 marks code that the optimiser moved or merged; the line before is the best guess.
    if (line.line != 0) source_line_ = record(place, line);
  }

  std::size_t record(const Place& place, const SourceLine& line) {
    unit_.source_lines.push_back(line);
    return latest_at_[place] = unit_.source_lines.size() - 1;
  }

  TranslationUnit& unit_;
  std::string_view text_;
  Lexer lexer_;
  bool declarations_only_;
  std::optional<std::size_t> source_line_;
  std::map<Place, std::size_t> latest_at_;
};

}  // namespace

std::unique_ptr<const TranslationUnit> parse_unit(std::string name, std::string text) {
  auto unit = std::make_unique<TranslationUnit>();
  unit->name = std::move(name);
  unit->text = std::move(text);
  Parser parser{*unit, unit->text, false};
  try {
    parser.parse();
  } catch (const PtxError& error) {
    throw InputError(
        fmt::format("cannot read the PTX of '{}', line {}: {}", unit->name, parser.line(), error.reason));
  }
  return unit;
}

TranslationUnit parse_declarations(std::string_view text) {
  TranslationUnit unit;
  Parser parser{unit, text, true};
  try {
    parser.parse();
  } catch (const PtxError& error) {
    throw InputError(fmt::format("line {}: {}", parser.line(), error.reason));
  }
  return unit;
}

std::string section_bytes(const TranslationUnit& unit, std::string_view name) try {
  std::string bytes;
  for (auto [section, end] = unit.sections.equal_range(name); section != end; ++section) {
    // The lines are like `.b8 1,17`, `.b64 label+4` and `label:`.
    for (Lexer lexer{section->second}; !lexer.at(Token::Kind::end);) {
      const Token token = lexer.next();
      const auto type =
          token.kind == Token::Kind::directive ? parse_type(token.text.substr(1)) : std::nullopt;
      if (!type) continue;
      do {
        const bool is_address = lexer.at(Token::Kind::name) || lexer.at(Token::Kind::directive);
        if (is_address) lexer.next();
        std::uint64_t value = is_address ? 0 : lexer.literal().bits;
        while (lexer.accept("+") || lexer.accept("-")) lexer.next();
        for (unsigned k = 0; k < bytes_of(*type); ++k, value >>= 8U) bytes += static_cast<char>(value);
      } while (lexer.accept(","));
    }
  }
  return bytes;
} catch (const PtxError& error) {
  throw InputError(fmt::format("in the section {}: {}", name, error.reason));
}

}  // namespace hotgraph::ptx
