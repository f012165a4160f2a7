#include "compiler/jit/slice/declarations.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <iterator>

#include "compiler/jit/text.hpp"

namespace hotgraph::jit::slice {
namespace {

using enum Declaration::Kind;

constexpr std::size_t deepest_brackets = 256;
constexpr std::string_view memory_spaces = "__device__ __global__ __constant__ __shared__ __managed__";
/// The parentheses after these are no parameter list.
constexpr std::string_view attribute_words =
    "__attribute__ __attribute __declspec __launch_bounds__ __maxnreg__ __cluster_dims__ __block_size__ "
    "__align__ "
    "__builtin_align__ alignas _Alignas decltype typeof __typeof__ noexcept throw asm __asm__ requires "
    "explicit";
constexpr std::string_view type_words =
    "void bool char short int long float double signed unsigned auto const volatile constexpr static extern "
    "inline "
    "typedef mutable register thread_local typename final __restrict__ __restrict";
/// The toolkit's macros are not expanded, and one of these could stand for anything.
constexpr std::string_view opaque_macros = "_CCCL_ _LIBCUDACXX_ CUB_ THRUST_ _CG_ __CUDA_HOSTDEVICE";

class DeclarationFinder {
 public:
  explicit DeclarationFinder(const TokenList& tokens) : tokens_(tokens), partner_(tokens.size()) {}

  std::vector<Declaration> run() && {
    match_brackets();
    read_scope(0, tokens_.size(), no_token, {});
    return std::move(found_);
  }

 private:
  /// What the tokens of one declaration have shown so far.
  struct Reading {
    Declaration declaration;
    std::size_t last_name = no_token;  ///< What the declarator would be called if it ended here.
    std::size_t class_key = no_token;
    std::size_t parameters = no_token;  ///< A function's `(`.
    std::string_view first_qualifier{};
    bool ends_in_arguments{};  ///< The last name has template arguments.
    bool is_alias{}, is_static{}, is_extern{}, is_const{}, has_initializer{}, is_opaque{};
  };

  [[nodiscard]] std::string_view text(std::size_t at) const {
    return at < tokens_.size() ? tokens_[at].text : "";
  }
  [[nodiscard]] bool opens(std::size_t at) const {
    return text(at) == "(" || text(at) == "[" || text(at) == "{";
  }
  /// The next token at the same depth.
  [[nodiscard]] std::size_t next(std::size_t at) const { return (opens(at) ? partner_[at] : at) + 1; }
  [[nodiscard]] bool is_name(std::size_t at) const {
    return is_identifier(text(at)) && !is_among(text(at), type_words) && !is_among(text(at), memory_spaces);
  }

  void match_brackets() {
    std::vector<std::size_t> open;
    for (std::size_t at = 0; at < tokens_.size(); ++at) {
      if (opens(at)) open.push_back(at);
      if (open.size() > deepest_brackets) refuse(tokens_[at].place, "brackets nest too deeply");
      const std::string_view opener = text(at) == ")"   ? "("
                                      : text(at) == "]" ? "["
                                      : text(at) == "}" ? "{"
                                                        : "";
      if (opener.empty()) continue;
      if (open.empty() || text(open.back()) != opener)
        refuse(tokens_[at].place, fmt::format("this '{}' closes nothing", text(at)));
      partner_[open.back()] = at;
      open.pop_back();
    }
    if (!open.empty())
      refuse(tokens_[open.back()].place, fmt::format("this '{}' is never closed", text(open.back())));
  }

  /// The token after the `>` that closes the `<` at `at`. A `<` after anything but a name compares.
  [[nodiscard]] std::size_t after_angles(std::size_t at, std::size_t end) const {
    const std::size_t open = at;
    for (int depth = 0; at < end && text(at) != ";"; at = next(at)) {
      if (text(at) == "<" && (at == open || is_identifier(text(at - 1)))) ++depth;
      depth -= text(at) == ">" ? 1 : text(at) == ">>" ? 2 : 0;
      if (depth <= 0) return at + 1;
    }
    refuse(tokens_[open].place, "cannot find the '>' that closes this '<'; put comparisons in parentheses");
  }

  [[nodiscard]] std::size_t after_attributes(std::size_t at) const {
    while (true) {
      if (text(at) == "[" && text(at + 1) == "[") {
        at = next(at);
      } else if (text(at + 1) == "(" && is_among(text(at), attribute_words)) {
        at = next(at + 1);
      } else {
        return at;
      }
    }
  }

