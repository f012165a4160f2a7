#include "engine/runner/commands.hpp"

#include <fmt/format.h>
#include <unistd.h>
#include <CLI/CLI.hpp>

#include <algorithm>
#include <charconv>
#include <functional>

#include "engine/runner/arguments.hpp"
#include "engine/runner/help.hpp"
#include "engine/runner/params_file.hpp"
#include "engine/runner/system/console.hpp"
#include "engine/runner/system/descriptor.hpp"
#include "runtime/support/files.hpp"

namespace hotgraph::runner {
namespace {

using Take = std::function<void(const std::string& text)>;

/// An option with one value each time that it is given.
CLI::Option* add_value(CLI::App& command, const std::string& flag, const std::string& form,
                       const std::string& about, const Take& take) {
  const auto take_each = [take](const CLI::results_t& texts) {
    std::ranges::for_each(texts, take);
    return true;
  };
  return command.add_option(flag, take_each, about)->type_name(form)->take_all();
}

CLI::Option* add_assignment(CLI::App& command, const std::string& flag, const std::string& form,
                            const std::string& about, const std::function<void(Assignment)>& take) {
  return add_value(command, flag, form, about,
                   [=](const std::string& text) { take(split_assignment(text, flag + " " + form)); });
}

/// The last value given for a name wins.
template <class Entries, class T>
void assign(Entries& entries, const std::string& name, const T& value) {
  std::erase_if(entries, [&](const auto& entry) { return entry.first == name; });
  entries.emplace_back(name, value);
}

template <class Number>
Number parse_number(const std::string& text, std::string_view flag, std::string_view wanted, Number least = 0,
                    std::optional<Number> most = {}) {
  Number number{};
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (error != std::errc{} || end != text.data() + text.size() || !(number >= least) ||
      (most && number > *most)) {
    throw InputError(fmt::format("{} takes {}, not '{}'", flag, wanted, text));
  }
  return number;
}

std::optional<std::uint64_t> parse_launches(const std::string& text) {
  if (text == "forever") return std::nullopt;
  try {
    if (const std::int64_t count = Field(text).value().as_int(); count >= 0) return count;
  } catch (const InputError&) {
    // The message below says more than the expression's own.
  }
  throw InputError(fmt::format("--launches takes a whole number from 0, or 'forever', not '{}'", text));
}

/// Sets `is_taken` if a source or a sink is `-`, which stands for `stream`.
void take_standard_stream(Assignment& frames, int stream, bool& is_taken) {
  const bool is_input = stream == STDIN_FILENO;
  // A file can be read by its own name too, and then also played again.
  const bool is_clip = is_input && is_file(frames.text) && frames.text != "/dev/stdin";
  if (!is_clip && is_open_as(frames.text, stream)) frames.text = "-";
  if (frames.text != "-") return;
  const std::string lead =
      fmt::format("--frames-{0} {1}=-: standard {0}put", is_input ? "in" : "out", frames.name);
  if (std::exchange(is_taken, true))
    throw InputError(lead + " can carry only one buffer; use a FIFO for another");
  if (isatty(stream) != 0)
    throw InputError(lead + " is a terminal; connect it to a pipe or a file of raw frames");
}

class CommandLine {
 public:
  CommandLine() {
    app_.set_version_flag("--version", fmt::format("hotgraph {}", version()));
    app_.footer(help::program);
    app_.require_subcommand(0, 1);
    add_run();
    add_pipeline_command("check", check_command, "Compile and type-check with no GPU, and report every error",
                         help::check);
    add_serve();
    add_ctl();
    add_graph();
    add_profile();
    add_tune();
    add_pack();
    add_engine_flags(add_command("doctor", doctor_command,
                                 "List the CUDA components found, and how to get missing ones",
                                 help::doctor));
  }

  std::optional<Invocation> parse(int argc, char** argv) {
    try {
      app_.parse(argc, argv);
    } catch (const CLI::CallForVersion& answer) {
      console::print(fmt::format("{}\n", answer.what()));
      return std::nullopt;
    } catch (const CLI::CallForHelp&) {
      console::print(app_.help());
      return std::nullopt;
    } catch (const CLI::ParseError& error) {
      refuse(error.what());
    }
    if (command_ == nullptr) refuse("a command is required");
    read_params_files(options_);
    const CLI::App& chosen = *app_.get_subcommands().front();
    finish_frame_flags(chosen);
    if (command_ == run_command && options_.run.watch)
      return Invocation{watch_command, options_, "run --watch", true};
    return Invocation{command_, options_, chosen.get_name(), chosen.get_option_no_throw("FILE") != nullptr};
  }

