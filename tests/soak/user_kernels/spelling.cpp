#include <fmt/core.h>

#include <algorithm>

#include "tests/soak/user_kernels/pipeline.hpp"

namespace hotgraph::user_kernels {
namespace {

constexpr const char* statements[] = {
    "{to} = ({to} + {from}) / 2",
    "{to} = {from} * {a}",
    "{to} = ({to} * {a} - {from} * b) / 2",
    "{to} = sin({from} * 3 + total[0])",
    "{to} = cos({to} + {from} + turn0[0])",
    "total = total / (n + 1) + {a}",
    "{to_rows} = sin({from_rows} * 3 + lines)",
    "{to_rows} = cos({to_rows} / (2 + abs(lines)) - columns)",
    "lines = lines / 2 + {a}",
    "{to_rows}[:, 1:] = bf16({from_rows}[:, :w - 1])",
};

constexpr const char* reductions[] = {
    "total = sum({to} * {from})",
    "lines = mean({to_rows} * {from_rows}, axis=1)",
    "columns = max({from_rows} - lines, axis=0)",
    "total = sum({to} * {from})",
    "lines = argmax({to_rows}, axis=-1)",
    "total = argmin({from_rows} * columns)",
};

constexpr const char* conditions[] = {"{from}[0] > -0.5", "{to}[1] < 0.8", "turn{depth}[0] < times - 1",
                                      "total[0] < 0.4 * n", "on"};

std::string indented(std::string_view text, int spaces) {
  std::string result;
  for (std::size_t at = 0; at < text.size();) {
    const std::size_t end = text.find('\n', at) + 1;
    result.append(spaces, ' ').append(text.substr(at, end - at));
    at = end;
  }
  return result;
}

/// Where a node stands.
struct Scope {
  int depth{};                 ///< The nodes around it.
  std::string variable{};      ///< Of the nearest `for` in the same graph.
  std::string turn = "turn0";  ///< The `index` of the nearest loop that has one.
};

class Speller {
 public:
  explicit Speller(const Pipeline& pipeline) : pipeline_(pipeline) {}

  std::string file() {
    std::string text = "params:\n";
    for (const auto& [name, value] : pipeline_.defaults)
      text += fmt::format("  {}: {}\n", name, to_string(value));
    text += "modules:\n" + module(0) + module(1) + "buffers:\n  total: {type: f32, shape: 1}\n";
    for (int depth = 0; depth < most_nesting; ++depth)
      text += fmt::format("  turn{}: {{type: i32, shape: 1}}\n", depth);
    text += "  lines: {type: f32, shape: [h, 1]}\n  columns: {type: f32, shape: w}\n";
    for (int buffer = 0; buffer < buffer_count; ++buffer) {
      text += fmt::format("  x{}: {{type: f32, shape: {} + pad}}\n", buffer, extent_.buffer());
      text += fmt::format("  rows{0}: {{view: \"x{0}[0:h * w]\", shape: [h, w]}}\n", buffer);
    }
    const std::string nodes =
        list(pipeline_.nodes, {}) + (pipeline_.names_all_kernels ? empty_launches() : "");
    return fmt::format("{}{}{}nodes: [\n{}  ]\n", text, graphs_.empty() ? "" : "graphs:\n", graphs_,
                       indented(nodes, 2));
  }

  /// An edit has to remove the keys that it does not set.
  std::string leaf(const Node& node, const Scope& scope, bool is_edit) {
    if (node.kind == Kind::kernel) return kernel_fields(node, scope, is_edit);
    const std::string to = slice(node.to, node.count);
    Operand source = node.from;
    if (source.buffer == node.to.buffer) source.buffer = (source.buffer + 1) % buffer_count;
    const std::string from = slice(source, node.count);
    if (node.kind == Kind::copy) return fmt::format(R"(memcpy: {{from: "{}", to: "{}"}})", from, to);
    if (node.kind == Kind::fill) return fmt::format(R"(memset: {{to: "{}", value: {}}})", to, node.b);
    const bool reduces = node.kind == Kind::reduce;
    const char* statement = reduces ? reductions[node.variant % std::size(reductions)]
                                    : statements[node.variant % std::size(statements)];
    return fmt::format(R"({}: "{}")", reduces ? "reduce" : "map",
                       fmt::format(fmt::runtime(statement), fmt::arg("to", to), fmt::arg("from", from),
                                   fmt::arg("to_rows", fmt::format("rows{}", node.to.buffer)),
                                   fmt::arg("from_rows", fmt::format("rows{}", source.buffer)),
                                   fmt::arg("a", scalar(node, scope))));
  }

 private:
  [[nodiscard]] bool is_used(KernelRef kernel, const Nodes& nodes) const {
    return std::ranges::any_of(nodes, [&](const Node& node) {
      return (node.kind == Kind::kernel && node.kernel == kernel) ||
             std::ranges::any_of(node.bodies, [&](const Nodes& body) { return is_used(kernel, body); });
    });
  }

