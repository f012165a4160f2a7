#pragma once

#include <map>
#include <optional>
#include <set>
#include <string_view>
#include <variant>
#include <vector>

#include "runtime/cpu/ptx/loader/linker.hpp"

namespace hotgraph::ptx {

/// A translated function, with the variables and functions that it refers to.
struct Translation {
  Function function{};
  std::set<const Symbol*> variables{};
  std::set<const Symbol*> callees{};
  std::vector<std::size_t> indirect_calls{};  ///< Indices of `Function::calls`.
  bool uses_grid_workspace{};
  bool uses_reserved_shared{};
};

struct Register {
  Slot slot{};
  Type type{};
};

/// A `.local` variable or a function's `.param`, both in the frame, or a kernel's parameter.
struct FrameVariable {
  Space space{};
  Extent extent{};
};

using Resolved = std::variant<std::monostate, Register, FrameVariable, const Symbol*>;

/// Where the parameters and results of `routine` lie. Throws `PtxError` when they are too large.
[[nodiscard]] Signature lay_out_signature(const Routine& routine);

/// The names, registers and constants of the function that is being translated. Throws `PtxError`.
class FunctionBuilder {
 public:
  FunctionBuilder(const Linker& linker, const Symbol& symbol);

  [[nodiscard]] Translation& translation() { return translation_; }
  [[nodiscard]] Function& function() { return translation_.function; }

  [[nodiscard]] Resolved look_up(std::size_t scope, std::string_view name);
  /// The index of the statement that the label stands before.
  [[nodiscard]] std::size_t label(std::size_t scope, std::string_view name) const;
  [[nodiscard]] std::vector<std::uint64_t> branch_targets(std::size_t scope, std::string_view name) const;

  [[nodiscard]] Slot new_register(Width width);
  [[nodiscard]] Slot constant(Width width, std::uint64_t bits);
  /// The carry flag of `add.cc`, `sub.cc` and `mad.cc`, as a register that holds 0 or 1.
  [[nodiscard]] Slot carry();
  /// Frame memory for the `.reg` argument or result at `position` of a call.
  [[nodiscard]] Extent call_scratch(std::size_t position, Type type) const;

  /// `starts` holds each statement's first instruction, and then the end's.
  [[nodiscard]] Translation finish(const std::vector<std::size_t>& starts);

 private:
  void lay_out_frame();
  [[nodiscard]] Resolved look_up_in(std::size_t scope, std::string_view name);
  [[nodiscard]] Register named_register(std::size_t scope, std::string_view name, Type type);

  const Linker& linker_;
  const Routine& routine_;
  Translation translation_;
  std::map<const Declaration*, FrameVariable> placed_;
  std::uint32_t scratch_offset_{};
  std::map<std::pair<std::size_t, std::string_view>, Slot> named_registers_;
  std::vector<Width> register_widths_;
  std::map<std::pair<Width, std::uint64_t>, Slot> constants_;
  std::optional<Slot> carry_;
};

}  // namespace hotgraph::ptx