 private:
  [[noreturn]] void refuse(const std::string& problem) const {
    const auto chosen = app_.get_subcommands();
    std::vector<std::string> names;
    for (const CLI::App* command : app_.get_subcommands({})) names.push_back(command->get_name());
    const std::string advice =
        chosen.empty() ? fmt::format("the commands are {} and {}; see 'hotgraph --help'",
                                     fmt::join(names.begin(), names.end() - 1, ", "), names.back())
                       : fmt::format("see 'hotgraph {} --help'", chosen.front()->get_name());
    throw InputError(fmt::format("{}\nnote: {}", problem, advice));
  }

  CLI::App& add_command(const std::string& name, Command command, const char* about, const char* examples) {
    CLI::App& added = *app_.add_subcommand(name, about);
    added.footer(examples);
    added.callback([this, command] { command_ = command; });
    added.add_flag("--json", options_.json, "Print the result as JSON");
    return added;
  }

  void add_engine_flags(CLI::App& command) {
    add_value(command, "--backend", "auto|cuda|cpu", "Where to run (default: HOTGRAPH_BACKEND, or auto)",
              [this](const std::string& name) { options_.engine.backend = parse_backend(name); });
    add_value(command, "--device", "N", "Which GPU to use (default: 0, or the rank's own)",
              [this](const std::string& text) {
                options_.engine.device = parse_number<int>(text, "--device", "a GPU's number, from 0");
                options_.device_given = true;
              });
    add_value(command, "--linker", "auto|nvjitlink|culink", "How to link (default: HOTGRAPH_LINKER, or auto)",
              [this](const std::string& name) { options_.engine.linker = parse_linker(name); });
    add_value(command, "--plugin", "LIB", "Load callbacks from a shared library; repeatable",
              [this](const std::string& library) { options_.plugins.push_back(library); });
  }

  CLI::App& add_pipeline_command(const std::string& name, Command command, const char* about,
                                 const char* examples) {
    CLI::App& added = add_command(name, command, about, examples);
    added
        .add_option_function<std::string>(
            "FILE", [this](const std::string& file) { options_.file = file; }, "The pipeline")
        ->type_name("")
        ->required();
    add_assignment(added, "--set", "NAME=VALUE", "Set a param to a constant expression; repeatable",
                   [this](const Assignment& param) {
                     assign(options_.instantiate.params, param.name, parse_value(param.name, param.text));
                   });
    add_value(added, "--params", "FILE",
              "Set params from a JSON file, as tune saves it; --set wins; repeatable",
              [this](const std::string& file) { options_.params_files.emplace_back(file); });
    add_assignment(
        added, "--in", "BUFFER=PATH", "Fill a buffer from a data file, such as .npy or .csv; repeatable",
        [this](const Assignment& input) { assign(options_.instantiate.inputs, input.name, input.text); });
    add_engine_flags(added);
    add_value(added, "--sms", "N", "Confine the graph to N of the GPU's multiprocessors",
              [this](const std::string& text) {
                options_.engine.sms = parse_number<int>(text, "--sms", "a number of multiprocessors, from 1");
              });
    add_value(added, "--transport", "auto|mpi|nccl",
              "How data moves between ranks (default: HOTGRAPH_TRANSPORT, or auto)",
              [this](const std::string& text) { options_.engine.transport = parse_transport(text); });
    added.add_flag("--no-optimize", options_.instantiate.no_optimize,
                   "Turn off fusion and other optimizations");
    return added;
  }

  CLI::Option* add_over(CLI::App& command, const std::string& about) {
    return add_assignment(command, "--over", "NAME=V1,V2,...", about,
                          [this](const Assignment& axis) { options_.over.push_back(axis); });
  }

  void add_frame_flags(CLI::App& command) {
    Options::Frames& frames = options_.frames;
    add_assignment(
        command, "--frames-in", "BUFFER=SOURCE",
        "Launch once a frame: -, a FIFO, a raw file, a path with {launch} or a glob; repeatable",
        [&frames](Assignment source) {
          if (std::ranges::count(frames.sources, source.name, &Assignment::name) > 0)
            throw InputError(fmt::format("--frames-in gives buffer '{}' two sources", source.name));
          take_standard_stream(source, STDIN_FILENO, frames.reads_stdin);
          frames.sources.push_back(std::move(source));
        });
    add_assignment(command, "--frames-out", "BUFFER=SINK",
                   "Write after each launch: -, a FIFO, a raw file or a path with {launch}; repeatable",
                   [&frames](Assignment sink) {
                     take_standard_stream(sink, STDOUT_FILENO, frames.writes_stdout);
                     frames.sinks.push_back(std::move(sink));
                   });
    add_value(command, "--in-flight", "N", "Frames between upload and download (default: 3)",
              [&frames](const std::string& text) {
                frames.in_flight =
                    parse_number<std::size_t>(text, "--in-flight", "a whole number from 1 to 64", 1, 64);
              });
    add_value(command, "--fps", "F", "Take at most F frames a second", [&frames](const std::string& text) {
      frames.fps =
          parse_number<double>(text, "--fps", "a number of frames a second, such as 29.97", 1e-6, 1e9);
    });
    command.add_flag("--drop", frames.drop, "When behind, skip to the newest frame");
  }

