#include "engine/runner/run/output_files.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <climits>
#include <string>
#include <string_view>
#include <vector>

#include "dsl/expr/text_template.hpp"
#include "engine/runner/report/wording.hpp"
#include "engine/runner/system/descriptor.hpp"
#include "hotgraph/array_files.hpp"
#include "hotgraph/error.hpp"
#include "hotgraph/reports.hpp"
#include "hotgraph/transaction.hpp"

namespace hotgraph::runner {
namespace {

/// A float param that was given as `1` stays `1`, as the user would look for it.
Value value_of(std::string_view name, const std::vector<ParamInfo>& params, const ParamValues& point) {
  const auto param = std::ranges::find(params, name, &ParamInfo::name);
  if (param == params.end()) throw InputError(fmt::format("'{}' is no param", name));
  const auto swept = std::ranges::find(point, name, &ParamValues::value_type::first);
  if (swept == point.end()) return param->value;
  return param->value.type() == Value::Type::integer && !swept->second.is_large()
             ? Value{swept->second.as_int()}
             : swept->second;
}

/// Replaces `{NAME}` and `{NAME:FORMAT}` by the param's value at `point`, or else its present one. `{{` and
/// `}}` are braces. Throws `InputError`.
std::string fill_path(std::string_view pattern, const std::vector<ParamInfo>& params,
                      const ParamValues& point) try {
  std::string path;
  for (const dsl::TextTemplate::Part& part : dsl::parse_template(std::string{pattern}, {}).parts) {
    path += part.text;
    if (!part.hole) continue;
    const std::string text = dsl::format_hole(part, value_of(part.hole->text, params, point));
    if (text.size() > NAME_MAX)
      throw InputError(fmt::format("the format '{}' is too wide for a file name", part.format));
    path += text;
  }
  return path;
} catch (const PipelineError& error) {
  const Diagnostic& cause = error.diagnostics().front();
  throw InputError(cause.hint.empty() ? cause.message : cause.message + "; " + cause.hint);
}

/// What a path may use. The built-in names come last, so that a param hides them.
std::vector<ParamInfo> names_on_rank(const Graph& graph, int rank, int ranks) {
  std::vector<ParamInfo> names = graph.describe().params;
  names.insert(names.end(), {{"rank", rank}, {"ranks", ranks}});
  return names;
}

std::string at_point(const ParamValues& point) { return point.empty() ? "" : " at " + to_text(point); }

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
  if (!run.outputs.empty() || sweep.size() > 1 || ranks.size() > 1)
    claim_pipelines_files(graph, sweep, run.launches.value_or(stand_in_for_forever), claims);
  claims.compare(ranks);
}

void OutputFiles::add_series(const Assignment& output, const Graph& graph, const Sweep& sweep,
                             const Communicator& ranks, FileClaims& claims) {
  const auto& [name, pattern] = output;
  const BufferInfo buffer = graph.describe(name);
  if (buffer.scratch)
    throw InputError(fmt::format("'{}' is a scratch buffer, which holds nothing after a launch", name));
  const std::vector<ParamInfo> params = names_on_rank(graph, ranks.rank(), ranks.size());
  if (ranks.rank() != 0 && fill_path(pattern, params, sweep.point(0)) ==
                               fill_path(pattern, names_on_rank(graph, 0, ranks.size()), sweep.point(0)))
    return;
  series_.push_back({name});
  for (std::size_t index = 0; index < sweep.size(); ++index) {
    const ParamValues point = sweep.point(index);
    const std::string& path = series_.back().paths.emplace_back(fill_path(pattern, params, point));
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

fs::path writable_target(const fs::path& path) {
  try {
    fs::path target = fs::weakly_canonical(fs::absolute(path));
    if (fs::is_directory(target)) throw std::system_error(std::make_error_code(std::errc::is_a_directory));
    if (fs::is_other(target)) return target;
    fs::path folder = target.parent_path();
    while (!fs::exists(folder)) folder = folder.parent_path();
    if (!fs::is_directory(folder)) throw std::system_error(std::make_error_code(std::errc::not_a_directory));
    if (access(folder.c_str(), W_OK) != 0) throw std::system_error(last_error());
    return target;
  } catch (const std::system_error& error) {
    throw InputError(fmt::format("cannot write '{}': {}", path.string(), error.code().message()));
  }
}

}  // namespace hotgraph::runner
