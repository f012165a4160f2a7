#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "engine/tune/starting_state.hpp"
#include "engine/tune/trial_graph.hpp"

namespace hotgraph::detail {

/// Judges the results of a tuning's launches: by the pipeline's `checks`, or else by the defaults' outputs.
class ResultVerifier {
 public:
  ResultVerifier(TrialGraph& trial, double rtol);

  /// Whether `verify` needs a `take_reference` first.
  [[nodiscard]] bool needs_reference() const { return !has_checks_ && !outputs_.empty(); }
  [[nodiscard]] bool is_blind() const { return !has_checks_ && outputs_.empty(); }
  /// Keeps the outputs as they are now. Returns a note for each that would let a wrong point pass.
  [[nodiscard]] std::vector<std::string> take_reference();
  /// Throws `InputError`, with the reason, if the buffers are wrong.
  void verify();

 private:
  /// Numbers of one type at the same place in each element of a buffer: the element, or a struct's member.
  struct Numbers {
    std::string member;
    std::size_t offset{};
    ElementType type{};
    std::size_t count{};
    double largest{};  ///< The largest finite magnitude among them, in the whole buffer.
  };
  struct Known {
    std::string name;
    Array array;
    std::vector<Numbers> numbers{};
  };

  static void list_members(const StructType& structure, const std::string& path, std::size_t offset,
                           std::vector<Numbers>& numbers);
  [[nodiscard]] bool has_same_bits(const Known& known);
  void compare(const Known& expected, const Array& got) const;
  void run_checks();

  TrialGraph& trial_;
  double rtol_;
  bool has_checks_{};
  std::vector<std::string> outputs_;
  /// Results that are right: the defaults' outputs, or the buffers with which the checks last passed. Most
  /// points give the same bits, and comparing those is far quicker than testing each element.
  std::vector<Known> known_;
  std::optional<ValuesRead> checked_with_;
  std::shared_ptr<runtime::Memory> staging_;
};

}  // namespace hotgraph::detail
