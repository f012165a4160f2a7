#include "engine/runner/live/reloader.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "engine/runner/report/wording.hpp"
#include "engine/runner/run/output_files.hpp"
#include "engine/runner/system/console.hpp"
#include "engine/runner/system/interrupts.hpp"
#include "runtime/support/files.hpp"

namespace hotgraph::runner {
namespace {

namespace fs = std::filesystem;

std::vector<std::string> short_names(const std::vector<fs::path>& files) {
  std::vector<std::string> names;
  for (const fs::path& file : files) {
    std::error_code unknown;
    const fs::path nearby = fs::proximate(file, unknown);
    names.push_back(unknown ? file : nearby);
  }
  return names;
}

/// A module that does not compile lists no headers, but its errors name those that are broken or missing.
std::vector<fs::path> files_to_mend(const std::exception_ptr& failure) {
  constexpr std::string_view missing = "cannot open source file \"";
  std::vector<fs::path> files;
  try {
    if (failure) std::rethrow_exception(failure);
  } catch (const PipelineError& error) {
    for (const Diagnostic& mistake : error.diagnostics()) {
      if (!is_file(mistake.file)) continue;
      const fs::path file = fs::absolute(mistake.file).lexically_normal();
      files.push_back(file);
      if (!mistake.message.starts_with(missing)) continue;
      const std::size_t length = mistake.message.find('"', missing.size()) - missing.size();
      files.push_back(
          (file.parent_path() / mistake.message.substr(missing.size(), length)).lexically_normal());
    }
  } catch (const Error&) {
    // It names no file.
  }
  return files;
}

}  // namespace

void survive(const std::exception_ptr& failure, std::string_view consequence) {
  try {
    std::rethrow_exception(failure);
  } catch (const console::OutputError&) {
    throw;
  } catch (const Error& error) {
    interrupts::check();
    if (error.fatal()) throw;
    console::say_error(error);
    console::say(consequence);
  }
}

Reloader::Reloader(Graph& graph, const Options& options, UpdateCounter& updates, FileWatcher* watcher)
    : graph_(graph), options_(options), updates_(updates), watcher_(watcher) {
  if (watcher_ != nullptr)
    console::say(fmt::format("watching {}; Ctrl-C stops", listed(short_names(watch_files()))));
}

UpdateReport Reloader::reload(UpdateOptions options, std::vector<std::string> files) {
  const auto record = [&](std::optional<UpdateReport> report, std::exception_ptr failure) {
    const std::lock_guard lock(last_mutex_);
    last_ = {last_.number + 1, std::move(files), std::move(report), std::move(failure)};
    files_may_differ_ = true;
  };
  try {
    UpdateReport report = [&] {
      const UpdateCounter::Scope update(updates_);
      return graph_.reload(options);
    }();
    record(report, nullptr);
    return report;
  } catch (const Error&) {
    record({}, std::current_exception());
    throw;
  }
}

Reloader::Outcome Reloader::last() const {
  const std::lock_guard lock(last_mutex_);
  return last_;
}

bool Reloader::poll() {
  if (watcher_ == nullptr) return false;
  if (is_busy()) return job_.wait_for(std::chrono::seconds{0}) == std::future_status::ready && job_.get();
  mention_slow_writers();
  if (auto saves = watcher_->take_saves(); !saves.empty() || files_may_differ_)
    job_ = std::async(std::launch::async, [this, saves = std::move(saves)] { return take_in(saves); });
  return false;
}

/// With no saves, it only catches up with the files of a reload that a client asked for.
bool Reloader::take_in(const std::vector<fs::path>& saves) {
  const std::vector<std::string> names = short_names(saves);
  std::optional<UpdateReport> report;
  try {
    if (!saves.empty()) report = reload({.allow_rebuild = true, .follow_inputs = true}, names);
  } catch (const Error&) {
    survive(std::current_exception(), "the old graph stays live");
  }
  if (report) own_files_.clear();
  watch_files();
  if (!report) return false;
  console::say(fmt::format("reloaded {}: {}", listed(names), to_text(*report)));
  half_read_ = !watcher_->half_written().empty();
  return !half_read_;
}

/// Leaves out what the run itself writes, or each round would start the next.
std::vector<fs::path> Reloader::watch_files() {
  files_may_differ_ = false;
  const std::vector<DataFile> data = graph_.data_files({}, options_.run.launches.value_or(1));
  for (const DataFile& file : data) {
    if (file.use == DataFile::Use::save) own_files_.insert(canonical_name(file.path));
  }
  try {
    if (!options_.run.outputs.empty()) {
      for (const fs::path& path : OutputFiles(options_, graph_).paths(0))
        own_files_.insert(canonical_name(path));
    }
  } catch (const InputError&) {
    // The report will say so, and write nothing.
  }
  std::vector<fs::path> files = graph_.sources();
  for (const fs::path& file : files_to_mend(last().failure)) {
    if (std::ranges::count(files, canonical_name(file), canonical_name) == 0) files.push_back(file);
  }
  for (const DataFile& file : data) {
    if (file.use == DataFile::Use::buffer || file.use == DataFile::Use::check)
      files.push_back(file.path.lexically_normal());
  }
  std::erase_if(files, [&](const fs::path& path) { return own_files_.contains(canonical_name(path)); });
  watcher_->watch(files);
  return files;
}

void Reloader::mention_slow_writers() {
  const auto now = std::chrono::steady_clock::now();
  if (now - last_look_for_writers_ < std::chrono::seconds(1)) return;
  last_look_for_writers_ = now;
  const std::vector<fs::path> files = watcher_->half_written();
  looks_with_writers_ = files.empty() ? 0 : looks_with_writers_ + 1;
  if (looks_with_writers_ == 2)
    console::say(fmt::format("waiting for the writer of {} to close it", listed(short_names(files))));
}

}  // namespace hotgraph::runner
