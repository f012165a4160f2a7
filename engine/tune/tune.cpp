#include "hotgraph/tune.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <chrono>
#include <cmath>
#include <future>
#include <set>

#include "engine/instance/range.hpp"
#include "engine/tune/finals.hpp"
#include "engine/tune/search.hpp"
#include "engine/tune/trial_graph.hpp"
#include "engine/tune/verifier.hpp"
#include "hotgraph/graph.hpp"
#include "runtime/support/thread_pool.hpp"

namespace hotgraph {
namespace detail {
namespace {

std::string reason_to_pass_over(const Error& error) {
  const auto* wrong = dynamic_cast<const PipelineError*>(&error);
  if (wrong == nullptr || wrong->diagnostics().empty()) return error.message();
  const Diagnostic& first = wrong->diagnostics().front();
  return first.file.empty() ? first.message : fmt::format("{}:{}: {}", first.file, first.line, first.message);
}

class Tuner {
 public:
  Tuner(Graph& graph, const TuneOptions& options)
      : options_(options),
        search_(options, graph.describe().params),
        watch_(std::async(std::launch::async, [&graph] { return GpuWatch{graph}; })),
        trial_(*live_graph(graph), [this] { return should_stop(); }),
        verifier_(trial_, options.rtol),
        result_{.defaults = {search_.defaults()}, .size = search_.size(), .seed = options.seed} {
    for (const TunePoint& point : options.earlier.points) {
      const auto index = search_.find(point.params);
      if (!index || !search_.take(*index)) continue;
      result_.points.push_back(point);
      result_.points.back().is_tied = false;
    }
    pick_fastest(result_);
    result_.notes = options.earlier.notes;
    if (options.earlier.defaults.params == result_.defaults.params)
      result_.defaults.error = options.earlier.defaults.error;
    if (trial_.is_interpreted())
      note("these times are those of the CPU backend, and tell nothing about a GPU");
    if (verifier_.is_blind())
      note("the pipeline has neither checks nor outputs, so a point with wrong results can win");
  }

  Tuning run() && {
    try {
      try_defaults();
      search();
      finals();
    } catch (const Cancelled&) {
      note("the search was stopped before its end");
    }
    return finish();
  }

 private:
  using Stage = TuneStep::Stage;
  using Index = PointSearch::Index;

  [[nodiscard]] double elapsed() const {
    return options_.earlier.seconds +
           std::chrono::duration<double>{std::chrono::steady_clock::now() - start_}.count();
  }

  bool should_stop() { return is_stopped_ = is_stopped_ || (options_.should_stop && options_.should_stop()); }

  void note(std::string text) {
    if (std::ranges::count(result_.notes, text) == 0) result_.notes.push_back(std::move(text));
  }

  void begin_step(Stage stage, const ParamValues& params) {
    result_.seconds = elapsed();
    if (options_.on_step) options_.on_step(result_, {stage, params});
    // Last, since `on_step` may ask for the stop.
    if (should_stop()) throw Cancelled{};
  }

  /// The lowest time so far, in microseconds.
  [[nodiscard]] std::optional<double> time_to_beat() const {
    if (result_.best) return result_.points[*result_.best].time;
    const bool has_defaults = result_.defaults.error.empty() && result_.defaults.launches > 0;
    return has_defaults ? std::optional{result_.defaults.time} : std::nullopt;
  }

  /// Times some launches of a point. If it fails, it gets its `error`, and there are no times.
  std::vector<double> time(TunePoint& point, Stage stage) {
    constexpr double long_launch = 2000;  // Microseconds, from which on one launch gives a good time.
    const std::optional<double> best = time_to_beat();
    trial_.timeout = options_.timeout.value_or(best ? std::max(5.0, 20 * *best / 1e6) : 60);
    try {
      const double first = trial_.move_to(point.params);
      point.is_optimized = trial_.is_optimized();
      if (stage == Stage::finals) return trial_.launch(point.time > long_launch ? 1 : 5);
      const bool is_hopeless = best && first > 3 * *best && first > 10 * long_launch && !point.is_optimized;
      std::vector<double> times = trial_.launch(is_hopeless ? 1 : 3);
      if (stage == Stage::defaults && verifier_.needs_reference()) {
        for (std::string& text : verifier_.take_reference()) note(std::move(text));
      } else {
        verifier_.verify();
      }
      summarize_times(times, point);
      return times;
    } catch (const Cancelled&) {
      throw;
    } catch (const Error& error) {
      point.error = reason_to_pass_over(error);
      point.is_tied = false;
      if (error.fatal()) give_up(point, error, stage);
      if (stage == Stage::finals) pick_fastest(result_);
      return {};
    }
  }

  [[noreturn]] void give_up(const TunePoint& point, const Error& cause, Stage stage) {
    if (stage == Stage::searching) result_.points.push_back(point);
    pick_fastest(result_);
    const auto* device = dynamic_cast<const DeviceError*>(&cause);
    throw TuneError(fmt::format("at the point {}: {}", to_string(point.params), point.error),
                    device != nullptr ? device->status() : 0, finish());
  }