  [[nodiscard]] std::size_t find(std::size_t at, std::size_t end, std::string_view words) const {
    while (at < end && !is_among(text(at), words)) at = next(at);
    return at;
  }

  void read_scope(std::size_t at, std::size_t end, std::size_t parent, std::string_view outermost) {
    while (at < end) {
      const std::size_t word = text(at) == "inline" ? at + 1 : at;
      const bool is_linkage = text(at) == "extern" && text(at + 1).starts_with('"') && text(at + 2) == "{";
      if (is_linkage || text(word) == "namespace") {
        if (const std::size_t open = find(at, end, "{ ="); text(open) == "{") {
          const bool is_first = outermost.empty() && !is_linkage;
          read_scope(open + 1, partner_[open], parent, is_first ? text(word + 1) : outermost);
          at = next(open);
          continue;
        }
      }
      if (text(at) == ";" || (text(at + 1) == ":" && is_among(text(at), "public private protected"))) {
        at += text(at) == ";" ? 1 : 2;
      } else {
        at = read_declaration({.begin = at, .parent = parent, .outermost = outermost}, end);
      }
    }
  }

  /// Returns its end.
  std::size_t read_declaration(Declaration start, std::size_t end) {
    std::size_t at = start.begin;
    if (text(at) == "extern" && text(at + 1).starts_with('"')) at += 2;
    while (text(at) == "template" && text(at + 1) == "<") {
      start.is_specialization = start.is_specialization || text(at + 2) == ">";
      at = after_angles(at + 1, end);
    }
    while (text(at) == "[" && text(at + 1) == "[") at = next(at);
    start.specifiers = at;
    if (is_among(text(at), "using namespace static_assert concept asm"))
      return read_simple(std::move(start), end);

    const bool instantiates = text(at) == "template" || (text(at) == "extern" && text(at + 1) == "template");
    if (instantiates) at += text(at) == "extern" ? 2 : 1;
    Reading reading{std::move(start)};
    while (at < end && text(at) != ";" && reading.parameters == no_token) at = read_token(reading, at, end);
    Declaration& declaration = reading.declaration;
    declaration.end =
        reading.parameters != no_token ? read_function_rest(reading, end) : std::min(at + 1, end);
    if (reading.parameters == no_token) add_name(reading);
    if (text(declaration.end - 1) != ";" && (reading.parameters == no_token || declaration.body == no_token))
      refuse(tokens_[declaration.end - 1].place, "expected a \";\"");
    if (reading.ends_in_arguments && reading.parameters == no_token) declaration.is_specialization = true;
    declaration.kind = reading.is_opaque ? other : instantiates ? instantiation : kind_of(reading);
    const std::size_t after = declaration.end;
    record(std::move(reading));
    return after;
  }

  std::size_t read_simple(Declaration declaration, std::size_t end) {
    const std::size_t at = declaration.specifiers, last = find(at, end, ";");
    if (last >= end) refuse(tokens_[end - 1].place, "expected a \";\"");
    declaration.end = last + 1;
    if (text(at) == "static_assert") {
      declaration.kind = assertion;
    } else if (text(at + 1) == "namespace" || text(at + 1) == "enum") {
      declaration.kind = directive;
    } else if (text(at) != "asm") {
      const bool is_alias = text(after_attributes(at + 2)) == "=";
      // `using a::b, a::c;` has several names, and `using a::operator+;` has none.
      for (std::size_t name = at + 1; name < last; name = next(name)) {
        if (is_alias ? name != at + 1 : !is_among(text(name + 1), ", ;") || !is_name(name)) continue;
        declaration.name = std::min(declaration.name, name);
        declaration.names.push_back(text(name));
      }
      declaration.kind = declaration.names.empty() ? directive : type;
    }
    if (declaration.parent != no_token) declaration.kind = other;
    found_.push_back(std::move(declaration));
    return found_.back().end;
  }

  void add_name(Reading& reading) const {
    const std::size_t name = std::exchange(reading.last_name, no_token);
    if (name == no_token) return;
    reading.declaration.names.push_back(text(name));
    reading.declaration.name = std::min(reading.declaration.name, name);
  }

