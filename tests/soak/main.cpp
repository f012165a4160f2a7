#include <fmt/core.h>
#include <getopt.h>

#include <atomic>
#include <charconv>
#include <limits>
#include <random>
#include <thread>

#include "runtime/cuda/cuda_backend.hpp"
#include "tests/soak/harness/processes.hpp"
#include "tests/soak/harness/soak.hpp"
#include "tests/soak/model/embedding.hpp"
#include "tests/soak/user_kernels/trial.hpp"

namespace hotgraph::soak {
namespace {

constexpr const char* usage = R"(Usage: ./dev soak [SECONDS] [FLAG...]

Puts random pipelines through random updates. It stops at the first wrong result, and shrinks that pipeline.
HOTGRAPH_BACKEND picks the backend. There are two families of pipelines, which run one after the other:

  model             every kind of node, with optimisation on and off, against a plain run on the host
  kernels           generated kernels that can or nearly can be merged, against a graph with no_optimize

  SECONDS           shared by the families; no pipeline starts later (default: 60, or no limit with --pipelines)
  --family NAME     run only this one
  --pipelines N     stop after so many of each family
  --seed N          of the first pipeline; the others count up from it (default: a random one)
  --processes N     how many share the device (default: one for each core, and at least 2)
  --shrink SECONDS  the time for shrinking (default: 120)
)";

const char* name_of(Family family) { return family == Family::model ? "model" : "kernels"; }

struct Options {
  std::vector<Family> families{Family::model, Family::user_kernels};
  std::optional<unsigned> seconds;
  std::optional<unsigned> pipelines;
  unsigned seed = std::random_device{}() / 2;
  unsigned processes = std::max(std::thread::hardware_concurrency(), 2U);
  unsigned shrink_seconds = 120;
  bool asks_for_help{};
};

unsigned parse_number(std::string_view text, std::string_view what, unsigned least) {
  unsigned number = 0;
  const auto [end, problem] = std::from_chars(text.begin(), text.end(), number);
  if (problem != std::errc{} || end != text.end() || number < least)
    throw InputError(fmt::format("{} must be a whole number of at least {}, not '{}'", what, least, text));
  return number;
}

Family parse_family(std::string_view name) {
  for (const Family family : Options{}.families) {
    if (name == name_of(family)) return family;
  }
  throw InputError(fmt::format("--family must be 'model' or 'kernels', not '{}'", name));
}

Options parse_options(int count, char** arguments) {
  static constexpr std::array<option, 7> flags{{{"family", required_argument, nullptr, 'f'},
                                                {"pipelines", required_argument, nullptr, 'n'},
                                                {"seed", required_argument, nullptr, 's'},
                                                {"processes", required_argument, nullptr, 'p'},
                                                {"shrink", required_argument, nullptr, 'k'},
                                                {"help", no_argument, nullptr, 'h'},
                                                {}}};
  Options options;
  // NOLINTNEXTLINE(concurrency-mt-unsafe): there is one thread.
  for (int flag = 0; (flag = getopt_long(count, arguments, "h", flags.data(), nullptr)) != -1;) {
    if (flag == '?') throw InputError("see ./dev soak --help");
    if (flag == 'f') options.families = {parse_family(optarg)};
    if (flag == 'n') options.pipelines = parse_number(optarg, "--pipelines", 1);
    if (flag == 's') options.seed = parse_number(optarg, "--seed", 0);
    if (flag == 'p') options.processes = parse_number(optarg, "--processes", 1);
    if (flag == 'k') options.shrink_seconds = parse_number(optarg, "--shrink", 0);
    if (flag == 'h') options.asks_for_help = true;
  }
  if (optind + 1 < count)
    throw InputError(fmt::format("'{}' is one argument too many", arguments[optind + 1]));
  if (optind < count) options.seconds = parse_number(arguments[optind], "SECONDS", 1);
  if (!options.seconds && !options.pipelines) options.seconds = 60;
  return options;
}

model::Profile probe_device() {
  const auto profile = make_shared_between_processes<model::Profile>();
  const pid_t process = start_process([&] {
    Engine engine;
    const bool has_gpu = engine.backend() == Backend::cuda;
    *profile = {true, has_gpu, has_gpu && cuda::probe_driver().devices.at(0).architecture >= 90};
    fmt::print("device: {}\n", engine.device_name());
  });
  if (!wait_for(process).problem.empty()) throw InputError("the device could not be opened");
  return *profile;
}

/// The sum of `user_kernels::Coverage` over all processes.
struct TotalCoverage {
  std::atomic<std::uint64_t> launches, optimized_launches, kernel_nodes, merged_kernel_nodes;

