#include "compiler/jit/nvrtc/preprocessor.hpp"

#include <utility>

#include "compiler/jit/text.hpp"

namespace hotgraph::jit {
namespace {

std::string join_continued_lines(std::string_view source) {
  std::string text;
  consume(source, "\xEF\xBB\xBF");
  while (!source.empty()) {
    if (consume(source, "\\\n") || consume(source, "\\\r\n")) continue;
    const std::size_t plain = std::min(source.find('\\', 1), source.size());
    text += source.substr(0, plain);
    source.remove_prefix(plain);
  }
  return text;
}

std::size_t length_through(std::string_view text, std::string_view end, std::size_t from) {
  const std::size_t found = text.find(end, from);
  return found == nowhere ? text.size() : found + end.size();
}

/// A literal that is never closed ends with its line, as an apostrophe in skipped text does.
std::size_t literal_length(std::string_view text, char closer) {
  std::size_t at = 1;
  while (at < text.size() && text[at] != closer && text[at] != '\n') at += text[at] == '\\' ? 2 : 1;
  return std::min(at < text.size() && text[at] == closer ? at + 1 : at, text.size());
}

std::size_t word_length(std::string_view text) {
  std::size_t length = leading_word(text).size();
  const auto continues_number = [&] { return length + 1 < text.size() && text[length] == '\''; };
  while (is_digit(text[0]) && continues_number()) length += 1 + leading_word(text.substr(length + 1)).size();

  const std::string_view rest = text.substr(length);
  if (!rest.starts_with('"') || !is_one_of(text.substr(0, length), {"R", "LR", "uR", "UR", "u8R"}))
    return length;
  const std::string delimiter{rest.substr(1, rest.find('(') - 1)};
  return length_through(text, ")" + delimiter + '"', length);
}

bool expects_header_name(const Tokens& directive) {
  if (directive.size() == 1) return is_one_of(directive[0], {"include", "include_next"});
  return directive.size() > 2 && directive.back() == "(" &&
         directive[directive.size() - 2].starts_with("__has_include");
}

std::size_t token_length(std::string_view text, bool is_header_name) {
  if (is_word(text[0])) return word_length(text);
  if (text[0] == '"' || text[0] == '\'') return literal_length(text, text[0]);
  if (text[0] == '<' && is_header_name) return literal_length(text, '>');
  return text.starts_with("##") ? 2 : 1;
}

/// How much white space or comment `text` starts with, short of a line end.
std::size_t gap_length(std::string_view text) {
  if (text.starts_with("//")) return std::min(text.find('\n'), text.size());
  if (text.starts_with("/*")) return length_through(text, "*/", 2);
  return is_space(text[0]) ? 1 : 0;
}

using Definitions = std::map<std::string, std::vector<Macro>>;

constexpr int most_expansions = 1024;
constexpr int most_steps = 256;
constexpr std::size_t longest_text = 4096;

/// Expands macros under each combination of their definitions in turn, "not defined" among them.
class Expander {
 public:
  explicit Expander(const Definitions& definitions) : definitions_(definitions) {}

  /// Whether every result so far is what the preprocessor would give.
  [[nodiscard]] bool is_exact() const { return is_exact_; }

  Tokens expand(Tokens tokens) {
    for (std::size_t at = 0; at < tokens.size() && is_exact_;) {
      const Macro* macro = choose(tokens[at]);
      std::size_t end = at + 1;
      std::vector<Tokens> arguments;
      if (macro == nullptr || (macro->takes_arguments && !read_arguments(tokens, end, arguments))) {
        ++at;
        continue;
      }
      // Self-reference and variadic macros are left to the compiler.
      if (++steps_ > most_steps || arguments.size() > std::max<std::size_t>(macro->parameters.size(), 1))
        is_exact_ = false;
      arguments.resize(macro->parameters.size());
      const Tokens replacement = substitute(*macro, arguments);
      const auto place = tokens.erase(tokens.begin() + at, tokens.begin() + end);
      tokens.insert(place, replacement.begin(), replacement.end());
      if (join(tokens, "").size() > longest_text) is_exact_ = false;
    }
    return tokens;
  }

  /// Returns false after the last combination.
  bool next_combination() {
    steps_ = 0;
    while (!choices_.empty() && choices_.back().index == choices_.back().among->size()) choices_.pop_back();
    if (!choices_.empty()) ++choices_.back().index;
    return !choices_.empty();
  }

 private:
  struct Choice {
    const std::vector<Macro>* among;
    std::size_t index;  ///< One past the end for "not defined".
  };

