#include "compiler/jit/slice/selection.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <chrono>
#include <unordered_map>
#include <unordered_set>

#include "compiler/jit/text.hpp"

namespace hotgraph::jit::slice {
namespace {

using enum Declaration::Kind;

/// The language and the toolkit's templates call these with no mention of them in the user's code.
constexpr std::string_view implicit_calls = "begin end get swap size data";

class Selector {
 public:
  Selector(const Preprocessed& program, const std::vector<Declaration>& declarations,
           const SelectionRules& rules)
      : program_(program),
        tokens_(program.tokens),
        all_(declarations),
        rules_(rules),
        is_kept_(declarations.size()) {
    result_.owners.assign(tokens_.size(), no_token);
    for (std::size_t index = 0; index < all_.size(); ++index) {
      const Declaration& declaration = all_[index];
      std::fill(result_.owners.begin() + declaration.begin, result_.owners.begin() + declaration.end, index);
      for (const std::string_view name : declaration.names) {
        ++declared_[name];
        if (declaration.is_class && !declaration.is_specialization) classes_.insert(name);
        if (declaration.is_device) device_names_.insert(name);
        if (declaration.is_class && rules.given_up.contains(index)) lost_classes_.insert(name);
      }
    }
  }

  Selection run() && {
    for (const TokenList& expression : program_.expressions) {
      for (const Token& token : expression) asked_.insert(token.text);
    }
    for (const Directive& directive : program_.directives) {
      if (directive.kind != Directive::Kind::local) continue;
      for (std::string_view rest = directive.text; !rest.empty();
           rest.remove_prefix(std::max<std::size_t>(leading_word(rest).size(), 1)))
        asked_.insert(leading_word(rest));
    }
    for (bool has_grown = true; std::exchange(has_grown, false);) {
      for (std::size_t index = all_.size(); index-- > 0;) {
        if (is_kept_[index] || !is_needed(index)) continue;
        keep(index);
        has_grown = true;
      }
    }
    for (std::size_t index = 0; index < all_.size(); ++index)
      result_.is_optional.push_back(is_optional(index));
    for (std::size_t at = 0; at < tokens_.size(); ++at) write(at);
    for (std::size_t index = 0; index < all_.size(); ++index) {
      if (is_kept_[index] && is_host_function(all_[index]) && loses_body(index))
        result_.host_functions.emplace(name_of(all_[index]), all_[index].name);
    }
    for (const Declaration& declaration : all_) {
      if (declaration.is_device && declaration.body == no_token)
        result_.host_functions.erase(name_of(declaration));
    }
    return std::move(result_);
  }

 private:
  [[nodiscard]] std::string_view name_of(const Declaration& declaration) const {
    return declaration.name == no_token ? "" : tokens_[declaration.name].text;
  }

  [[nodiscard]] bool is_host_function(const Declaration& declaration) const {
    return declaration.kind == function && !declaration.is_device;
  }

  [[nodiscard]] bool is_defaulted(const Declaration& declaration) const {
    return is_among(tokens_[declaration.end - 2].text, "default delete");
  }

  [[nodiscard]] bool is_reached(std::string_view name) const {
    return used_.contains(name) || asked_.contains(name);
  }

  /// Whether its head mentions a class that device code never meets, so that nothing there can match it.
  [[nodiscard]] bool is_about_host_class(const Declaration& declaration) const {
    const std::size_t head_end = std::min(declaration.body, declaration.end);
    const auto head = TokenSpan{tokens_}.first(head_end).subspan(std::min(declaration.name + 1, head_end));
    const auto parameters = TokenSpan{tokens_}.first(declaration.specifiers).subspan(declaration.begin);
    for (std::size_t at = 0; at < head.size() && head[at] != "=" && head[at] != ":"; ++at) {
      const std::string_view word = head[at].text;
      const bool is_parameter =
          std::ranges::count(parameters, word, &Token::text) > 0 ||
          (at > 0 && (is_identifier(head[at - 1].text) ? head[at - 1] != "const"
                                                       : is_among(head[at - 1].text, "& && * > ::")));
      if (classes_.contains(word) && !is_reached(word) && !is_parameter) return true;
    }
    return false;
  }

  /// A member that affects its class, or is called, though no code names it.
  [[nodiscard]] bool is_special_member(const Declaration& member) const {
    if (name_of(member) == "operator" || is_among(name_of(member), implicit_calls) ||
        name_of(member) == name_of(all_[member.parent]))
      return true;
    const auto head = TokenSpan{tokens_}.first(std::min(member.body, member.end)).subspan(member.begin);
    return std::ranges::any_of(
        head, [](const Token& token) { return is_among(token.text, "virtual override final"); });
  }

