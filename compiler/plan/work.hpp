#pragma once

#include <array>
#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "compiler/codegen/decisions.hpp"
#include "compiler/jit/compiled_module.hpp"
#include "compiler/plan/formula.hpp"
#include "dsl/expr/text_template.hpp"
#include "hotgraph/callback.hpp"
#include "runtime/api/channel.hpp"

// What a node does, with its names resolved and its types checked. Only values are still to come.

namespace hotgraph::plan {

/// A buffer that a node touches.
struct Operand {
  Reference reference{};
  bool writes{};
  bool writes_through_const{};  ///< Why it `writes`, when the signature says otherwise.
  bool leaves_slice{};          ///< A kernel may reach all of the buffer from it.
};

/// A number that is converted and stored among a kernel's arguments, or in a module's variable.
struct ScalarSlot {
  Formula value{};
  std::uint32_t offset{};
  std::optional<ElementType> type{};  ///< Nothing for a `bool`.
  std::string role{};                 ///< `argument 1 of 'saxpy' (int)`, for messages.
  std::uint8_t first_bit{};           ///< Of a bit-field, within the byte at `offset`.
  std::uint8_t bits{};                ///< 0 unless it is a bit-field.
};

struct PointerSlot {
  std::uint32_t operand{};
  std::uint32_t offset{};
  std::uint32_t alignment{1};
  std::uint32_t least_bytes{};
  std::string role{};
};

/// A container. It has nothing to do but to see that its bindings and bounds can be evaluated.
struct GroupWork {
  /// The bounds of a `for` with a `limit`.
  struct Passes {
    CellId step{};
    CellId count{};
    std::int64_t limit{};
  };

  std::vector<CellId> bindings{};
  std::optional<Passes> passes{};
  std::vector<std::pair<Reference, Reference>> swaps{};
  std::size_t decision_offset{};  ///< For a conditional, where in the scratch memory its value is mirrored.
};

struct KernelWork {
  KernelId kernel{};
  bool counts_threads{};
  std::vector<Formula> extent{};
  std::vector<Formula> block{};
  std::vector<Formula> cluster{};
  std::optional<Formula> shared{};
  std::optional<Formula> cooperative{};
  std::optional<Formula> priority{};
  jit::RequiredShape required{};
  std::uint32_t argument_bytes{};
  std::vector<ScalarSlot> scalars{};
  std::vector<PointerSlot> pointers{};
};

/// Copies operand 0 to operand 1.
struct CopyWork {
  KernelId region_kernel = none;
};

/// Fills operand 0.
struct FillWork {
  std::vector<Formula> value{};
  KernelId region_kernel = none;
};

struct EventWork {
  EventId event{};
  bool records{};
};

/// The code behind a `host` or `capture` node.
struct Callable {
  std::shared_ptr<const Callback> callback{};
  /// Throws `InputError` for a call that is bound to fail. Optional.
  std::function<void(const Call&)> vet{};
};

struct CallWork {
  struct Argument {
    Formula formula{};
    std::uint32_t operand = none;  ///< `none` for a scalar.
    std::optional<ElementType> type{};
    bool staged{};  ///< Copied to pinned memory for the call, and back if it is written.
  };

  Callable callable{};
  std::vector<Argument> args{};
  const dsl::TextTemplate* path{};
  std::vector<Formula> path_holes{};
  std::filesystem::path directory{};
  bool is_capture{};  ///< It is called when the node is bound, to enqueue device work; nothing is staged.
};

/// Operands 0, 1 and 2 are `a`, `b` and `c`.
struct GemmWork {
  std::optional<Formula> alpha{};
  std::optional<Formula> beta{};
  std::optional<Formula> transpose_a{};
  std::optional<Formula> transpose_b{};
};

/// Transforms operand 0 into operand 1.
struct FftWork {
  std::optional<Formula> inverse{};
  std::optional<Formula> axes{};
};

/// A kernel that the engine wrote: a `map`, a `reduce`, or a decision of control flow.
struct GeneratedWork {
  enum class Kind : std::uint8_t { map, reduce, decision };

  Kind kind{};
  KernelId kernel{};
  std::vector<codegen::Input> inputs{};
  std::vector<std::uint32_t>
      input_operands{};  ///< For each input, the operand whose address it is, or `none`.
  std::optional<Formula> formula{};
  std::uint32_t target = none;  ///< An operand: the statement's target, or a loop's index.
  std::optional<Formula> limit{};
  std::size_t scratch_offset{};
  std::size_t scratch_bytes{};
  std::array<NodeId, 2> conditionals{none, none};  ///< By handle number.
  std::uint32_t run_length{};
  std::optional<codegen::LoopStep> step{};  ///< For the decision of a loop.
};

/// Exchanges the contents of operands 0 and 1 when a loop ended after an odd number of passes.
struct SwapWork {
  KernelId kernel{};
  std::size_t scratch_offset{};  ///< Of the loop's `DecisionState`.
  std::int64_t period{};         ///< When not 0, only the passes beyond a multiple of it count.
};

/// Its ops follow the channel's route: a copy; a copy out, a host op and a copy in; or a library op.
struct CommunicationWork {
  std::shared_ptr<const runtime::Channel> channel{};
  runtime::Message::Kind kind{};
  runtime::Message::Reduction reduction{};
  std::uint32_t sent = none;  ///< An operand, as is `received`. They are one for work that is done in place.
  std::uint32_t received = none;
  std::optional<Formula> to{};
  std::optional<Formula> from{};
  KernelId region_kernel = none;
};

using Work = std::variant<GroupWork, KernelWork, CopyWork, FillWork, EventWork, CallWork, GemmWork, FftWork,
                          GeneratedWork, SwapWork, CommunicationWork>;

}  // namespace hotgraph::plan