  void finish_frame_flags(const CLI::App& chosen) {
    const auto is_given = [&](const std::string& flag) {
      const CLI::Option* const option = chosen.get_option_no_throw(flag);
      return option != nullptr && option->count() > 0;
    };
    for (const std::string flag : {"--in-flight", "--drop"}) {
      if (is_given(flag) && !options_.frames.any())
        refuse(flag + " needs --frames-in, --frames-out or --fps");
    }
    // With no transfer to overlap, more launches in the queue would only make changes and previews lag.
    if (!is_given("--in-flight") && options_.frames.sources.empty() && options_.frames.sinks.empty())
      options_.frames.in_flight = 1;
    options_.run.launches_given = is_given("--launches");
    if (!options_.run.launches_given && (!options_.frames.sources.empty() || command_ == serve_command))
      options_.run.launches.reset();
  }

  void add_run() {
    CLI::App& run = add_pipeline_command("run", run_command,
                                         "Build the graph, launch it and report its outputs", help::run);
    add_assignment(run, "--out", "BUFFER=PATH",
                   "Save a buffer; {NAME} stands for a param's value; repeatable",
                   [this](const Assignment& output) { options_.run.outputs.push_back(output); });
    add_value(run, "--launches", "N|forever", "How many launches; buffers carry over (default: 1)",
              [this](const std::string& text) { options_.run.launches = parse_launches(text); });
    CLI::Option* const sweep = add_assignment(
        run, "--sweep", "NAME=V1,V2,...", "Run for each value; repeatable, the last varies fastest",
        [this](const Assignment& axis) { options_.run.sweeps.push_back(axis); });
    run.add_flag("--split-sweep", options_.run.split_sweep,
                 "Under mpirun or srun, divide the sweep's points among the ranks")
        ->needs(sweep);
    run.add_flag("--watch", options_.run.watch,
                 "Keep running, and reload whenever the pipeline or a source is saved")
        ->excludes(sweep);
    run.add_flag("--step", options_.run.step, "Run one node at a time, to find the node of a GPU fault");
    add_frame_flags(run);
  }

  void add_serve() {
    CLI::App& serve = add_pipeline_command("serve", serve_command,
                                           "Keep the graph live, driven by JSON-RPC 2.0", help::serve);
    add_value(serve, "--socket", "PATH", "Listen on a Unix socket instead of stdin and stdout",
              [this](const std::string& path) { options_.socket = path; });
    add_value(serve, "--panel", "[PORT]",
              "Also serve a web page that shows and steers the graph (default: a free port)",
              [this](const std::string& text) {
                options_.panel = parse_number<std::uint16_t>(text, "--panel",
                                                             "a port from 0 to 65535 (FILE goes before it)");
              })
        ->expected(0, 1)
        ->default_str("0");
    add_value(serve, "--launches", "N|forever", "Launch by itself (default: start paused)",
              [this](const std::string& text) { options_.run.launches = parse_launches(text); });
    serve.add_flag("--watch", options_.run.watch, "Reload whenever the pipeline or a source is saved");
    serve.add_flag("--allow-rebuild", options_.allow_rebuild,
                   "Instantiate again if an update cannot be made in place");
    add_frame_flags(serve);
  }

  void add_ctl() {
    CLI::App& ctl =
        add_command("ctl", ctl_command, "Call a method of a graph that is being served", help::ctl);
    ctl.add_option_function<std::string>(
           "PATH", [this](const std::string& path) { options_.socket = path; }, "The server's socket")
        ->type_name("")
        ->required();
    ctl.add_option("METHOD", options_.control.method, "One of those in the examples below")
        ->type_name("")
        ->required();
    ctl.add_option("PARAMS", options_.control.words, "The method's params")->type_name("KEY=VALUE");
    add_value(ctl, "--wait", "SECONDS", "Wait this long for the server to start",
              [this](const std::string& text) {
                options_.control.wait_seconds = parse_number<double>(text, "--wait", "a number of seconds");
              });
  }

