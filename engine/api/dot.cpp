#include <fmt/core.h>

#include <algorithm>
#include <boost/nowide/utf/convert.hpp>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "hotgraph/reports.hpp"
#include "runtime/support/terminal.hpp"

namespace hotgraph {
namespace {

/// For the inside of a quoted label, where Graphviz gives meaning to backslashes and HTML entities.
std::string escape_label(std::string_view text) {
  constexpr std::size_t longest = 120;
  std::string escaped;
  // From UTF-8 to UTF-8, which replaces what is not valid with U+FFFD.
  const std::string shown{text.substr(0, longest)};
  for (const char c : boost::nowide::utf::convert_string<char>(shown.data(), shown.data() + shown.size())) {
    if (c == '"' || c == '\\') escaped += '\\';
    escaped += static_cast<unsigned char>(c) < 0x20 ? ' ' : c;
    if (c == '&') escaped += "amp;";
  }
  // XML, and so SVG, has no place for U+FFFE and U+FFFF.
  for (const std::string_view banned : {"\xEF\xBF\xBE", "\xEF\xBF\xBF"}) {
    for (std::size_t at = 0; (at = escaped.find(banned, at)) != std::string::npos;)
      escaped.replace(at, banned.size(), "\uFFFD");
  }
  return printable(text.size() > longest ? escaped + "..." : escaped);
}

/// Nodes go by their numbers, so that users' names stand only in labels.
class DotWriter {
 public:
  explicit DotWriter(const Description& description) : description_(description) {
    for (std::size_t k = 0; k < description.nodes.size(); ++k) {
      numbers_[description.nodes[k].id] = k;
      children_[description.nodes[k].parent].push_back(k);
    }
    for (std::size_t k = 0; k < description.fused.size(); ++k) {
      for (const std::string& id : description.fused[k]) {
        std::string& note = fusion_notes_[id];
        note += fmt::format("{}{}", note.empty() ? R"(\nfused kernel )" : ", ", k + 1);
      }
    }
    for (const NotMerged& pair : description.not_merged)
      fusion_notes_[pair.to] +=
          fmt::format(R"(\nnot merged with {}:\n{})", escape_label(pair.from), escape_label(pair.reason));
  }

  std::string write() && {
    text_ = "digraph pipeline {\n";
    std::string title = escape_label(description_.name);
    if (const auto scratch = std::ranges::count_if(
            description_.buffers,
            [](const BufferInfo& buffer) { return buffer.scratch && buffer.view_of.empty(); });
        scratch > 0) {
      title += fmt::format("{}{} scratch buffer{} in {} bytes", title.empty() ? "" : R"(\n)", scratch,
                           scratch == 1 ? "" : "s", description_.scratch_bytes);
    }
    if (!title.empty()) line(1, fmt::format(R"(label="{}"; labelloc=t;)", title));
    line(1, "compound=true;");
    line(1, R"(node [shape=box, style=rounded, fontname="Helvetica"];)");
    line(1, R"(edge [fontname="Helvetica", fontsize=10];)");
    for (const std::size_t number : children_[""]) write_node(number, 1);
    for (const EdgeInfo& edge : description_.edges) write_edge(edge);
    return std::move(text_) + "}\n";
  }

 private:
  void line(std::size_t depth, std::string_view text) { text_.append(2 * depth, ' ').append(text) += '\n'; }

  void write_node(std::size_t number, std::size_t depth) {
    const NodeInfo& node = description_.nodes[number];
    const std::string label =
        fmt::format(R"(label="{}\n{}{}{}{}"{})", escape_label(node.id), node.kind,
                    node.detail.empty() ? "" : ": ", escape_label(node.detail), fusion_notes_[node.id],
                    node.enabled ? "" : R"(, style="rounded,dashed", fontcolor=gray50)");
    const auto inner = children_.find(node.id);
    if (inner == children_.end()) return line(depth, fmt::format("n{} [{}];", number, label));

    line(depth, fmt::format("subgraph cluster_{} {{", number));
    line(depth + 1, R"(label=""; style=rounded; color=gray50;)");
    // Edges need a node to end at, so the title is one.
    line(depth + 1, fmt::format("n{} [{}, shape=plaintext];", number, label));
    for (const std::size_t child : inner->second) write_node(child, depth + 1);
    line(depth + 1, fmt::format("n{} -> n{} [style=invis];", number, inner->second.front()));
    line(depth, "}");
  }

  /// The node drawn lowest in a cluster, so that what follows the cluster is drawn below it.
  [[nodiscard]] std::size_t last_inside(std::size_t number) const {
    const auto inner = children_.find(description_.nodes[number].id);
    return inner == children_.end() ? number : last_inside(inner->second.back());
  }

  void write_edge(const EdgeInfo& edge) {
    const std::size_t from = numbers_.at(edge.from);
    const std::size_t to = numbers_.at(edge.to);
    std::string attributes = fmt::format(R"(label="{}")", escape_label(edge.reason));
    if (children_.contains(edge.from)) attributes += fmt::format(", ltail=cluster_{}", from);
    if (children_.contains(edge.to)) attributes += fmt::format(", lhead=cluster_{}", to);
    line(1, fmt::format("n{} -> n{} [{}];", last_inside(from), to, attributes));
  }

  const Description& description_;
  std::unordered_map<std::string_view, std::size_t> numbers_;
  std::unordered_map<std::string_view, std::vector<std::size_t>> children_;
  std::unordered_map<std::string_view, std::string> fusion_notes_;
  std::string text_;
};

}  // namespace

std::string to_dot(const Description& description) { return DotWriter(description).write(); }

}  // namespace hotgraph