  const Macro* choose(const std::string& name) {
    const auto found = definitions_.find(name);
    if (found == definitions_.end()) {
      // A reserved name may be one of the compiler's own macros.
      if (name.starts_with("__")) is_exact_ = false;
      return nullptr;
    }
    const std::vector<Macro>& among = found->second;
    auto choice = std::ranges::find(choices_, &among, &Choice::among);
    if (choice == choices_.end()) choice = choices_.insert(choice, {&among, 0});
    return choice->index < among.size() ? &among[choice->index] : nullptr;
  }

  static bool read_arguments(const Tokens& tokens, std::size_t& at, std::vector<Tokens>& arguments) {
    if (at == tokens.size() || tokens[at] != "(") return false;
    arguments.emplace_back();
    for (int depth = 1; ++at < tokens.size();) {
      depth += (tokens[at] == "(" ? 1 : 0) - (tokens[at] == ")" ? 1 : 0);
      if (depth == 0) {
        ++at;
        return true;
      }
      if (depth == 1 && tokens[at] == ",") {
        arguments.emplace_back();
      } else {
        arguments.back().push_back(tokens[at]);
      }
    }
    return false;
  }

  Tokens substitute(const Macro& macro, const std::vector<Tokens>& arguments) {
    Tokens result;
    const Tokens& body = macro.body;
    for (std::size_t at = 0; at < body.size(); ++at) {
      if (body[at] == "#" || body[at] == "##") continue;
      const std::string_view before = at > 0 ? std::string_view{body[at - 1]} : "";
      const bool is_pasted = before == "##" || (at + 1 < body.size() && body[at + 1] == "##");
      Tokens part{body[at]};
      if (const auto parameter = std::ranges::find(macro.parameters, body[at]);
          parameter != macro.parameters.end()) {
        part = arguments[parameter - macro.parameters.begin()];
        if (before == "#") {
          part = {'"' + join(part, "") + '"'};
        } else if (!is_pasted) {
          part = expand(std::move(part));
        }
      }
      if (is_pasted && part.empty()) is_exact_ = false;
      const bool joins = before == "##" && !result.empty() && !part.empty();
      if (joins) result.back() += part.front();
      result.insert(result.end(), part.begin() + (joins ? 1 : 0), part.end());
    }
    return result;
  }

  const Definitions& definitions_;
  std::vector<Choice> choices_;
  int steps_ = 0;
  bool is_exact_ = true;
};

bool is_header_name(const std::string& text) {
  return text.size() > 2 &&
         ((text.front() == '"' && text.back() == '"') || (text.front() == '<' && text.back() == '>'));
}

}  // namespace

LexedSource lex(std::string_view source) {
  const std::string joined = join_continued_lines(source);
  std::string_view text = joined;
  LexedSource lexed;
  bool at_line_start = true, in_directive = false;
  while (!text.empty()) {
    if (consume(text, "\n")) {
      at_line_start = true;
      in_directive = false;
    } else if (const std::size_t gap = gap_length(text); gap > 0) {
      text.remove_prefix(gap);
    } else if (at_line_start && (consume(text, "#") || consume(text, "%:"))) {
      at_line_start = false;
      in_directive = true;
      lexed.directives.emplace_back();
    } else {
      at_line_start = false;
      Tokens& tokens = in_directive ? lexed.directives.back() : lexed.code;
      const std::size_t length = token_length(text, in_directive && expects_header_name(tokens));
      tokens.emplace_back(text.substr(0, length));
      text.remove_prefix(length);
      if (in_directive && tokens.size() == 2 && tokens[0] == "define" && consume(text, "("))
        tokens.emplace_back("#(");
    }
  }
  return lexed;
}

void Macros::add(const Tokens& directive) {
  if (directive.size() < 2 || directive[0] != "define") return;
  auto token = directive.begin() + 2;
  Macro macro{.takes_arguments = token != directive.end() && *token == "#("};
  while (macro.takes_arguments && token != directive.end() && *token++ != ")") {
    if (token != directive.end() && is_identifier(*token)) macro.parameters.push_back(*token);
  }
  macro.body.assign(token, directive.end());
  std::vector<Macro>& known = definitions_[directive[1]];
  if (std::ranges::find(known, macro) == known.end()) known.push_back(std::move(macro));
}

std::optional<std::set<std::string>> Macros::header_names(const Tokens& operand) const {
  std::set<std::string> names;
  Expander expander{definitions_};
  for (int tried = 0; tried < most_expansions; ++tried) {
    std::string text = join(expander.expand(operand), "");
    if (!expander.is_exact()) break;
    if (is_header_name(text)) names.insert(std::move(text));
    if (expander.next_combination()) continue;
    // A lone name that nothing defines is an optional include that is switched off.
    if (names.empty() && operand.size() > 1) break;
    return names;
  }
  return std::nullopt;
}

}  // namespace hotgraph::jit