  void add(const user_kernels::Coverage& more) {
    launches += more.launches;
    optimized_launches += more.optimized_launches;
    kernel_nodes += more.kernel_nodes;
    merged_kernel_nodes += more.merged_kernel_nodes;
  }

  /// Returns whether any merge was tested.
  [[nodiscard]] bool report() const {
    fmt::print("{} of {} launches used the optimized executable; {} of {} kernel nodes were merged\n",
               optimized_launches.load(), launches.load(), merged_kernel_nodes.load(), kernel_nodes.load());
    return optimized_launches > 0 && merged_kernel_nodes > 0;
  }
};

void report_failures(Hunt hunt, const Outcome& outcome, const Trial& trial, const Options& options) {
  for (const Failure& failure : outcome.failures)
    fmt::print("seed {}, optimisation {}: {}\n", failure.seed, failure.optimizes ? "on" : "off",
               failure.message);
  const Failure& first = outcome.failures.front();
  fmt::print("\n{}\nshrinking seed {}\n", first.log, first.seed);
  hunt.deadline = Clock::now() + std::chrono::seconds{options.shrink_seconds};
  const std::optional<std::string> shrunk = shrink_failure(hunt, first, trial);
  fmt::print("{}\n\n", shrunk.value_or("it did not fail again, and so was not shrunk"));
  // The time for shrinking is over, so this only tries the case.
  hunt.deadline = Clock::now();
  if (hunt.family == Family::user_kernels && shrink_failure(hunt, {.seed = first.seed}, trial))
    fmt::print("it also fails with no_optimize on both graphs, so a generated kernel may be at fault\n");
  fmt::print("to repeat: HOTGRAPH_BACKEND={} ./dev soak --family {} --seed {} --pipelines 1\n",
             hunt.profile.has_gpu ? "cuda" : "cpu", name_of(hunt.family), first.seed);
}

int run_soak(const Options& options) {
  Hunt hunt{probe_device(), options.seed, options.pipelines.value_or(std::numeric_limits<unsigned>::max()),
            options.processes};
  const Backend backend = hunt.profile.has_gpu ? Backend::cuda : Backend::cpu;
  const auto coverage = make_shared_between_processes<TotalCoverage>();
  std::optional<Engine> engine;
  const Trial trial = [&](const Case& subject, bool optimizes, const model::Log& log) {
    if (!engine) model::register_functions(engine.emplace(EngineOptions{.backend = backend}));
    if (const auto* kernels = std::get_if<user_kernels::Case>(&subject))
      return coverage->add(user_kernels::run_trial(*engine, *kernels, optimizes, log));
    model::Tally unused;
    model::run_trial(*engine, std::get<model::Case>(subject), optimizes, log, unused);
  };

  fmt::print("first seed: {}\n", hunt.first_seed);
  for (const Family family : options.families) {
    hunt.family = family;
    const Clock::time_point start = Clock::now();
    if (options.seconds)
      hunt.deadline =
          start + std::chrono::milliseconds{*options.seconds * 1000LL / std::ssize(options.families)};
    const Outcome outcome = run_pipelines(hunt, trial);
    fmt::print("{}: {} pipelines passed and {} failed, in {:.0f} s\n", name_of(family), outcome.passed,
               outcome.failures.size(), std::chrono::duration<double>(Clock::now() - start).count());
    const bool is_covered = family == Family::model || coverage->report();
    if (!outcome.failures.empty()) {
      report_failures(hunt, outcome, trial, options);
      return 1;
    }
    if (!is_covered) {
      fmt::print("no merge was tested\n");
      return 1;
    }
  }
  return 0;
}

}  // namespace
}  // namespace hotgraph::soak

int main(int count, char** arguments) try {
  const hotgraph::soak::Options options = hotgraph::soak::parse_options(count, arguments);
  if (!options.asks_for_help) return hotgraph::soak::run_soak(options);
  fmt::print("{}", hotgraph::soak::usage);
  return 0;
} catch (const std::exception& error) {
  fmt::print(stderr, "soak: {}\n", error.what());
  return 2;
}
