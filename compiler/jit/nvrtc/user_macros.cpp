#include "compiler/jit/nvrtc/includes.hpp"

#include <fmt/core.h>

#include <map>
#include <utility>

#include "compiler/jit/text.hpp"

namespace hotgraph::jit {
namespace {

constexpr const char* macros_header_name = "__hotgraph_macros.h";

bool configures_nvrtc(std::string_view name) {
  return name.starts_with('_') || name.starts_with("CUDA_") || name == "NDEBUG";
}

bool has_word(std::string_view text, std::string_view word) {
  for (std::size_t at = text.find(word); at != nowhere; at = text.find(word, at + 1)) {
    if ((at == 0 || !is_word(text[at - 1])) && leading_word(text.substr(at)) == word) return true;
  }
  return false;
}

/// A header of the same name as the toolkit's, which includes that with the macros undefined. NVRTC has no
/// `#pragma push_macro`, so the outermost of these defines them again.
std::string shield(const std::filesystem::path& file, const std::map<std::string, std::string>& macros) {
  std::string before, after;
  for (const auto& [name, definition] : macros) {
    before += fmt::format("#undef {}\n", name);
    after += definition;
  }
  return fmt::format(R"(#ifdef __hotgraph_in_toolkit
#include "{0}"
#else
#define __hotgraph_in_toolkit
{1}#include "{0}"
#undef __hotgraph_in_toolkit
{2}#endif
)",
                     file.string(), before, after);
}

}  // namespace

void confine_user_macros(Program& program, const Includes& includes) {
  std::string definitions, removals;
  std::map<std::string, std::string> hidden;
  std::vector<std::string> options, removed;
  for (std::string& option : program.options) {
    std::string_view macro = option;
    const bool defines = consume(macro, "-D");
    const std::string_view name = defines || consume(macro, "-U") ? leading_word(macro) : "";
    if (!is_identifier(name) || configures_nvrtc(name)) {
      options.push_back(std::move(option));
    } else if (defines) {
      const std::string definition = fmt::format("#undef {}\n{}", name, macro_directive(macro));
      definitions += definition;
      if (!has_word(includes.toolkit_conditions, name) &&
          !includes.changed_macros.contains(std::string{name}))
        hidden[std::string{name}] = definition;
    } else {
      removals += fmt::format("#undef {}\n", name);
      removed.emplace_back(name);
    }
  }
  if (!definitions.empty() || !removals.empty()) {
    program.headers[macros_header_name] = definitions + removals;
    // After the first option, which includes the type probes, and before the user's own `--pre-include`s.
    options.insert(options.begin() + 1, fmt::format("--pre-include={}", macros_header_name));
  }
  program.options = std::move(options);
  for (const std::string& name : removed) hidden.erase(name);
  if (hidden.empty()) return;
  for (const auto& [name, path] : includes.toolkit_headers)
    program.headers.emplace(name, shield(path, hidden));
}

std::string take_macros_and_includes(Program& program) {
  std::string definitions, removals, includes;
  std::erase_if(program.options, [&](std::string_view option) {
    if (consume(option, "--pre-include=")) {
      if (program.headers.contains(std::string{option}) && option.starts_with("__hotgraph")) return false;
      includes += fmt::format("#include <{}>\n", option);
      return true;
    }
    if (consume(option, "-D")) {
      definitions += macro_directive(option);
    } else if (consume(option, "-U")) {
      removals += fmt::format("#undef {} /**/\n", option);
    } else {
      return false;
    }
    return !configures_nvrtc(option.substr(0, option.find('=')));
  });
  return definitions + removals + includes;
}

std::string macro_directive(std::string_view macro) {
  const std::size_t equals = macro.find('=');
  // The comment keeps a backslash at the end from joining the next line.
  return fmt::format("#define {} {} /**/\n", macro.substr(0, equals),
                     equals == nowhere ? "1" : macro.substr(equals + 1));
}

}  // namespace hotgraph::jit
