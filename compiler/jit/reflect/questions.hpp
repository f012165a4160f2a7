#pragma once

#include <string>
#include <vector>

#include "compiler/jit/module_request.hpp"
#include "compiler/jit/reflect/names.hpp"
#include "compiler/jit/reflect/vocabulary.hpp"
#include "compiler/jit/unit.hpp"

namespace hotgraph::jit {

/// A requested name that NVRTC is asked about while it compiles a unit.
struct Question {
  bool is_kernel{};
  std::string requested{};
  Name name{};
  std::size_t separate_parameters{};  ///< How many to probe one by one; 0 for one probe of them all.

  /// The name expressions that give its symbol and its type.
  [[nodiscard]] std::string address() const;
  [[nodiscard]] std::vector<std::string> probes() const;
};

struct Answer {
  std::string symbol{};
  std::string probe_symbols{};  ///< With spaces between them.
  std::string error{};          ///< NVRTC's words, when it refused the question.
};

/// NVRTC reports an unknown identifier once. Each later expression with it only gets an error of this kind.
[[nodiscard]] bool gives_no_cause(const std::string& error);

/// The requested names that the unit's text could declare, in a fixed order.
[[nodiscard]] std::vector<Question> first_questions(const ModuleRequest& module,
                                                    const Vocabulary& vocabulary);

/// Adds what the compiled unit shows to be worth asking: a kernel that its text hid, a cast for the one
/// kernel among a name's overloads, or a long signature in pieces. Returns whether anything changed.
bool refine_questions(std::vector<Question>& questions, const ModuleRequest& module, const Unit& unit);

/// Enters an answer in the unit's `kernels`, `variables` or `unusable`, unless it does not know the name.
void record_answer(const Question& question, const Answer& answer, Unit& unit);

}  // namespace hotgraph::jit
