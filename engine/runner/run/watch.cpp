#include <fmt/core.h>

#include <future>
#include <set>

#include "engine/runner/commands.hpp"
#include "engine/runner/launcher.hpp"
#include "engine/runner/report/json.hpp"
#include "engine/runner/report/wording.hpp"
#include "engine/runner/run/file_watcher.hpp"
#include "engine/runner/run/output_files.hpp"
#include "engine/runner/run/progress.hpp"
#include "engine/runner/run/results.hpp"
#include "engine/runner/system/console.hpp"
#include "engine/runner/system/descriptor.hpp"
#include "engine/runner/system/interrupts.hpp"

namespace hotgraph::runner {
namespace {

namespace fs = std::filesystem;

/// Says the error of `action`, and then `consequence`, unless the watch cannot go on after it. Returns
/// whether `action` finished.
template <class Action>
bool survive(const Action& action, std::string_view consequence) {
  try {
    action();
    return true;
  } catch (const console::OutputError&) {
    throw;
  } catch (const Error& error) {
    interrupts::check();
    if (error.fatal()) throw;
    console::say_error(error);
    console::say(consequence);
    return false;
  }
}

std::string name_files(const std::vector<fs::path>& files) {
  std::vector<std::string> names;
  for (const fs::path& file : files) {
    std::error_code unknown;
    const fs::path nearby = fs::proximate(file, unknown);
    names.push_back(unknown ? file : nearby);
  }
  return listed(names);
}

/// A round is the launches and the report that follow the start, and each reload.
class Watch {
 public:
  explicit Watch(const Options& options)
      : options_(options),
        engine_(make_engine(options, options.json)),
        graph_(load_graph(engine_, options.file, options.instantiate)),
        launcher_(graph_, options.run.step) {}

  [[noreturn]] void run() {
    // Bad usage is refused now; after a reload it is only reported.
    const OutputFiles checked_early(options_, graph_);
    const interrupts::CleanStop clean_stop(graph_);
    console::say(fmt::format("watching {}; Ctrl-C stops", name_files(watch_files())));
    begin_round();
    for (;;) {
      advance();
      if (const auto saves = watcher_.take_saves(); !saves.empty()) take_in(saves);
      mention_slow_writers();
    }
  }

 private:
  [[nodiscard]] bool endless() const { return !options_.run.launches; }

  /// Leaves out what the run itself writes, or each round would start the next.
  std::vector<fs::path> watch_files() {
    const auto identity = [](const fs::path& path) {
      std::error_code unknown;
      return fs::weakly_canonical(fs::absolute(path), unknown);
    };
    const std::vector<DataFile> data = graph_.data_files({}, options_.run.launches.value_or(1));
    for (const DataFile& file : data) {
      if (file.use == DataFile::Use::save) own_files_.insert(identity(file.path));
    }
    try {
      for (const fs::path& path : OutputFiles(options_, graph_).paths(0)) own_files_.insert(identity(path));
    } catch (const InputError&) {
      // The report will say so, and write nothing.
    }
    std::vector<fs::path> files = graph_.sources();
    for (const DataFile& file : data) {
      if (file.use == DataFile::Use::buffer || file.use == DataFile::Use::check)
        files.push_back(file.path.lexically_normal());
    }
    std::erase_if(files, [&](const fs::path& path) { return own_files_.contains(identity(path)); });
    watcher_.watch(files);
    return files;
  }

  void mention_slow_writers() {
    const auto now = std::chrono::steady_clock::now();
    if (now - last_look_for_writers_ < std::chrono::seconds(1)) return;
    last_look_for_writers_ = now;
    const std::vector<fs::path> files = watcher_.half_written();
    looks_with_writers_ = files.empty() ? 0 : looks_with_writers_ + 1;
    if (looks_with_writers_ == 2)
      console::say(fmt::format("waiting for the writer of {} to close it", name_files(files)));
  }

  void begin_round() {
    launcher_ = Launcher(graph_, options_.run.step);
    launches_left_ = options_.run.launches.value_or(Launcher::without_end);
    progress_.emplace(1, options_.run.launches);
    report_due_ = true;
  }

  void advance() {
    if (launches_left_ > 0) launch_some();
    if (launches_left_ == 0) progress_.reset();
    if (report_due_ && (endless() || launches_left_ == 0)) {
      report_due_ = false;
      survive([this] { report(); }, "the graph stays live");
    }
    if (launches_left_ == 0) wait_readable({interrupts::descriptor()}, FileWatcher::interval);
    interrupts::check();
  }

  void launch_some() {
    const auto launch = [this] {
      const std::uint64_t made = launcher_.launch_batch(launches_left_);
      progress_->count_launches(made);
      launches_left_ -= made;
    };
    if (survive(launch, "the graph stays live, and launches again after the next save")) return;
    launches_left_ = 0;
    report_due_ = false;
  }

  void report() {
    OutputFiles(options_, graph_).save(graph_, 0);
    Results results(engine_, graph_, options_.json);
    results.add({});
    results.finish(Json::object({{"update", last_update_ ? to_json(*last_update_) : Json(nullptr)}}));
  }

  UpdateReport reload_while_launching() {
    auto update = std::async(
        std::launch::async, [this] { return graph_.reload({.allow_rebuild = true, .follow_inputs = true}); });
    while (endless() && launches_left_ > 0 &&
           update.wait_for(std::chrono::seconds(0)) != std::future_status::ready) {
      launch_some();
    }
    return update.get();
  }

  void take_in(const std::vector<fs::path>& saves) {
    const bool reloaded =
        survive([this] { last_update_ = reload_while_launching(); }, "the old graph stays live");
    watch_files();
    if (!reloaded) return;
    console::say(fmt::format("reloaded {}: {}", name_files(saves), to_text(*last_update_)));
    if (watcher_.half_written().empty()) return begin_round();
    // The next save began during the reload, which may have read half of it.
    launches_left_ = 0;
    report_due_ = false;
  }

  const Options& options_;
  FileWatcher watcher_;
  Engine engine_;
  Graph graph_;
  Launcher launcher_;
  std::optional<Progress> progress_;
  std::optional<UpdateReport> last_update_;
  std::set<fs::path> own_files_;
  std::chrono::steady_clock::time_point last_look_for_writers_;
  int looks_with_writers_ = 0;
  std::uint64_t launches_left_ = 0;
  bool report_due_ = false;
};

}  // namespace

Status watch_command(const Options& options) { Watch(options).run(); }

}  // namespace hotgraph::runner
