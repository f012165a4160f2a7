#include "dsl/read/section.hpp"

namespace hotgraph::dsl {
namespace {

/// The constant in `tree`, as `param` would take it with the type and the bounds that it has so far.
std::optional<Value> read_acceptable(const Reader& reader, const Tree& tree, const Param& param) {
  const std::optional<Value> value = reader.constant(tree);
  if (!value) return std::nullopt;
  try {
    return accept_value(param, *value);
  } catch (const InputError& error) {
    reader.reporter.error(tree.position, error.message());
    return std::nullopt;
  }
}

/// A value of the param's type: the one given, or else the default's.
std::optional<Value> read_type(const Reader& reader, const Fields& fields) {
  if (!fields.has("type")) return fields.get("default", reader.as_constant());
  constexpr std::array<Value, 3> zeros{0, 0.0, false};
  const std::size_t flaws = reader.reporter.flaws();
  const std::size_t type = fields.get("type", [&](const Tree& tree) {
    return reader.choice(tree, "param type", {"int", "float", "bool"});
  });
  return reader.reporter.flaws() == flaws ? std::optional{zeros[type]} : std::nullopt;
}

Param read_param(const Reader& reader, const Declared& declared) {
  Param param{declared.name};
  if (declared.definition->kind != Tree::Kind::map) {
    param.default_value = reader.constant(*declared.definition).value_or(0);
    return param;
  }
  const Fields fields{reader.reporter, *declared.definition, tables::param};
  param.doc = fields.get("doc", reader.as_text());
  // A float takes every value, so a wrong type leads to no further complaint.
  param.default_value = read_type(reader, fields).value_or(0.0);
  const auto as_acceptable = [&](const Tree& tree) { return read_acceptable(reader, tree, param); };
  param.min = fields.get("min", as_acceptable);
  param.max = fields.get("max", as_acceptable);
  param.default_value = fields.get("default", as_acceptable).value_or(0);
  return param;
}

}  // namespace

std::vector<Param> read_params(const Reader& reader, const std::vector<Declared>& section) {
  return define_each(reader.reporter, section,
                     [&](const Declared& declared) { return read_param(reader, declared); });
}

}  // namespace hotgraph::dsl
