#include <fmt/core.h>
#include <getopt.h>

#include <charconv>
#include <limits>
#include <random>
#include <thread>

#include "runtime/cuda/cuda_backend.hpp"
#include "tests/soak/harness/processes.hpp"
#include "tests/soak/harness/soak.hpp"
#include "tests/soak/model/embedding.hpp"

namespace hotgraph::soak {
namespace {

constexpr const char* usage = R"(Usage: ./dev soak [SECONDS] [FLAG...]

Puts random pipelines through random updates, with optimisation on and off, and holds every buffer to a plain
run on the host. It stops at the first difference, and shrinks that pipeline. HOTGRAPH_BACKEND picks the backend.

  SECONDS           start no pipeline after so long (default: 60, or no limit with --pipelines)
  --pipelines N     stop after so many
  --seed N          of the first pipeline; the others count up from it (default: a random one)
  --processes N     how many share the device (default: one for each core, and at least 2)
  --shrink SECONDS  the time for shrinking (default: 120)
)";

struct Options {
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

Options parse_options(int count, char** arguments) {
  static constexpr std::array<option, 6> flags{{{"pipelines", required_argument, nullptr, 'n'},
                                                {"seed", required_argument, nullptr, 's'},
                                                {"processes", required_argument, nullptr, 'p'},
                                                {"shrink", required_argument, nullptr, 'k'},
                                                {"help", no_argument, nullptr, 'h'},
                                                {}}};
  Options options;
  // NOLINTNEXTLINE(concurrency-mt-unsafe): there is one thread.
  for (int flag = 0; (flag = getopt_long(count, arguments, "h", flags.data(), nullptr)) != -1;) {
    if (flag == '?') throw InputError("see ./dev soak --help");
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

int run_soak(const Options& options) {
  Hunt hunt{probe_device(), options.seed, options.pipelines.value_or(std::numeric_limits<unsigned>::max()),
            options.processes};
  const Backend backend = hunt.profile.has_gpu ? Backend::cuda : Backend::cpu;
  std::optional<Engine> engine;
  const Trial trial = [&](const model::Case& subject, bool optimizes, const model::Log& log) {
    if (!engine) model::register_functions(engine.emplace(EngineOptions{.backend = backend}));
    model::Tally unused;
    model::run_trial(*engine, subject, optimizes, log, unused);
  };

  fmt::print("first seed: {}\n", hunt.first_seed);
  const Clock::time_point start = Clock::now();
  if (options.seconds) hunt.deadline = start + std::chrono::seconds{*options.seconds};
  const Outcome outcome = run_pipelines(hunt, trial);
  fmt::print("{} pipelines passed, each with optimisation on and off, and {} failed, in {:.0f} s\n",
             outcome.passed, outcome.failures.size(),
             std::chrono::duration<double>(Clock::now() - start).count());
  if (outcome.failures.empty()) return 0;

  for (const Failure& failure : outcome.failures)
    fmt::print("seed {}, optimisation {}: {}\n", failure.seed, failure.optimizes ? "on" : "off",
               failure.message);
  const Failure& first = outcome.failures.front();
  fmt::print("\n{}\nshrinking seed {}\n", first.log, first.seed);
  hunt.deadline = Clock::now() + std::chrono::seconds{options.shrink_seconds};
  const std::optional<std::string> shrunk = shrink_failure(hunt, first, trial);
  fmt::print("{}\n\nto repeat: HOTGRAPH_BACKEND={} ./dev soak --seed {} --pipelines 1\n",
             shrunk.value_or("it did not fail again, and so was not shrunk"), to_string(backend), first.seed);
  return 1;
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
