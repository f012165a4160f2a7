#include "dsl/model/document.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "hotgraph/error.hpp"

namespace hotgraph::dsl {
namespace {

std::optional<Value> convert(Value value, Value::Type type) {
  if (type == Value::Type::floating) return value.as_float();
  if (type == Value::Type::integer && value.is_large()) return value;
  const std::optional<std::int64_t> whole = value.to_int();
  if (!whole) return std::nullopt;
  if (type == Value::Type::integer) return *whole;
  return *whole == 0 || *whole == 1 ? std::optional<Value>{*whole == 1} : std::nullopt;
}

/// For values of one type. A NaN is in order with nothing.
bool in_order(Value low, Value high) {
  if (low.is_large() || high.is_large()) return high.is_large() && low.to_uint() <= high.to_uint();
  return low.is_float() ? low.as_float() <= high.as_float() : low.to_int() <= high.to_int();
}

[[noreturn]] void refuse(const Param& param, Value value, std::string_view requirement) {
  throw InputError(
      fmt::format("param '{}' must be {}, not {}", param.name.text, requirement, to_string(value)));
}

}  // namespace

Value accept_value(const Param& param, Value value) {
  const Value::Type type = param.default_value.type();
  const std::optional<Value> converted = convert(value, type);
  if (!converted) refuse(param, value, type == Value::Type::integer ? "an int" : "true or false");
  if (param.min && !in_order(*param.min, *converted))
    refuse(param, value, "at least " + to_string(*param.min));
  if (param.max && !in_order(*converted, *param.max))
    refuse(param, value, "at most " + to_string(*param.max));
  return *converted;
}

std::string_view to_string(Symbol::Kind kind) {
  constexpr std::array<std::string_view, 7> names{"param",  "let",   "buffer", "loop variable",
                                                  "module", "event", "graph"};
  return names[static_cast<std::size_t>(kind)];
}

const SymbolTable& GraphDefinition::bindable_names() const { return imported ? imported->names : names; }

bool GraphDefinition::has_scratch_buffer(std::string_view buffer) const {
  if (imported) return imported->find_scratch_buffer(buffer) != nullptr;
  return std::ranges::any_of(locals, [&](const Buffer& local) { return local.name.text == buffer; });
}

const Buffer* Document::find_scratch_buffer(std::string_view buffer) const {
  const Symbol* symbol = names.find(buffer);
  if (symbol == nullptr || symbol->kind != Symbol::Kind::buffer || symbol->left_out) return nullptr;
  const Buffer& found = buffers[symbol->index];
  if (found.view) return find_scratch_buffer(found.view->names[found.view->terms.back().name]);
  return found.is_scratch ? &found : nullptr;
}

const GraphDefinition* Document::find_graph(std::string_view graph) const {
  const Symbol* symbol = graph_names.find(graph);
  return symbol == nullptr || symbol->left_out ? nullptr : &graphs[symbol->index];
}

std::string spelling(const std::filesystem::path& path, const std::filesystem::path& folder) {
  return path.native().substr(path.native().starts_with(folder.native()) ? folder.native().size() : 0);
}

}  // namespace hotgraph::dsl
