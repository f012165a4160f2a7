#include "engine/runner/commands.hpp"

#include <fmt/core.h>

#include "engine/runner/frames/source_files.hpp"
#include "engine/runner/system/console.hpp"
#include "hotgraph/plugin.hpp"

namespace hotgraph::runner {

Pipeline load_pipeline(Engine& engine, const std::filesystem::path& file, const InstantiateOptions& options) {
  try {
    return Pipeline::load(file);
  } catch (const PipelineError&) {
    // A pipe cannot be read a second time.
    if (std::error_code unknown; std::filesystem::is_regular_file(file, unknown))
      engine.check_file(file, options);
    throw;
  }
}

Engine make_engine(const Options& options, bool for_programs) {
  if (options.frames.writes_stdout) console::reserve_stdout_for_frames();
  EngineOptions settings = options.engine;
  const int rank = options.world.rank();
  const std::string speaker = rank == 0 ? "" : fmt::format("rank {}: ", rank);
  settings.on_warning = [=](const std::string& message) { console::say(speaker + "warning: " + message); };
  // Rank 0 prints a split sweep's points in order, where no rank's lines have a place.
  if (for_programs || rank != 0 || (options.run.split_sweep && options.world.size() > 1)) {
    console::reserve_stdout();
    settings.on_print = [=](const std::string& line) { console::say(speaker + line); };
  } else {
    settings.on_print = [](const std::string& line) { console::print(line + '\n'); };
  }
  settings.before_save = [](const std::filesystem::path& file) {
    source_files::refuse_overwriting(file, "it");
  };
  Engine engine(std::move(settings));
  for (const std::string& plugin : options.plugins) load_plugin(engine, plugin);
  return engine;
}

Graph load_graph(Engine& engine, const std::filesystem::path& file, const InstantiateOptions& options) {
  return engine.instantiate(load_pipeline(engine, file, options), options);
}

void barrier(const Communicator& ranks) { (void)ranks.allgather({}); }

std::string rank_note(const Communicator& ranks) {
  return ranks.size() == 1 ? "" : fmt::format("\nnote: on rank {} of {}", ranks.rank(), ranks.size());
}

}  // namespace hotgraph::runner
