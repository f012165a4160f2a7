#pragma once

#include <map>
#include <set>
#include <vector>

#include "compiler/jit/slice/declarations.hpp"
#include "compiler/jit/slice/preprocess.hpp"

namespace hotgraph::jit::slice {

struct SelectionRules {
  bool is_relocatable{};  ///< Another unit may call any device function.
  bool default_device{};  ///< NVRTC's `-default-device`: there is no host code.
  /// Declarations that did not compile, by index. They are dropped, in a way that makes any use of them an
  /// error.
  std::set<std::size_t> given_up{};
};

/// The part of a program that device code can observe.
struct Selection {
  TokenList tokens{};
  TextStore texts{};                   ///< Of the tokens that were made up.
  std::vector<std::size_t> origins{};  ///< For each token, the index of the one that it is, or stands before.
  std::vector<std::size_t>
      owners{};  ///< For each token of the program, its innermost declaration or `no_token`.
  /// For each declaration: it may be here only because device code has another use for its name.
  std::vector<bool> is_optional{};
  /// The functions that lost their bodies: the token of each name, unless a device function of that name is
  /// only declared.
  std::map<std::string_view, std::size_t> host_functions{};
  bool omits_code{};
};

/// Keeps all device functions and variables, and every declaration whose name they can reach. A host function
/// that could take part in overload resolution stays, as a device function with no body: a call to it then
/// fails to link, and cannot go to another overload. Throws `Refusal` when a doubt could matter.
[[nodiscard]] Selection select_device_code(const Preprocessed& program,
                                           const std::vector<Declaration>& declarations,
                                           const SelectionRules& rules);

}  // namespace hotgraph::jit::slice
