#include "hotgraph/pipeline.hpp"

#include "dsl/yaml/parse.hpp"
#include "engine/api/pipeline_state.hpp"

namespace hotgraph {
namespace {

using detail::Origin;
using detail::PipelineState;

std::shared_ptr<PipelineState> checked_state(Origin origin) {
  auto state = std::make_shared<PipelineState>(std::move(origin));
  (void)state->definition();
  return state;
}

Field map_or_unset(const Entries& entries) { return entries.empty() ? Field{} : Field::map(entries); }

void define(PipelineState& state, std::string section, const std::string& name, const Field& value) {
  state.add({std::move(section), dsl::make_map({{dsl::make_scalar(name), detail::to_tree(value)}}), true});
}

Field buffer_map(const BufferFields& fields) {
  return Field::map({{"type", fields.type},
                     {"shape", fields.shape},
                     {"memory", fields.memory},
                     {"init", fields.init},
                     {"file", fields.file},
                     {"tensor", fields.tensor},
                     {"stack", fields.stack},
                     {"scratch", fields.scratch},
                     {"view", fields.view},
                     {"symbol", fields.symbol},
                     {"module", fields.module}});
}

}  // namespace

Pipeline::Pipeline()
    : state_(std::make_shared<PipelineState>(Origin{.directory = std::filesystem::current_path(),
                                                    .root = detail::to_tree(Field::map({{"version", 1}}))})) {
}

Pipeline::Pipeline(const Pipeline& other) : state_(std::make_shared<PipelineState>(other.state())) {}

Pipeline& Pipeline::operator=(const Pipeline& other) {
  if (this != &other) state_ = std::make_shared<PipelineState>(other.state());
  return *this;
}

Pipeline::Pipeline(Pipeline&& other) noexcept = default;
Pipeline& Pipeline::operator=(Pipeline&& other) noexcept = default;
Pipeline::~Pipeline() = default;

PipelineState& Pipeline::state() const {
  if (!state_) throw InputError("the pipeline has been moved from");
  return *state_;
}

Pipeline Pipeline::load(const std::filesystem::path& file) {
  Pipeline pipeline;
  pipeline.state_ = checked_state(Origin::load(file));
  return pipeline;
}

Pipeline Pipeline::parse(std::string_view text, const ParseOptions& options) {
  Pipeline pipeline;
  pipeline.state_ = checked_state(
      {.directory = options.directory.empty() ? std::filesystem::current_path()
                                              : std::filesystem::absolute(options.directory),
       .root = dsl::parse_yaml(options.name.empty() ? "<pipeline>" : options.name, std::string{text})});
  return pipeline;
}

Pipeline& Pipeline::append(std::string_view section, const Field& item) {
  state().add({std::string{section}, detail::to_tree(item)});
  return *this;
}

Pipeline& Pipeline::add_param(const std::string& name, const Field& definition) {
  define(state(), "params", name, definition);
  return *this;
}

Pipeline& Pipeline::add_let(const std::string& name, const Field& expression) {
  define(state(), "let", name, expression);
  return *this;
}

Pipeline& Pipeline::add_module(const std::string& name, const ModuleFields& fields) {
  define(state(), "modules", name,
         Field::map({{"source", fields.source},
                     {"file", fields.file},
                     {"files", fields.files},
                     {"defines", map_or_unset(fields.defines)},
                     {"constants", map_or_unset(fields.constants)},
                     {"include_dirs", fields.include_dirs},
                     {"options", fields.options},
                     {"lto", fields.lto}}));
  return *this;
}

Pipeline& Pipeline::add_buffer(const std::string& name, const BufferFields& fields) {
  define(state(), "buffers", name, buffer_map(fields));
  return *this;
}

Pipeline& Pipeline::add_graph(const std::string& name, const GraphFields& fields) {
  const Field nodes = fields.file.is_set() && fields.nodes.empty() ? Field{} : Field(fields.nodes);
  Entries locals;
  for (const auto& [local, buffer] : fields.locals) locals.emplace_back(local, buffer_map(buffer));
  define(state(), "graphs", name,
         Field::map({{"buffers", fields.buffers},
                     {"params", map_or_unset(fields.params)},
                     {"locals", map_or_unset(locals)},
                     {"nodes", nodes},
                     {"file", fields.file}}));
  return *this;
}

Pipeline& Pipeline::add_event(const std::string& name) { return append("events", name); }

Pipeline& Pipeline::add_output(const std::string& buffer) { return append("outputs", buffer); }

Pipeline& Pipeline::add_check(const CheckFields& fields) {
  return append("checks", Field::map({{"buffer", fields.buffer},
                                      {"equals", fields.equals},
                                      {"file", fields.file},
                                      {"tensor", fields.tensor},
                                      {"stack", fields.stack},
                                      {"rtol", fields.rtol},
                                      {"atol", fields.atol}}));
}

Pipeline& Pipeline::register_callback(std::string name, Callback callback) {
  state().apply(Transaction{}.register_callback(std::move(name), std::move(callback)).changes(), {});
  return *this;
}

NodeView Pipeline::operator[](std::string_view path) {
  (void)state().find_node(std::string{path});
  return {state_, std::string{path}};
}

}  // namespace hotgraph
