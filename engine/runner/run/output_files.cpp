#include "engine/runner/run/output_files.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <string>
#include <string_view>
#include <vector>

#include "engine/runner/frames/frame_path.hpp"
#include "engine/runner/run/path_names.hpp"
#include "engine/runner/system/console.hpp"
#include "engine/runner/system/descriptor.hpp"
#include "hotgraph/array_files.hpp"
#include "hotgraph/error.hpp"
#include "hotgraph/reports.hpp"
#include "hotgraph/transaction.hpp"
#include "runtime/support/files.hpp"

namespace hotgraph::runner {
namespace {

std::string at_point(const ParamValues& point) { return point.empty() ? "" : " at " + to_string(point); }

void claim_code_and_params(const Options& options, const Graph& graph, FileClaims& claims) {
  const auto claim = [&](const std::filesystem::path& file, const char* who) {
    claims.add(file, {FileClaims::Role::source, who});
  };
  for (const auto& file : graph.sources()) claim(file, "the pipeline");
  for (const auto& file : options.params_files) claim(file, "--params");
  for (const std::string& file : options.plugins) claim(file, "--plugin");
}

void claim_pipelines_files(const Graph& graph, const Sweep& sweep, std::uint64_t launches,
                           FileClaims& claims) {
  for (std::size_t index = 0; index < sweep.size(); ++index) {
    const ParamValues point = sweep.point(index);
    for (const auto& [use, user, path] : graph.data_files(point, launches)) {
      if (use == DataFile::Use::check) {
        if (index == 0)
          claims.add(path, {FileClaims::Role::reference, fmt::format("the check of '{}'", user)});
        continue;
      }
      if (use == DataFile::Use::save) (void)writable_target(path);
      const std::string_view kind = use == DataFile::Use::buffer ? "buffer" : "node";
      claims.add(path, {use == DataFile::Use::save ? FileClaims::Role::save : FileClaims::Role::input,
                        fmt::format("{} '{}'{}", kind, user, at_point(point)), index});
    }
  }
}

}  // namespace

OutputFiles::OutputFiles(const Options& options, const Graph& graph, const Sweep& sweep) {
  constexpr std::uint64_t stand_in_for_forever = 1000;
  const Options::Run& run = options.run;
  const Communicator& ranks = options.engine.communicator;
  FileClaims claims{run.split_sweep && options.world.size() > 1 && sweep.size() > 1};
  for (const Assignment& output : run.outputs) {
    try {
      add_series(output, graph, sweep, ranks, claims);
    } catch (const InputError& error) {
      throw InputError(fmt::format("--out {}={}: {}", output.name, output.text, error.what()));
    }
  }
  if (!run.outputs.empty() || options.frames.any()) claim_code_and_params(options, graph, claims);
  claim_frames(options, graph, sweep, claims);
  claim_pipelines_files(graph, sweep, run.launches.value_or(stand_in_for_forever), claims);
  claims.spare_frames();
  claims.compare(ranks);
}

void OutputFiles::add_series(const Assignment& output, const Graph& graph, const Sweep& sweep,
                             const Communicator& ranks, FileClaims& claims) {
  const std::string& name = output.name;
  const BufferInfo buffer = graph.describe(name);
  if (buffer.scratch)
    throw InputError(fmt::format("'{}' is a scratch buffer, which holds nothing after a launch", name));
  const std::vector<ParamInfo> params = graph.describe().params;
  const auto path_at = [&](const ParamValues& point, int rank) {
    return PathTemplate(output.text, path_names(params, point, rank, ranks.size())).fill();
  };
  if (ranks.rank() != 0 && path_at(sweep.point(0), ranks.rank()) == path_at(sweep.point(0), 0)) return;
  series_.push_back({name});
  for (std::size_t index = 0; index < sweep.size(); ++index) {
    const ParamValues point = sweep.point(index);
    const std::string& path = series_.back().paths.emplace_back(path_at(point, ranks.rank()));
    check_savable(path, buffer.type, buffer.shape);
    (void)writable_target(path);
    claims.add(path, {FileClaims::Role::out, fmt::format("'{}'{}", name, at_point(point)), index});
  }
}

std::vector<std::filesystem::path> OutputFiles::paths(std::size_t point) const {
  std::vector<std::filesystem::path> all;
  all.reserve(series_.size());
  for (const Series& series : series_) all.emplace_back(series.paths[point]);
  return all;
}

void OutputFiles::save(Graph& graph, std::size_t point) const {
  for (const auto& [buffer, paths] : series_) graph.save(buffer, paths[point]);
}

namespace fs = std::filesystem;

void refuse_stdout(const std::string& path) {
  // Those two names may lead to stderr by now; see `console::reserve_stdout`.
  if (path == "-" || path == "/dev/stdout" || path == "/dev/fd/1" ||
      is_open_as(path, console::results_descriptor()))
    throw InputError(
        fmt::format("cannot write '{}': standard output carries this command's report; name a file", path));
}

fs::path writable_target(const fs::path& path) {
  if (is_read_only(path)) throw InputError(fmt::format("cannot write '{}': it is read-only", path.string()));
  try {
    // A link to an open pipe leads to no path.
    if (fs::is_other(path)) return path;
    fs::path target = fs::weakly_canonical(fs::absolute(path));
    if (fs::is_directory(target)) throw std::system_error(std::make_error_code(std::errc::is_a_directory));
    fs::path folder = target.parent_path();
    while (!fs::exists(folder)) folder = folder.parent_path();
    if (!fs::is_directory(folder)) throw std::system_error(std::make_error_code(std::errc::not_a_directory));
    if (access(folder.c_str(), W_OK) != 0) throw std::system_error(last_error());
    return target;
  } catch (const std::system_error& error) {
    throw InputError(fmt::format("cannot write '{}': {}", path.string(), error.code().message()));
  }
}

void check_report_paths(const Options& options, const Graph& graph,
                        const std::vector<std::optional<std::string>>& paths) {
  std::vector<fs::path> taken = graph.sources();
  taken.push_back(options.file);
  taken.insert(taken.end(), options.plugins.begin(), options.plugins.end());
  // `tune --save` may bring the file of `--params` up to date.
  if (!options.tune.save) taken.insert(taken.end(), options.params_files.begin(), options.params_files.end());
  for (const auto& input : options.instantiate.inputs) taken.emplace_back(input.second);
  for (const DataFile& file : graph.data_files()) taken.push_back(file.path);
  std::error_code unresolved;
  for (fs::path& path : taken) path = fs::weakly_canonical(path, unresolved);
  for (const auto& path : paths) {
    if (!path) continue;
    refuse_stdout(*path);
    // Buffers, checks and `load` nodes may read such a file.
    if (const fs::path kind = fs::path{*path}.extension(); kind == ".npy" || kind == ".png" || kind == ".bin")
      throw InputError(fmt::format("cannot write '{}': that is the name of a data file", *path));
    const fs::path target = writable_target(*path);
    if (std::ranges::count(taken, target) > 0 && !fs::is_other(target))
      throw InputError(fmt::format("cannot write '{}': this command already reads or writes it", *path));
    taken.push_back(target);
  }
}

}  // namespace hotgraph::runner