  [[nodiscard]] bool is_defined_constant(const Declaration& member) const {
    return std::ranges::any_of(all_, [&](const Declaration& outside) {
      return outside.kind == constant && outside.qualifier == name_of(all_[member.parent]) &&
             name_of(outside) == name_of(member);
    });
  }

  [[nodiscard]] bool is_needed_member(const Declaration& member) const {
    if (!is_kept_[member.parent]) return false;
    if (member.kind == variable) {
      // A template may test for a static member, so NVRTC must then see it, and reject it.
      const auto is_selected = [this](std::string_view name) {
        return member_names_.contains(name) || qualified_.contains(name);
      };
      return member.is_device || rules_.default_device || is_defined_constant(member) ||
             std::ranges::any_of(member.names, is_selected);
    }
    return !is_host_function(member) || is_special_member(member) || is_reached(name_of(member)) ||
           member_names_.contains(name_of(member));
  }

  [[nodiscard]] bool is_needed(std::size_t index) const {
    const Declaration& declaration = all_[index];
    if (rules_.given_up.contains(index) || is_lost_class(declaration)) return false;
    if (declaration.parent != no_token) return is_needed_member(declaration);
    if (lost_classes_.contains(declaration.qualifier)) return false;
    if (classes_.contains(declaration.qualifier)) {
      // Defined outside its class.
      if (declaration.is_device && rules_.is_relocatable) return true;
      if (!is_reached(declaration.qualifier)) return false;
      if (!is_host_function(declaration)) return declaration.kind != variable || declaration.is_device;
      if (!declaration.is_constexpr && !declaration.is_specialization && !rules_.default_device) return false;
      return is_reached(name_of(declaration)) || member_names_.contains(name_of(declaration)) ||
             name_of(declaration) == "operator";
    }
    if (declaration.is_device) return true;
    if (declaration.is_specialization && declaration.name != no_token &&
        is_among(declaration.outermost, "std cub cuda thrust cooperative_groups nvcuda")) {
      // The library may use it by itself.
      const bool is_in_use = declaration.outermost == "std" ? name_of(declaration).starts_with("tuple_")
                                                            : is_reached(declaration.outermost);
      if (is_about_host_class(declaration)) return false;
      if (is_in_use && declaration.kind != instantiation) return true;
    }
    const bool is_named =
        std::ranges::any_of(declaration.names, [this](std::string_view name) { return is_reached(name); });
    switch (declaration.kind) {
      case function:
        if (name_of(declaration) == "operator") return !is_about_host_class(declaration);
        if (declaration.is_constexpr) return is_named || is_among(name_of(declaration), implicit_calls);
        return name_of(declaration) != "main" &&
               (used_.contains(name_of(declaration)) || (rules_.default_device && is_named));
      case variable:
        return is_named && rules_.default_device;
      case instantiation:
        return declaration.names.empty()                 ? false
               : classes_.contains(name_of(declaration)) ? is_named && rules_.is_relocatable
                                                         : device_names_.contains(name_of(declaration));
      case directive:
        return !is_host_directive(declaration);
      case type:
      case constant:
        return is_named;
      default:
        return true;
    }
  }

  /// `using namespace std::chrono`, or that of Thrust, which is included only for code that names it.
  [[nodiscard]] bool is_host_directive(const Declaration& directive) const {
    const std::string text = spell(TokenSpan{tokens_}.first(directive.end).subspan(directive.begin));
    return contains(text, " std::") || contains(text, " thrust");
  }

  /// Whether every use of it is an error once it is gone. A use of a specialization would go to its template.
  [[nodiscard]] bool is_optional(std::size_t index) const {
    const Declaration& declaration = all_[index];
    const std::string_view name = name_of(declaration);
    if (!is_kept_[index] || declaration.is_device || declaration.is_specialization ||
        classes_.contains(declaration.qualifier))
      return false;
    if (declaration.kind != function)
      return declaration.parent == no_token && declaration.kind != other && declaration.kind != instantiation;
    if (declaration.parent != no_token && is_special_member(declaration) && !is_among(name, implicit_calls))
      return false;
    return name != "operator" && !called_.contains(name) && !qualified_.contains(name) &&
           !classes_.contains(name);
  }

