#pragma once

#include <filesystem>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "hotgraph/node_view.hpp"

namespace hotgraph {

namespace detail {
class PipelineState;
}

struct ParseOptions {
  std::string name{};                 ///< The file name to show in diagnostics.
  std::filesystem::path directory{};  ///< What paths are relative to; the working folder by default.
};

struct ModuleFields {
  Field source{};
  Field file{};
  Field files{};
  Entries defines{};
  Entries constants{};
  Field include_dirs{};
  Field options{};
  Field lto{};
};

struct BufferFields {
  Field type{};
  Field shape{};
  Field memory{};
  Field init{};
  Field file{};
  Field scratch{};
  Field view{};
  Field symbol{};
  Field module{};
  Field tensor{};
  Field stack{};
};

struct GraphFields {
  Field buffers{};
  Entries params{};
  std::vector<Field> nodes{};  ///< From `node(...)`.
  Field file{};
  std::vector<std::pair<std::string, BufferFields>> locals{};
};

struct CheckFields {
  Field buffer{};
  Field equals{};
  Field file{};
  Field rtol{};
  Field atol{};
  Field tensor{};
  Field stack{};
};

/// The contents of a pipeline file, from which `Engine::instantiate` makes graphs. It has value semantics: an
/// edit affects neither copies nor the graphs that were already made from it.
class Pipeline {
 public:
  /// An empty pipeline, to build in code.
  Pipeline();
  Pipeline(const Pipeline& other);
  Pipeline& operator=(const Pipeline& other);
  Pipeline(Pipeline&& other) noexcept;
  Pipeline& operator=(Pipeline&& other) noexcept;
  ~Pipeline();

  /// These throw a `PipelineError` that lists every error found without compiling; `Engine::check` finds the
  /// rest.
  [[nodiscard]] static Pipeline load(const std::filesystem::path& file);
  [[nodiscard]] static Pipeline parse(std::string_view text, const ParseOptions& options = {});

  /// Only the order of nodes matters. Additions are checked when the pipeline is next used, not here.
  Pipeline& add_param(const std::string& name, const Field& definition);
  Pipeline& add_let(const std::string& name, const Field& expression);
  Pipeline& add_module(const std::string& name, const ModuleFields& fields);
  Pipeline& add_buffer(const std::string& name, const BufferFields& fields);
  Pipeline& add_event(const std::string& name);
  Pipeline& add_graph(const std::string& name, const GraphFields& fields);
  /// `fields` is one of the `...Fields` structs, or a `Field` map spelled as in YAML. The id may be empty.
  template <class Fields>
  Pipeline& add_node(const std::string& id, const Fields& fields, const Field& after = {}) {
    return append("nodes", node(id, fields, after));
  }
  Pipeline& add_output(const std::string& buffer);
  Pipeline& add_check(const CheckFields& fields);

  /// Registers a host callback for graphs of this pipeline only. It overrides the engine's of the same name.
  Pipeline& register_callback(std::string name, Callback callback);

  /// Edits through the view affect only graphs made afterwards. Throws `InputError` if there is no such node.
  [[nodiscard]] NodeView operator[](std::string_view path);

 private:
  friend class Engine;
  friend class Graph;

  Pipeline& append(std::string_view section, const Field& item);
  [[nodiscard]] detail::PipelineState& state() const;

  std::shared_ptr<detail::PipelineState> state_;
};

}  // namespace hotgraph