  [[nodiscard]] std::string module(int index) const {
    const Module& module = modules_.at(index);
    std::string source = module.prelude;
    for (int kernel = 0; kernel < kernels_in_module; ++kernel) {
      const KernelRef named{index, kernel};
      if (pipeline_.names_all_kernels || is_used(named, pipeline_.nodes) ||
          std::ranges::count(pipeline_.palette, named) > 0)
        source += module.kernels[kernel].source;
    }
    return fmt::format("  m{}:\n    options: [{}]\n{}    source: |\n{}", index, module.options,
                       index == 0 ? "" : "    constants: {table: [c, -c, 0.6, c / 3]}\n",
                       indented(source, 6));
  }

  [[nodiscard]] std::string empty_launches() const {
    std::string nodes;
    for (int module = 0; module < 2; ++module) {
      for (const Kernel& kernel : modules_.at(module).kernels) {
        const Arguments none{"null", "null", "null", "null", "null", "0", "0", "0", "0", "0", "0", "0", "0"};
        nodes += fmt::format("{{module: m{}, kernel: {}, grid: 0, block: 1, args: [{}]}},\n", module,
                             kernel.name, fill_in(kernel, none));
      }
    }
    return nodes;
  }

  std::string list(const Nodes& nodes, const Scope& scope) {
    std::string text;
    for (const Node& node : nodes) {
      const std::string fields = node.bodies.empty() ? leaf(node, scope, false) : container(node, scope);
      text += fmt::format("{{id: {}, {}{}}},\n", node.id,
                          node.enabled.empty() ? "" : "enabled: " + node.enabled + ", ", fields);
    }
    return text;
  }

  std::string container(const Node& node, const Scope& scope) {
    Scope inner = scope;
    ++inner.depth;
    if (node.kind == Kind::child) inner.variable.clear();
    if (node.kind == Kind::unrolled) inner.variable = "k_" + node.id;
    const bool has_index = node.has_index && (node.kind == Kind::repeat || node.kind == Kind::loop);
    if (has_index) inner.turn = fmt::format("turn{}", scope.depth);
    const auto body = [&](int index) {
      return "[\n" + indented(list(node.bodies[index], inner), 4) + "    ]";
    };

    const std::string to = fmt::format("x{}", node.to.buffer);
    const std::string from = fmt::format("x{}", node.from.buffer);
    const bool swaps = node.swaps && to != from;
    if (node.kind == Kind::child) {
      const std::string nodes = body(0);
      graphs_ += fmt::format("  g_{}: {{buffers: [{}], params: {{b: 0.3}}, nodes: {}}}\n", node.id,
                             swaps ? to + ", " + from : "", nodes);
      return fmt::format("graph: g_{}, with: {{b: {}{}}}", node.id, node.b,
                         swaps ? fmt::format(", {0}: {1}, {1}: {0}", to, from) : "");
    }
    if (node.kind == Kind::unrolled) {
      // A chain of hundreds of steps is merged in another way than a short one.
      const bool is_long =
          scope.depth == 0 && node.variant % 3 == 0 &&
          !has_any(node.bodies[0], [](const Node& inside) { return inside.kind != Kind::kernel; });
      const char* const bounds = is_long                 ? "to: 67"
                                 : node.variant % 2 == 0 ? "to: 3"
                                                         : "to: stride, limit: 3";
      return fmt::format("for: {}, {}, nodes: {}", inner.variable, bounds, body(0));
    }
    const std::string condition =
        fmt::format(fmt::runtime(conditions[node.variant % std::size(conditions)]), fmt::arg("to", to),
                    fmt::arg("from", from), fmt::arg("depth", scope.depth));
    if (node.kind == Kind::branch) {
      const std::string first = body(0);
      return fmt::format(R"(if: "{}", then: {}, else: {})", condition, first, body(1));
    }
    // Only the outermost loop runs long.
    const char* const times = scope.depth == 0 ? "times" : "times % 4";
    std::string fields =
        node.kind == Kind::repeat
            ? fmt::format("repeat: {}", times)
            : fmt::format(R"(while: "{}", limit: {}, check_every: {}, on_limit: {})", condition, times,
                          node.check_every, node.may_fail ? "error" : "stop");
    if (swaps) fields += fmt::format(", swap: [{}, {}]", to, from);
    if (has_index) fields += ", index: " + inner.turn;
    return fields + ", nodes: " + body(0);
  }

  static std::string scalar(const Node& node, const Scope& scope) {
    if (node.a != "k") return node.a;
    return scope.variable.empty() ? "a" : fmt::format("(0.3 + {} % 3 / 5)", scope.variable);
  }

  [[nodiscard]] std::string slice(const Operand& operand, const std::string& length) const {
    const std::string start =
        operand.is_upper ? fmt::format("{} + {}", extent_.half(), operand.start) : operand.start;
    return fmt::format("x{0}[{1}:{1} + {2}]", operand.buffer, start, length);
  }

  [[nodiscard]] std::string pointer(Operand operand, const Node& node, const Kernel& kernel) const {
    if (kernel.is_wide && operand.start != "0") operand.start = "(" + operand.start + ") // 4 * 4";
    if (!operand.is_upper && operand.start == "0" && !node.is_confined)
      return fmt::format("x{}", operand.buffer);
    return '"' + slice(operand, std::to_string(extent_.slice())) + '"';
  }

