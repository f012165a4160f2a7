#include "compiler/jit/binary/ptx_reader.hpp"

#include <fmt/core.h>

#include <limits>
#include <set>
#include <utility>

#include "compiler/jit/binary/bytes.hpp"
#include "compiler/jit/text.hpp"

namespace hotgraph::jit {
namespace {

constexpr std::uint64_t largest_size = std::numeric_limits<std::uint32_t>::max();
constexpr std::uint32_t most_parameter_bytes = 1U << 20U;

/// The bytes of `.f32`, `.b8` or `.f16x2`; 0 for any other directive.
std::uint32_t type_size(std::string_view token) {
  if (is_one_of(token, {".texref", ".samplerref", ".surfref"})) return 8;
  if (!consume(token, ".bf") && !consume(token, ".b") && !consume(token, ".u") && !consume(token, ".s") &&
      !consume(token, ".f"))
    return 0;
  return leading_number(token).value_or(0) / 8 * (token.ends_with("x2") ? 2 : 1);
}

struct Layout {
  std::uint32_t size = 0;
  std::uint32_t alignment = 0;
};

class Reader {
 public:
  explicit Reader(std::string_view text) : text_(text), rest_(text) { advance(); }

  PtxContents read() && {
    if (token_ != ".version") throw InputError("it does not start with '.version', so it is not PTX");
    while (!token_.empty()) read_statement();
    if (contents_.architecture.number == 0) throw InputError("it has no '.target'");
    add_bodiless_functions();
    return std::move(contents_);
  }

 private:
  [[noreturn]] void refuse(std::string_view expected) const {
    const std::string_view done = text_.substr(0, text_.size() - rest_.size());
    throw InputError(fmt::format("expected {} in line {}", expected, std::ranges::count(done, '\n') + 1));
  }

  void skip_through(std::string_view end) {
    const std::size_t found = rest_.find(end);
    rest_.remove_prefix(found == std::string_view::npos ? rest_.size() : found + end.size());
  }

  void skip_gap() {
    while (!rest_.empty()) {
      if (is_space(rest_[0])) {
        rest_.remove_prefix(1);
      } else if (consume(rest_, "//")) {
        skip_through("\n");
      } else if (consume(rest_, "/*")) {
        skip_through("*/");
      } else {
        return;
      }
    }
  }

  std::string_view advance() {
    skip_gap();
    std::size_t length = rest_.empty() ? 0 : 1;
    if (rest_.starts_with('"')) {
      while (length < rest_.size() && rest_[length] != '"') length += rest_[length] == '\\' ? 2 : 1;
      length = std::min(length + 1, rest_.size());
    } else if (length > 0 && (is_word(rest_[0]) || rest_[0] == '.' || rest_[0] == '%')) {
      length += leading_word(rest_.substr(1)).size();
    }
    const std::string_view taken = std::exchange(token_, rest_.substr(0, length));
    rest_.remove_prefix(length);
    return taken;
  }

  bool accept(std::string_view wanted) {
    if (token_ != wanted) return false;
    advance();
    return true;
  }

  void skip_group(std::string_view opener, std::string_view closer) {
    if (!accept(opener)) return;
    for (int depth = 1; depth > 0; advance()) {
      if (token_.empty()) refuse(fmt::format("'{}'", closer));
      depth += (token_ == opener ? 1 : 0) - (token_ == closer ? 1 : 0);
    }
  }

  std::string read_name() {
    if (!is_identifier(token_) && !token_.starts_with('%')) refuse("a name");
    return std::string{advance()};
  }

  std::uint64_t read_number() {
    std::string_view digits = token_;
    const int base = consume(digits, "0x") ? 16 : 10;
    std::uint64_t number = 0;
    if (std::from_chars(digits.data(), digits.data() + digits.size(), number, base).ec != std::errc{})
      refuse("a number");
    advance();
    return std::min(number, largest_size);
  }

  void read_statement() {
    if (accept(".target")) {
      contents_.architecture = parse_architecture(advance()).value_or(Architecture{});
      return;
    }
    const Symbol::Binding binding = read_binding();
    if (accept(".entry")) return read_function({.kind = Symbol::Kind::kernel, .binding = binding});
    if (accept(".func")) return read_function({.kind = Symbol::Kind::function, .binding = binding});
    if (accept(".global")) return read_variables({.kind = Symbol::Kind::global, .binding = binding});
    if (accept(".const")) return read_variables({.kind = Symbol::Kind::constant, .binding = binding});
    if (token_ == "{") return skip_group("{", "}");
    advance();
  }

