#pragma once

#include <filesystem>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "compiler/jit/reflect/vocabulary.hpp"

namespace hotgraph::jit {

struct SearchPath {
  std::filesystem::path beside_source{};
  std::vector<std::filesystem::path> user{};
  std::vector<std::filesystem::path> toolkit{};
};

struct IncludedFile {
  std::filesystem::path path;
  std::string digest;  ///< Of its contents.
  std::string stamp;
  bool is_toolkit;

  friend bool operator==(const IncludedFile&, const IncludedFile&) = default;
};

struct Includes {
  std::vector<IncludedFile> files;
  /// False when a macro names a header in a way that we cannot follow, so that `files` may lack it.
  bool is_complete = true;
  /// Built-in headers that give way to a user's file of the same name.
  std::set<std::string> replaced_builtins;
  /// The toolkit's headers that the user's own files include, by the name that they use.
  std::map<std::string, std::filesystem::path> toolkit_headers;
  std::string toolkit_conditions;  ///< The text of every `#if` and its relatives in the toolkit's files.
  /// What the user's files `#undef`, or `#define` other than right after a test of that name.
  std::set<std::string> changed_macros;
  Vocabulary vocabulary;
};

/// Finds every file that compiling `source` after the options' `preamble` could read, which NVRTC does not
/// report. Conditions are not tested, so a header inside `#if 0` counts too.
[[nodiscard]] Includes scan_includes(std::string_view preamble, std::string_view source,
                                     const SearchPath& search);

}  // namespace hotgraph::jit
