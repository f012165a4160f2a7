#include "dsl/read_document.hpp"

#include <fmt/core.h>

#include <unordered_set>

#include "dsl/read/node_lists.hpp"
#include "dsl/read/section.hpp"
#include "dsl/text.hpp"

namespace hotgraph::dsl {
namespace {

/// False for a newer format, whose keys would all look like mistakes.
bool check_version(const Reader& reader, const Tree& root) {
  const TreePtr tree = root.find("version");
  const Reporter::Subject subject{reader.reporter, "key", "version"};
  const std::optional<Value> version = tree ? reader.constant(*tree) : std::nullopt;
  if (!version || version->as_float() == 1) return true;
  const bool is_newer = version->as_float() > 1;
  reader.reporter.error(tree->position,
                        fmt::format(fmt::runtime(is_newer ? "version {} of the format needs a newer hotgraph"
                                                          : "there is no version {} of the format"),
                                    to_string(*version)),
                        "this hotgraph reads version 1");
  return !is_newer;
}

std::vector<Name> read_outputs(const Reader& reader, const Tree& list) {
  std::vector<Name> outputs;
  std::unordered_set<std::string> listed;
  for (const Name& name : reader.each(list, reader.as_name())) {
    if (name.text.empty()) continue;
    const Reporter::Item item{reader.reporter, "output", name.text};
    if (!is_identifier(name.text)) {
      reader.reporter.error(name.position,
                            fmt::format("expected the name of a buffer, but found {}", quote(name.text)),
                            "an output is a whole buffer");
    } else if (!listed.insert(name.text).second) {
      reader.reporter.error(name.position, fmt::format("{} is listed twice", quote(name.text)));
    } else {
      std::ignore = reader.expr(name.text, name.position, Use::checked);
    }
    if (item.is_sound()) outputs.push_back(name);
  }
  return outputs;
}

std::vector<Check> read_checks(const Reader& reader, const Tree& list) {
  std::vector<Check> checks;
  std::size_t count = 0;
  for (const Tree* tree : reader.each(list, [](const Tree& item) { return &item; })) {
    const std::string number = fmt::format("#{}", count++);
    const Reporter::Item item{reader.reporter, "check", number};
    Check check = read_check(reader, *tree);
    if (item.is_sound()) checks.push_back(std::move(check));
  }
  return checks;
}

}  // namespace

std::shared_ptr<const Document> Importer::read_pipeline(const Tree& root,
                                                        const std::filesystem::path& directory) {
  const auto result = std::make_shared<Document>();
  Document& document = *result;
  document.kinds = kinds_;
  document.directory = directory;
  if (open_.size() == 1) {
    first_directory_ = directory;
  } else {
    document.imported_as = spelling(open_.back().path, first_directory_);
  }
  const Reader reader{reporter_, {&document}};
  if (!check_version(reader, root)) return result;

  const Fields fields{reporter_, root, tables::pipeline};
  document.name = fields.get("name", reader.as_text());
  document.doc = fields.get("doc", reader.as_text());
  // Each section may use those above it, and so knows which of their names were left out.
  read_named_values(reader, fields, document);
  document.modules = define_each(
      reporter_, declare_map(reader, fields, "modules", Symbol::Kind::module, document.module_names),
      [&](const Declared& declared) { return read_module(reader, declared); });
  document.events = declare_list(reader, fields, "events", Symbol::Kind::event, document.event_names);
  read_graphs(reader, *this, fields, document);

  GraphBody body = fields.get("nodes", [&](const Tree& list) { return read_nodes(reader, list); });
  if (!body.is_usable) reporter_.leave_out();
  if (const TreePtr nodes = root.find("nodes");
      root.kind == Tree::Kind::map && (!nodes || nodes->kind == Tree::Kind::null))
    document.lacks_nodes = root.position;
  document.nodes = std::move(body.nodes);
  document.nodes_by_id = std::move(body.nodes_by_id);
  document.footprint = std::move(body.footprint);
  document.outputs = fields.get("outputs", [&](const Tree& list) { return read_outputs(reader, list); });
  document.checks = fields.get("checks", [&](const Tree& list) { return read_checks(reader, list); });
  if (bundle_ != nullptr) apply_bundle(document);
  return result;
}

std::shared_ptr<const Document> read_document(std::span<const NodeKind> kinds, const Tree& root,
                                              const std::filesystem::path& directory,
                                              Diagnostics& diagnostics,
                                              std::vector<std::filesystem::path>& imports,
                                              const Bundle* bundle) {
  Reporter reporter{diagnostics};
  return Importer{reporter, kinds, root, imports, bundle}.read_pipeline(root, directory);
}

}  // namespace hotgraph::dsl