  /// Reads `a::b<c>::d`, and returns the token after it.
  std::size_t read_name(Reading& reading, std::size_t at, std::size_t end) const {
    std::string_view first, qualifier;
    bool has_arguments = false;
    while (true) {
      if (text(at) == "~" || text(at) == "template") ++at;
      if (!is_identifier(text(at))) break;
      reading.last_name = at++;
      if (text(at - 1) == "operator") {
        at = find(text(at) == "(" ? at + 2 : at, end, "( ;");
        break;
      }
      has_arguments = text(at) == "<";
      if (has_arguments) at = after_angles(at, end);
      if (text(at) != "::" || text(at + 1) == "*" || at + 1 >= end) break;
      qualifier = text(reading.last_name);
      if (first.empty()) first = qualifier;
      ++at;
    }
    Declaration& declaration = reading.declaration;
    declaration.qualifier = qualifier;
    reading.first_qualifier = first;
    reading.ends_in_arguments = has_arguments;
    return at;
  }

  std::size_t read_token(Reading& reading, std::size_t at, std::size_t end) const {
    Declaration& declaration = reading.declaration;
    const std::string_view word = text(at);
    if (const std::size_t after = after_attributes(at); after != at) return after;
    if (is_among(word, "struct class union enum")) return read_class(reading, at, end);
    declaration.is_device = declaration.is_device || is_among(word, memory_spaces);
    declaration.is_constexpr = declaration.is_constexpr || word == "constexpr" || word == "consteval";
    reading.is_alias = reading.is_alias || word == "typedef";
    reading.is_static = reading.is_static || word == "static";
    reading.is_extern = reading.is_extern || word == "extern";
    reading.is_const = word == "const" || (reading.is_const && !is_among(word, "* & &&"));
    reading.is_opaque =
        reading.is_opaque || is_among(word, "template namespace") || starts_with_any(word, opaque_macros);
    if (is_name(at) || word == "~") return read_name(reading, at, end);

    if (word == "(") {
      const bool is_grouped = is_among(text(at + 1), "* &") ||
                              (text(at + 2) == "::" && text(at + 3) == "*") ||
                              (text(at + 2) == "*" && text(next(at)) == "(");
      if (is_grouped) {
        // `void (*name)(int)`, `void (*name[2])(int)`
        for (std::size_t inner = at + 1; inner < partner_[at]; inner = next(inner)) {
          if (is_name(inner)) reading.last_name = inner;
          reading.is_const = text(inner) == "const" || (reading.is_const && text(inner) != "*");
        }
        add_name(reading);
      } else if (reading.last_name != no_token && declaration.names.empty() && !reading.is_alias &&
                 !initializes(reading, at)) {
        reading.parameters = at;
        add_name(reading);
      } else {
        reading.has_initializer = true;
      }
    }
    if (is_among(word, ", = [ { ( :")) add_name(reading);
    reading.has_initializer = reading.has_initializer || word == "=" || word == "{";
    if (word != "=") return next(at);
    // A comma may separate template arguments, unless a declarator follows it.
    for (++at; at < end && text(at) != ";"; at = next(at)) {
      reading.is_opaque = reading.is_opaque || text(at) == "__global__";  // A `;` is missing.
      if (text(at) != ",") continue;
      const std::size_t name = text(at + 1) == "*" ? at + 2 : at + 1;
      if (is_name(name) && is_among(text(name + 1), "= ; , [ { (")) break;
    }
    return at;
  }

  /// Whether the parentheses at `open` hold a variable's initializer, as in `dim3 block(16, 16);`.
  [[nodiscard]] bool initializes(const Reading& reading, std::size_t open) const {
    if (reading.declaration.parent != no_token || !is_among(text(next(open)), "; ,")) return false;
    const std::string_view first = text(open + 1);
    if (is_digit(first[0]) || contains("\"'-({", first.substr(0, 1)) || is_among(first, "true false nullptr"))
      return true;
    // Few functions return a `const` value, or are `constexpr` with no body.
    return (reading.is_const || reading.declaration.is_constexpr) && first != ")" &&
           !is_among(first, type_words) && !is_identifier(text(open + 2));
  }

