#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <vector>

#include "hotgraph/transaction.hpp"
#include "tests/soak/user_kernels/module.hpp"

// A pipeline of generated kernels, as plain data. Any node is valid in any place, with any kernel and any
// params: when it is spelled as YAML, whatever would make its kernel race or overrun is changed.

namespace hotgraph::user_kernels {

/// The buffers are `x0`, `x1` and so on. Each has a lower and an upper half, which no kernel crosses.
inline constexpr int buffer_count = 6;
inline constexpr int most_nesting = 2;  ///< Each level has an `index` for its loops: `turn0`, `turn1`.
inline constexpr int most_blocks = 4;   ///< Of the param `blocks`.
inline constexpr int most_depth = 3;    ///< Of the param `d`.

/// The sizes of a case.
struct Extent {
  int most_n{};

  /// The most threads in a launch of one axis.
  [[nodiscard]] int reach() const { return most_n + 1024; }
  [[nodiscard]] int most_w() const { return most_n > 50000 ? 256 : 32; }
  [[nodiscard]] int most_h() const { return reach() / (most_depth * most_w()); }
  /// The floats in a slice, in a half, and in a buffer less the param `pad`.
  [[nodiscard]] int slice() const { return 4 * reach() + slack; }
  [[nodiscard]] int half() const { return (slice() + most_n + slack) / 4 * 4; }
  [[nodiscard]] int buffer() const { return 2 * half(); }
};

struct Operand {
  int buffer{};
  bool is_upper{};
  std::string start = "0";  ///< In its half; an expression of at most `most_n + most_offset`.

  friend bool operator==(const Operand&, const Operand&) = default;
};

/// One of the kernels of the pipeline's two modules.
struct KernelRef {
  int module{};
  int kernel{};

  friend bool operator==(const KernelRef&, const KernelRef&) = default;
};

enum class Grid : std::uint8_t {
  covering,   ///< Enough threads for the node's count.
  one_block,  ///< Whatever the count.
  by_param,   ///< `blocks` blocks.
  doubled,    ///< As `covering`, with two threads for each index if the kernel allows it.
};

enum class Kind : std::uint8_t { kernel, map, reduce, copy, fill, child, unrolled, repeat, loop, branch };

/// The `variant` of a `map` that reads the result of a `reduce` for each element.
inline constexpr int statement_of_total = 3;

struct Node;
using Nodes = std::vector<Node>;

struct Node {
  std::string id{};
  Kind kind{};
  int variant{};  ///< Picks a statement, a condition, and a block's shape.
  KernelRef kernel{};
  Grid grid{};
  int block = 256;  ///< Threads, at most.
  Operand to{};
  Operand from{};
  Operand other{};
  /// Expressions.
  std::string count = "n";
  std::string stride = "stride";
  std::string offset = "offset";
  std::string a = "a";  ///< `k` stands for the variable of the nearest `for`.
  std::string b = "b";
  std::string enabled{};
  bool is_confined{};
  bool swaps{};  ///< A loop or a child graph exchanges the buffers of `to` and `from`.
  bool has_index{};
  bool may_fail{};  ///< A `while` has `on_limit: error`.
  int check_every = 1;
  std::vector<Nodes> bodies{};

  friend bool operator==(const Node&, const Node&) = default;
};

struct Pipeline {
  Extent extent{};
  std::array<unsigned, 2> modules{};  ///< Their seeds.
  std::vector<KernelRef> palette{};   ///< The kernels that edits choose from.
  ParamValues defaults{};
  std::vector<std::string> fragile_params{};  ///< Those that its merges are known to hang on.
  Nodes nodes{};
  /// With empty launches at the end, so that all pipelines share one compilation of each module. Otherwise
  /// the source has only the kernels in use.
  bool names_all_kernels = true;
};

[[nodiscard]] std::string to_yaml(const Pipeline& pipeline);
/// The keys that a view can edit in a node with no bodies, as a YAML map.
[[nodiscard]] std::string editable_fields(const Node& node, const Pipeline& pipeline);

[[nodiscard]] bool has_any(const Nodes& nodes, bool (*matches)(const Node&));

}  // namespace hotgraph::user_kernels