  Symbol::Binding read_binding() {
    if (accept(".visible")) return Symbol::Binding::strong;
    if (accept(".weak") || accept(".common")) return Symbol::Binding::weak;
    return accept(".extern") ? Symbol::Binding::undefined : Symbol::Binding::local;
  }

  /// Reads the directives before a name. After `.ptr`, an alignment is that of what is pointed to.
  Layout read_element() {
    Layout element;
    std::uint32_t lanes = 1;
    for (bool after_ptr = false; token_.starts_with('.');) {
      const std::string_view directive = advance();
      if (directive == ".align") {
        const auto alignment = static_cast<std::uint32_t>(read_number());
        if (!after_ptr) element.alignment = alignment;
      }
      after_ptr = after_ptr || directive == ".ptr";
      if (is_one_of(directive, {".v2", ".v4", ".v8"})) lanes = directive[2] - '0';
      element.size = std::max(element.size, type_size(directive));
      skip_group("(", ")");
    }
    if (element.size == 0) refuse("a type");
    element.size *= lanes;
    return {element.size, std::max(element.alignment, element.size)};
  }

  std::uint32_t read_extents(std::uint64_t size) {
    while (accept("[")) {
      size = std::min(size * (token_ == "]" ? 0 : read_number()), largest_size);
      if (!accept("]")) refuse("']'");
    }
    return static_cast<std::uint32_t>(size);
  }

  void read_variables(Symbol symbol) {
    const Layout element = read_element();
    do {
      symbol.name = read_name();
      symbol.size = read_extents(element.size);
      contents_.symbols.push_back(symbol);
      while (!is_one_of(token_, {",", ";", "{", ""})) advance();
      skip_group("{", "}");
    } while (accept(","));
    if (!accept(";")) refuse("';'");
  }

  std::vector<Parameter> read_parameters() {
    std::vector<Parameter> parameters;
    if (!accept("(") || accept(")")) return parameters;
    std::uint32_t end = 0;
    do {
      const Layout element = read_element();
      read_name();
      const std::uint32_t size = read_extents(element.size);
      if (std::max({size, element.alignment, end}) > most_parameter_bytes) refuse("smaller parameters");
      parameters.push_back(raw_parameter(round_up(end, element.alignment), size));
      end = parameters.back().offset + size;
    } while (accept(","));
    if (!accept(")")) refuse("')'");
    return parameters;
  }

  Dim3 read_dim3() {
    Dim3 size{static_cast<std::uint32_t>(read_number())};
    if (accept(",")) size.y = static_cast<std::uint32_t>(read_number());
    if (accept(",")) size.z = static_cast<std::uint32_t>(read_number());
    if (size.x == 0 || size.y == 0 || size.z == 0) refuse("a size of 1 or more");
    return size;
  }

  bool read_requirement(RequiredShape& required) {
    if (accept(".reqntid")) {
      required.block = read_dim3();
    } else if (accept(".reqnctapercluster")) {
      required.cluster = read_dim3();
    } else if (accept(".blocksareclusters")) {
      required.grid_counts_clusters = true;
    } else {
      return false;
    }
    return true;
  }

  void read_function(Symbol symbol) {
    if (accept(".attribute")) skip_group("(", ")");
    skip_group("(", ")");
    symbol.name = read_name();
    if (symbol.kind == Symbol::Kind::kernel) symbol.parameters = read_parameters();
    while (!is_one_of(token_, {"{", ";"})) {
      if (token_.empty()) refuse("'{' or ';'");
      if (read_requirement(symbol.required) || advance() != ".pragma") continue;
      while (!token_.empty() && !accept(";")) advance();
    }
    if (accept(";")) {
      // One that is not `.extern` is declared ahead of its body, or is the name that an `.alias` defines.
      declared_.push_back(std::move(symbol));
      return;
    }
    if (symbol.kind == Symbol::Kind::kernel) contents_.kernel_bodies.push_back(text_.size() - rest_.size());
    skip_group("{", "}");
    contents_.symbols.push_back(std::move(symbol));
  }

  void add_bodiless_functions() {
    std::set<std::string> known;
    for (const Symbol& symbol : contents_.symbols) known.insert(symbol.name);
    for (Symbol& symbol : declared_) {
      if (known.insert(symbol.name).second) contents_.symbols.push_back(std::move(symbol));
    }
  }

  std::string_view text_;
  std::string_view rest_;
  std::string_view token_;  ///< Empty at the end.
  PtxContents contents_;
  std::vector<Symbol> declared_;
};

}  // namespace

PtxContents read_ptx(std::string_view ptx) {
  if (contains(ptx, {"\0", 1})) throw InputError("it is not text, so it is not PTX");
  return Reader{ptx}.read();
}

}  // namespace hotgraph::jit