  void try_defaults() {
    TunePoint& defaults = result_.defaults;
    if (defaults.error.empty()) {
      begin_step(Stage::defaults, defaults.params);
      (void)time(defaults, Stage::defaults);
    }
    if (defaults.error.empty() || !verifier_.needs_reference()) return;
    InputError error{fmt::format("the defaults ({}) fail: {}", to_string(defaults.params), defaults.error)};
    error.add_note("the points' outputs are held to theirs, so set values that work, or add `checks`");
    throw InputError{error};
  }

  [[nodiscard]] bool needs_compiling(Index point) const {
    return search_.has_variants() && !compiled_.contains(search_.variant(point));
  }

  /// Compiles the code of the first points, as many variants as there are cores. Returns the seconds that
  /// took.
  double compile_ahead(std::span<const Index> points) {
    const double start = elapsed();
    begin_step(Stage::compiling, {});
    std::vector<ParamValues> variants;
    for (std::size_t k = 0; k < points.size() && variants.size() < usable_cores(); ++k) {
      if (compiled_.insert(search_.variant(points[k])).second) variants.push_back(search_.point(points[k]));
    }
    trial_.compile_ahead(variants);
    return elapsed() - start;
  }

  void note_cut() {
    const std::string strategy =
        fmt::format(", so it tried random ones (seed {}) and the neighbours of the best", options_.seed);
    note(fmt::format("not all points fit the budget of {} s{}", options_.budget,
                     search_.has_sampled() ? strategy : ""));
  }

  void search() {
    // The rest of the budget is for the finals.
    const double end = 0.9 * options_.budget;
    const double start = elapsed();
    double compile_seconds = 0;
    double valid = 0;  // Only these count for the pace, since a point that cannot launch takes no time.
    for (;;) {
      const std::vector<Index> batch =
          search_.take_batch(result_.best ? search_.find(result_.points[*result_.best].params) : std::nullopt,
                             valid == 0 ? 0 : valid * (end - elapsed()) / (elapsed() - start));
      if (batch.empty()) return;
      for (std::size_t k = 0; k < batch.size(); ++k) {
        const bool compiles = needs_compiling(batch[k]);
        if (elapsed() + (compiles ? compile_seconds : 0) > end && !result_.points.empty()) return note_cut();
        if (compiles) compile_seconds = compile_ahead(std::span{batch}.subspan(k));
        TunePoint point{search_.point(batch[k])};
        // They might fault the GPU a second time.
        if (point.params == result_.defaults.params) point.error = result_.defaults.error;
        if (point.error.empty()) {
          begin_step(Stage::searching, point.params);
          (void)time(point, Stage::searching);
        }
        valid += point.error.empty() ? 1 : 0;
        if (point.error.empty() && (!result_.best || point.time < time_to_beat()))
          result_.best = result_.points.size();
        result_.points.push_back(std::move(point));
      }
    }
  }

  void finals() {
    constexpr std::size_t least_rounds = 3;
    const double enough = elapsed() + std::max(elapsed(), 1.0);
    const auto time_again = [this](TunePoint& point) {
      begin_step(Stage::finals, point.params);
      return time(point, Stage::finals);
    };
    const auto allows_round = [&](std::size_t rounds) {
      if (elapsed() > options_.budget && rounds < least_rounds)
        note("the budget ran out before the fastest points could be told apart");
      return elapsed() <= options_.budget && (rounds < least_rounds || elapsed() < enough);
    };
    run_finals(result_, {time_again, allows_round});
  }

  Tuning finish() {
    result_.gpu = watch_.get().take();
    if (const std::string conditions = to_string(result_.gpu); !conditions.empty())
      note("while measuring, " + conditions);
    const auto same = std::ranges::find(result_.points, result_.defaults.params, &TunePoint::params);
    if (same != result_.points.end() && same->error.empty() && result_.defaults.error.empty())
      result_.defaults = *same;
    if (const std::set<std::string>& nodes = trial_.running_callbacks(); !nodes.empty()) {
      note(fmt::format("these host nodes write buffers, so their callbacks ran in every launch: {}",
                       fmt::join(nodes, ", ")));
    }
    result_.seconds = elapsed();
    return result_;
  }

  const TuneOptions& options_;
  const std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
  bool is_stopped_ = false;
  PointSearch search_;
  std::future<GpuWatch> watch_;  ///< NVML can take longer to start than a whole search.
  TrialGraph trial_;
  ResultVerifier verifier_;
  std::set<Index> compiled_;  ///< Variants.
  Tuning result_;
};

}  // namespace
}  // namespace detail

TuneError::TuneError(std::string message, int status, Tuning so_far)
    : DeviceError(std::move(message), status), tuning_(std::make_shared<const Tuning>(std::move(so_far))) {
  mark_fatal();
}

Tuning tune(Graph& graph, const TuneOptions& options) {
  if (!(options.budget > 0) || !(options.timeout.value_or(1) > 0))
    throw InputError("the budget and the timeout must be more than 0 seconds");
  if (!(options.rtol >= 0) || std::isinf(options.rtol))
    throw InputError(fmt::format("rtol must be a finite number from 0, not {}", options.rtol));
  const detail::Range range{"tune"};
  return detail::Tuner{graph, options}.run();
}

}  // namespace hotgraph