  std::size_t read_class(Reading& reading, std::size_t key, std::size_t end) const {
    Declaration& declaration = reading.declaration;
    std::size_t at = after_attributes(is_among(text(key + 1), "class struct") ? key + 2 : key + 1);
    if (text(at) == "__device_builtin__") at = after_attributes(at + 1);
    if (text(at) == "::") ++at;
    reading.ends_in_arguments = false;
    reading.last_name = no_token;
    if (is_name(at)) at = read_name(reading, at, end);
    if (text(at) == "final") ++at;
    if (!is_among(text(at), "{ : ;")) return at;  // It only names the type of something.
    reading.class_key = key;
    declaration.is_specialization = declaration.is_specialization || reading.ends_in_arguments;
    add_name(reading);
    at = find(at, end, "{ ;");
    if (text(at) != "{") return at;
    declaration.body = at;
    declaration.body_end = next(at);
    declaration.is_class = text(key) != "enum";
    if (declaration.is_class || is_among(text(key + 1), "class struct")) return next(at);
    for (std::size_t name = at + 1; name < partner_[at]; name = find(name, partner_[at], ",") + 1)
      declaration.names.push_back(text(name));
    return next(at);
  }

  /// Reads what follows the parameters, and returns the function's end.
  std::size_t read_function_rest(Reading& reading, std::size_t end) const {
    Declaration& declaration = reading.declaration;
    std::size_t at = next(reading.parameters);
    for (; at < end && text(at) != ";"; at = next(at)) {
      declaration.is_device = declaration.is_device || is_among(text(at), memory_spaces);
      reading.is_opaque =
          reading.is_opaque || (is_among(text(at), "namespace struct class") && declaration.body == no_token);
      if (is_among(text(at), ": try {")) declaration.body = std::min(declaration.body, at);
      // A brace after a name or template arguments initializes a member.
      const bool is_in_initializers = at > declaration.body && find(declaration.body, at, ":") < at;
      if (text(at) != "{" || (is_in_initializers && !is_among(text(at - 1), ") } ..."))) continue;
      if (text(next(at)) != "catch") return declaration.body_end = next(at);
    }
    declaration.body = no_token;
    return std::min(at + 1, end);
  }

  [[nodiscard]] Declaration::Kind kind_of(const Reading& reading) const {
    const Declaration& declaration = reading.declaration;
    if (reading.parameters != no_token) return function;
    const bool has_value = declaration.is_constexpr || (reading.is_const && reading.has_initializer);
    if (declaration.parent != no_token && (!reading.is_static || has_value)) return other;
    if (declaration.parent != no_token) return variable;
    if (reading.is_alias) return type;
    const bool is_constant =
        (declaration.is_constexpr || reading.is_const) && (reading.has_initializer || !reading.is_extern);
    if (reading.class_key != no_token && (is_constant || !declaration.is_device)) return type;
    const bool lacks_type =
        declaration.name == declaration.specifiers && is_among(text(declaration.name + 1), "; =");
    if (declaration.names.empty() || lacks_type) return other;
    return is_constant ? constant : variable;
  }

  void record(Reading reading) {
    Declaration& declaration = reading.declaration;
    if (declaration.outermost.empty() && !declaration.qualifier.empty())
      declaration.outermost = reading.first_qualifier;
    // `struct A {...} a;` is a type and a host variable, and only the first can stay.
    std::optional<Declaration> object;
    if (declaration.kind == type && declaration.body != no_token && !reading.is_alias && !reading.is_const &&
        !declaration.is_constexpr && text(after_attributes(declaration.body_end)) != ";") {
      object = {.kind = variable,
                .begin = after_attributes(declaration.body_end),
                .end = declaration.end - 1,
                .parent = declaration.parent};
      const auto is_object = [&](std::string_view name) {
        return std::ranges::count(TokenSpan{tokens_}.subspan(object->begin, declaration.end - object->begin),
                                  name.data(), [](const Token& token) { return token.text.data(); }) > 0;
      };
      std::ranges::copy_if(declaration.names, std::back_inserter(object->names), is_object);
      std::erase_if(declaration.names, is_object);
      object->specifiers = object->begin;
      object->end = std::max(object->end, object->begin);
    }
    const std::size_t index = found_.size(), body = declaration.body;
    const bool has_members = declaration.is_class && body != no_token && declaration.kind != function;
    found_.push_back(std::move(declaration));
    if (has_members) read_scope(body + 1, partner_[body], index, {});
    if (object) found_.push_back(std::move(*object));
  }

  const TokenList& tokens_;
  std::vector<std::size_t> partner_;  ///< Of each opening bracket.
  std::vector<Declaration> found_;
};

}  // namespace

std::vector<Declaration> find_declarations(const TokenList& tokens) {
  return DeclarationFinder{tokens}.run();
}

}  // namespace hotgraph::jit::slice
