#include "engine/instance/data_files.hpp"

#include <algorithm>
#include <limits>
#include <set>

#include "compiler/nodes/host.hpp"
#include "dsl/rank_paths.hpp"
#include "engine/data/checks.hpp"

namespace hotgraph::detail {
namespace {

/// A `load` or `save` node.
class FileNode {
 public:
  FileNode(const ir::Plan& plan, const ir::Node& node, const nodes::HostNode& host)
      : plan_(plan),
        node_(node),
        saves_(host.callback.text == "save"),
        path_(host.resolve_path(plan, node)) {}

  /// Adds the file that it uses now, unless it has added that before.
  void add_file(std::vector<DataFile>& files) {
    try {
      if (!plan_.is_enabled(node_)) return;
      const auto [path, is_new] = seen_.insert(path_.evaluate(plan_.values));
      if (is_new) files.push_back({saves_ ? DataFile::Use::save : DataFile::Use::load, node_.path, *path});
    } catch (const PipelineError&) {
      // The launch will report it.
    }
  }

  [[nodiscard]] bool reads_any(const std::vector<bool>& cells) const {
    const auto reads = [&](const ir::Formula& formula) {
      return std::ranges::any_of(formula.cells, [&](ir::CellId cell) { return cells[cell]; });
    };
    return cells[node_.gate] || (node_.enabled && reads(*node_.enabled)) ||
           std::ranges::any_of(path_.holes, reads);
  }

 private:
  const ir::Plan& plan_;
  const ir::Node& node_;
  bool saves_;
  nodes::PathFormula path_;
  std::set<std::string> seen_;
};

std::vector<FileNode> find_file_nodes(const ir::Plan& plan) {
  std::vector<FileNode> nodes;
  for (const ir::Node& node : plan.nodes) {
    const auto* host = node.source->as<nodes::HostNode>();
    if (host != nullptr && host->path && (host->callback.text == "save" || host->callback.text == "load"))
      nodes.emplace_back(plan, node, *host);
  }
  return nodes;
}

std::vector<bool> cells_following_launch(const ir::ValueGraph& values) {
  std::vector<bool> follows(values.size());
  follows[ir::ValueGraph::launch] = true;
  for (ir::CellId id = 0; id < values.size(); ++id) {
    if (!follows[id]) continue;
    for (const ir::CellId derived : values[id].derived) follows[derived] = true;
  }
  return follows;
}

}  // namespace

std::vector<std::vector<DataFile>> declared_files_with_shards(const ir::Plan& plan) {
  std::vector<std::vector<DataFile>> groups;
  for (const ir::Buffer& buffer : plan.buffers) {
    if (!buffer.file) continue;
    groups.push_back({{DataFile::Use::buffer, buffer.name, buffer.file->path}});
    for (const std::filesystem::path& shard : buffer.shards)
      groups.back().push_back({DataFile::Use::buffer, buffer.name, shard});
  }
  const Value rank = plan.values.value(plan.find(0, "rank")).scalar;
  io::DataFiles opened;
  for (const dsl::Check& check : plan.document->checks) {
    const auto* file = std::get_if<dsl::FilePath>(&check.expected);
    if (file == nullptr) continue;
    groups.push_back({{DataFile::Use::check, check.buffer->text, dsl::for_rank(*file, rank).path}});
    if (io::find_format(file->path) != &io::shard_index_format) continue;
    try {
      for (const std::filesystem::path& shard : data::BufferCheck{plan, check, opened}.files())
        groups.back().push_back({DataFile::Use::check, check.buffer->text, shard});
    } catch (const PipelineError&) {
      // The check will report it.
    }
  }
  return groups;
}

std::vector<DataFile> declared_files(const ir::Plan& plan) {
  std::vector<DataFile> files;
  for (const std::vector<DataFile>& group : declared_files_with_shards(plan))
    files.insert(files.end(), group.begin(), group.end());
  return files;
}

std::vector<DataFile> files_of_nodes(const ir::Plan& plan) {
  std::vector<DataFile> files;
  for (FileNode& node : find_file_nodes(plan)) node.add_file(files);
  return files;
}

std::vector<DataFile> files_of_nodes(ir::Plan plan, std::uint64_t launches) {
  constexpr std::int64_t most_followed = 1'000'000;
  std::vector<FileNode> nodes = find_file_nodes(plan);
  const std::vector<bool> follows = cells_following_launch(plan.values);
  const bool varies =
      std::ranges::any_of(nodes, [&](const FileNode& node) { return node.reads_any(follows); });
  const auto end = static_cast<std::int64_t>(
      std::min<std::uint64_t>(launches, varies ? std::numeric_limits<std::int64_t>::max() : 1));

  std::vector<DataFile> files;
  for (std::int64_t launch = 0; launch < end; ++launch) {
    if (launch == most_followed) launch = end - 1;
    try {
      ir::DirtySet dirty;
      ir::Journal unused;
      plan.values.assign(ir::ValueGraph::launch, launch, dirty, unused);
      plan.values.propagate(dirty, unused);
    } catch (const PipelineError&) {
      break;  // So will the launches.
    }
    for (FileNode& node : nodes) node.add_file(files);
  }
  return files;
}

}  // namespace hotgraph::detail