  /// The definition or a forward declaration of a class that was given up, other than a template.
  [[nodiscard]] bool is_lost_class(const Declaration& declaration) const {
    if (declaration.kind != type || declaration.parent != no_token ||
        !lost_classes_.contains(name_of(declaration)) || tokens_[declaration.begin] == "template")
      return false;
    return declaration.name > declaration.begin &&
           is_among(tokens_[declaration.name - 1].text, "class struct union") &&
           is_among(tokens_[declaration.name + 1].text, "{ : ; final");
  }

  /// Where a kept declaration is cut short by a `;`, or else its end.
  [[nodiscard]] std::size_t cut_of(std::size_t index) const {
    const Declaration& declaration = all_[index];
    if (!is_host_function(declaration) || declaration.body == no_token || declaration.is_constexpr ||
        rules_.default_device)
      return declaration.end;
    // A `__shared__` or `__constant__` variable may have an empty constructor, wherever that runs.
    const bool is_empty_constructor = declaration.parent != no_token &&
                                      declaration.body + 2 == declaration.end &&
                                      name_of(declaration) == name_of(all_[declaration.parent]);
    return is_empty_constructor ? declaration.end : declaration.body;
  }

  [[nodiscard]] bool loses_body(std::size_t index) const {
    const Declaration& host = all_[index];
    return !host.is_constexpr && !rules_.default_device &&
           (host.body == no_token || cut_of(index) < host.end);
  }

  void keep(std::size_t index) {
    is_kept_[index] = true;
    const Declaration& declaration = all_[index];
    for (std::size_t at = declaration.begin, cut = cut_of(index); at < cut; ++at) {
      const std::string_view word = tokens_[at].text;
      if (result_.owners[at] != index || !is_word(word[0]) ||
          (at == declaration.name && declaration.kind == function))
        continue;
      const bool is_member = at > 0 && (tokens_[at - 1] == "." || tokens_[at - 1] == "->") &&
                             !(declaration.kind == function && at < declaration.body);
      if (at > 1 && tokens_[at - 2] == "friend" && tokens_[at + 1] == ";")
        continue;  // It needs no declaration.
      (is_member ? member_names_ : used_).insert(word);
      if (at > 0 && tokens_[at - 1] == "::") qualified_.insert(word);
      if (at + 1 < tokens_.size() && is_among(tokens_[at + 1].text, "( <")) called_.insert(word);
    }
  }

  void add(std::size_t at, std::initializer_list<std::string_view> words) {
    for (const std::string_view word : words) {
      result_.tokens.push_back({.text = word, .place = tokens_[at].place, .is_expanded = true});
      result_.origins.push_back(at);
    }
  }

  /// A name that is dropped from an inner scope must go on hiding those of outer ones.
  void hide_names(std::size_t index) {
    const Declaration& declaration = all_[index];
    const bool is_member = declaration.parent != no_token;
    if (is_lost_class(declaration)) {
      // Pointers and references to it still compile. An incomplete class would also pass for one with no
      // members.
      const std::string_view tag = result_.texts.keep(fmt::format("__host_{}", name_of(declaration)));
      return add(declaration.begin,
                 {"typedef", "::__hotgraph::__host_only<struct", tag, ">", name_of(declaration), ";"});
    }
    if (is_member ? !is_kept_[declaration.parent]
                  : declaration.outermost.empty() || !declaration.qualifier.empty())
      return;
    if (declaration.kind != variable && !rules_.given_up.contains(index)) return;
    for (const std::string_view name : declaration.names) {
      if (!is_reached(name) || (declaration.kind == function && declared_.at(name) > 1)) continue;
      if (is_member) {
        add(declaration.begin, {"struct", name, ";"});
      } else {
        add(declaration.begin, {"namespace", name, "{", "}"});
      }
    }
  }

  void write(std::size_t at) {
    const std::size_t index = result_.owners[at];
    const bool is_kept = index == no_token || (is_kept_[index] && at < cut_of(index));
    if (tokens_[at].text.starts_with(doubt_prefix) && (is_kept || !is_enclosed(at, index))) {
      refuse(
          tokens_[at].place,
          fmt::format(
              "device code may depend on macro '{}', which only the host's compiler and headers can define",
              tokens_[at].text.substr(doubt_prefix.size())));
    }
    if (index != no_token && !is_kept_[index] && at == all_[index].begin) hide_names(index);
    if (index != no_token && is_kept_[index] && at == cut_of(index)) add(at, {";"});
    if (!is_kept || (index != no_token && !adapt(at, index))) {
      result_.omits_code = result_.omits_code || (index != no_token && is_among_host_code(all_[index]));
      return;
    }
    result_.tokens.push_back(tokens_[at]);
    result_.origins.push_back(at);
  }