  struct Arguments {
    std::string to, from, other, total, turn, n, w, h, d, stride, offset, a, b;
  };

  static std::string fill_in(const Kernel& kernel, const Arguments& with) {
    using fmt::arg;
    return fmt::format(fmt::runtime(kernel.arguments), arg("to", with.to), arg("from", with.from),
                       arg("other", with.other), arg("total", with.total), arg("turn", with.turn),
                       arg("n", with.n), arg("w", with.w), arg("h", with.h), arg("d", with.d),
                       arg("stride", with.stride), arg("offset", with.offset), arg("a", with.a),
                       arg("b", with.b));
  }

  [[nodiscard]] std::string kernel_fields(const Node& node, const Scope& scope, bool is_edit) const {
    const Kernel& kernel = modules_.at(node.kernel.module).kernels[node.kernel.kernel];
    const bool is_doubled = node.grid == Grid::doubled && kernel.is_idempotent && kernel.axes == 1;
    const auto input = [&](Operand operand) {
      const bool is_alias = operand == node.to && kernel.may_alias && !is_doubled;
      if (operand.buffer == node.to.buffer && !is_alias) operand.is_upper = !node.to.is_upper;
      return pointer(operand, node, kernel);
    };
    // Nodes that differ in their count differ in their width too.
    const std::string width = node.count == "n" ? "w" : "(w + 1) // 2";
    const Arguments arguments{pointer(node.to, node, kernel),
                              input(node.from),
                              input(node.other),
                              "total",
                              scope.turn,
                              node.count,
                              width,
                              "h",
                              "d",
                              node.stride,
                              node.offset,
                              scalar(node, scope),
                              node.b};
    std::string fields =
        fmt::format("module: m{}, kernel: {}, {}, args: [{}]", node.kernel.module, kernel.name,
                    launch(node, kernel, is_doubled, is_edit), fill_in(kernel, arguments));
    if (node.is_confined || is_edit) fields += fmt::format(", confined: {}", node.is_confined);
    return fields;
  }

  static std::array<int, 3> block_of(const Node& node, const Kernel& kernel, int most_threads) {
    const int threads = std::min(node.block, most_threads);
    const int axes = kernel.axes == 0 ? 1 + node.variant % 3 : kernel.axes;
    if (axes == 1 || threads < 32) return {threads, 1, 1};
    const int x = std::min(std::array{32, 32, 16, 16, 5}.at(node.variant % 5), threads / 2);
    return axes == 2 ? std::array{x, threads / x, 1} : std::array{x, threads / x / 2, 2};
  }

  static std::string launch(const Node& node, const Kernel& kernel, bool is_doubled, bool is_edit) {
    // `blocks` blocks have to stay within the least reach, and doubling within the kernel's limit.
    const int most_threads = node.grid == Grid::by_param ? 1024 / most_blocks : kernel.most_threads;
    auto [x, y, z] = block_of(node, kernel, most_threads / (is_doubled ? 2 : 1));
    const int threads = x * y * z;
    std::string grid = fmt::format(R"x("ceil_div({}, {})")x", node.count, threads);
    if (kernel.axes == 2) grid = fmt::format(R"x(["ceil_div(w, {})", "ceil_div(h, {})"])x", x, y);
    if (kernel.axes == 3)
      grid = fmt::format(R"x(["ceil_div(w, {})", "ceil_div(h, {})", "ceil_div(d, {})"])x", x, y, z);
    if (node.grid == Grid::one_block) grid = "1";
    if (node.grid == Grid::by_param) grid = "blocks";
    if (is_doubled && node.variant % 2 == 0) y = 2;
    if (is_doubled && node.variant % 2 == 1) grid = fmt::format("[{}, 2]", grid);
    std::string fields = fmt::format("grid: {}, block: [{}, {}, {}]", grid, x, y, z);
    if (kernel.needs_shared || is_edit)
      fields += fmt::format(", shared: {}", kernel.needs_shared ? 4 * threads + node.variant % 2 * 100 : 0);
    return fields;
  }

  const Pipeline& pipeline_;
  Extent extent_ = pipeline_.extent;
  std::array<Module, 2> modules_{make_module(pipeline_.modules[0]), make_module(pipeline_.modules[1])};
  std::string graphs_;
};

}  // namespace

std::string to_yaml(const Pipeline& pipeline) { return Speller{pipeline}.file(); }

std::string editable_fields(const Node& node, const Pipeline& pipeline) {
  return "{" + Speller{pipeline}.leaf(node, {}, true) + "}";
}

bool has_any(const Nodes& nodes, bool (*matches)(const Node&)) {
  return std::ranges::any_of(nodes, [&](const Node& node) {
    return matches(node) ||
           std::ranges::any_of(node.bodies, [&](const Nodes& body) { return has_any(body, matches); });
  });
}

}  // namespace hotgraph::user_kernels