  void add_graph() {
    CLI::App& graph = add_pipeline_command("graph", graph_command,
                                           "Print the graph, with the reason for each edge", help::graph);
    add_value(graph, "--format", "dot|json|svg", "svg needs Graphviz (default: dot)",
              [this](const std::string& format) {
                if (format != "dot" && format != "json" && format != "svg") {
                  throw InputError(fmt::format("--format takes dot, json or svg, not '{}'", format));
                }
                options_.graph_format = format;
              })
        ->excludes("--json");
    add_value(graph, "--after", "PASS",
              fmt::format("Print the IR after this pass: {}", fmt::join(Engine::passes(), ", ")),
              [this](const std::string& pass) { options_.graph_after = pass; })
        ->excludes("--json", "--format");
  }

  void add_profile() {
    CLI::App& profile = add_pipeline_command("profile", profile_command,
                                             "Time each node, and find the critical path", help::profile);
    add_value(profile, "--launches", "N", "How many launches to time (default: 10)",
              [this](const std::string& text) {
                options_.profile.launches =
                    parse_number<std::uint64_t>(text, "--launches", "a whole number from 1");
              });
    profile.add_flag("--reset", options_.profile.reset, "Reset the buffers before each launch");
    profile.add_flag("--serial", options_.profile.serial, "Time the nodes one at a time, not concurrently");
    profile.add_flag("--each-pass", options_.profile.each_pass, "Give each pass of a `for` its own rows");
    add_value(profile, "--top", "N", "Print only the slowest nodes (default: 40)",
              [this](const std::string& text) {
                options_.profile.top = parse_number<std::size_t>(text, "--top", "a number of nodes");
              });
    add_value(profile, "--trace", "PATH", "Write the timeline for Perfetto",
              [this](const std::string& path) { options_.profile.trace = path; });
    add_value(profile, "--html", "PATH", "Write a page with the graph, the timeline and each node's fields",
              [this](const std::string& path) { options_.profile.html = path; });
  }

  void add_tune() {
    CLI::App& tune =
        add_pipeline_command("tune", tune_command, "Find the values of params that are fastest", help::tune);
    Options::Tune& flags = options_.tune;
    add_over(tune, "A param and the values to try; repeatable")->required();
    const auto add_number = [&](const char* flag, const char* form, const char* about,
                                std::optional<double>& number) {
      add_value(tune, flag, form, about, [flag, &number](const std::string& text) {
        number = parse_number<double>(text, flag, "a number from 0");
      });
    };
    add_number("--budget", "SECONDS", "How long to search at most (default: 60)", flags.budget);
    add_number("--rtol", "R", "Without checks: how far outputs may be from the defaults' (default: 1e-4)",
               flags.rtol);
    add_number("--timeout", "SECONDS", "Pass over a point if one launch takes longer", flags.timeout);
    add_value(tune, "--seed", "N", "For the random points, if not all fit the budget (default: 0)",
              [&flags](const std::string& text) {
                flags.seed = parse_number<std::uint64_t>(text, "--seed", "a whole number from 0");
              });
    add_value(tune, "--save", "FILE", "Write the best values, for --params",
              [&flags](const std::string& file) { flags.save = file; });
  }

  void add_pack() {
    CLI::App& pack = add_pipeline_command(
        "pack", pack_command, "Write the pipeline and its code to a file that needs no compiler", help::pack);
    pack.add_option("-o,--output", options_.pack.output, "The pack to write, such as app.hgpack")
        ->type_name("PATH")
        ->required();
    add_value(pack, "--arch", "ARCH,...",
              "GPUs to compile for; newer ones run the PTX (default: sm_80,sm_90)",
              [this](const std::string& name) { options_.pack.architectures.push_back(name); })
        ->delimiter(',');
    add_over(pack, "Compile for these values too, such as those of a define; repeatable");
    pack.add_flag("--with-data", options_.pack.with_data, "Include the data files of buffers and checks");
    // A pack serves both backends, with optimizations and without.
    for (const char* flag : {"--backend", "--device", "--sms", "--transport", "--no-optimize"})
      pack.remove_option(pack.get_option(flag));
  }

  CLI::App app_{"Runs a YAML pipeline as a CUDA graph, and updates it while it runs.", "hotgraph"};
  Options options_;
  Command command_ = nullptr;
};

}  // namespace

std::optional<Invocation> parse_command_line(int argc, char** argv) {
  return CommandLine().parse(argc, argv);
}

}  // namespace hotgraph::runner
