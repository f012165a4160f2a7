#include "engine/runner/commands.hpp"
#include "engine/runner/graph/graphviz.hpp"
#include "engine/runner/report/json.hpp"
#include "engine/runner/system/console.hpp"

namespace hotgraph::runner {

Status graph_command(const Options& options) {
  Engine engine = make_engine(options, true);
  if (options.graph_after) {
    console::print(engine.print_ir(load_pipeline(engine, options.file, options.instantiate),
                                   *options.graph_after, options.instantiate));
    return Status::done;
  }
  const Description plan = engine.check_file(options.file, options.instantiate);
  if (options.json || options.graph_format == "json") {
    console::print(to_json(plan).text() + '\n');
  } else {
    const std::string dot = to_dot(plan);
    console::print(options.graph_format == "svg" ? render_svg(dot) : dot);
  }
  return Status::done;
}

}  // namespace hotgraph::runner