  [[nodiscard]] bool is_among_host_code(const Declaration& declaration) const {
    return declaration.kind == variable || (is_host_function(declaration) && declaration.body != no_token &&
                                            tokens_[declaration.begin] != "static");
  }

  /// Turns a host function's head into a device function's. Returns whether the token stays.
  bool adapt(std::size_t at, std::size_t index) {
    const Declaration& declaration = all_[index];
    const std::string_view word = tokens_[at].text;
    if (declaration.kind == type && at == declaration.specifiers && declaration.body != no_token)
      return word != "static";
    // nvcc folds `const float b = 2 * a;`, for which NVRTC needs both to be `constexpr`.
    if (declaration.kind == constant && word == "const" && at < declaration.name &&
        is_plain_constant(declaration)) {
      add(at, {"constexpr"});
      return false;
    }
    // NVRTC would take a constant that another file defines for a zero. It rejects a host variable.
    if (declaration.kind == variable && declaration.parent != no_token && word == "const" &&
        !declaration.is_device)
      return is_defined_constant(declaration);
    if (!is_host_function(declaration)) return true;
    if (at == declaration.specifiers && !is_defaulted(declaration)) add(at, {"__device__"});
    // `int n(size);` looks like a function, and must not become a device variable.
    if (at + 1 == declaration.end && word == ";" && tokens_[at - 1] == ")" &&
        declaration.parent == no_token && is_bare(declaration))
      add(at, {"noexcept", "(", "false", ")"});
    if (at >= declaration.name) return true;
    // An inline or static function must be defined even if its caller is never called.
    const bool is_linkage = is_among(word, "inline __inline __inline__ __forceinline__") ||
                            (word == "static" && declaration.parent == no_token);
    return word != "__host__" && !(loses_body(index) && is_linkage && !is_defaulted(declaration));
  }

  [[nodiscard]] bool is_plain_constant(const Declaration& declaration) const {
    const auto head = TokenSpan{tokens_}.first(declaration.name).subspan(declaration.begin);
    const auto is_plain = [](const Token& token) { return is_identifier(token.text) && token != "extern"; };
    return !declaration.is_device && !declaration.is_constexpr && std::ranges::all_of(head, is_plain);
  }

  /// Whether nothing but the parameters follows its name.
  [[nodiscard]] bool is_bare(const Declaration& declaration) const {
    int depth = 0;
    for (std::size_t at = declaration.name + 1; at + 2 < declaration.end; ++at) {
      depth += (tokens_[at] == "(" ? 1 : 0) - (tokens_[at] == ")" ? 1 : 0);
      if (depth == 0) return false;
    }
    return true;
  }

  /// Whether a dropped token is inside brackets or an initializer that are dropped with it.
  [[nodiscard]] bool is_enclosed(std::size_t at, std::size_t index) const {
    const Declaration& declaration = all_[index];
    if (declaration.parent != no_token && !is_kept_[declaration.parent]) return true;
    int depth = 0;
    for (const Token& token : TokenSpan{tokens_}.first(at).subspan(declaration.begin)) {
      if (depth == 0 && token == "=") return true;
      depth += (is_among(token.text, "( [ {") ? 1 : 0) - (is_among(token.text, ") ] }") ? 1 : 0);
    }
    return depth > 0;
  }

  using Names = std::unordered_set<std::string_view>;

  const Preprocessed& program_;
  const TokenList& tokens_;
  const std::vector<Declaration>& all_;
  const SelectionRules& rules_;
  Selection result_;
  std::vector<bool> is_kept_;
  std::unordered_map<std::string_view, int> declared_;  ///< How often.
  Names classes_, lost_classes_, device_names_;
  Names asked_;         ///< By name expressions and pragmas, which cannot mean a host function.
  Names used_;          ///< In the kept code, other than after `.` or `->`.
  Names member_names_;  ///< After those.
  Names qualified_;     ///< After `::`.
  Names called_;
};

}  // namespace

Selection select_device_code(const Preprocessed& program, const std::vector<Declaration>& declarations,
                             const SelectionRules& rules) {
  return Selector{program, declarations, rules}.run();
}

}  // namespace hotgraph::jit::slice
