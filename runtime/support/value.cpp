#include "hotgraph/value.hpp"

#include <fmt/core.h>

#include <cmath>

#include "hotgraph/error.hpp"

namespace hotgraph {

std::int64_t Value::as_int() const {
  if (const auto whole = to_int()) return *whole;
  throw InputError(fmt::format("{} is not a {}64-bit integer", to_string(*this), is_large_ ? "signed " : ""));
}

std::string to_string(Value value) {
  if (value.type() == Value::Type::boolean) return value.as_bool() ? "true" : "false";
  if (value.is_large()) return std::to_string(value.to_uint().value_or(0));
  if (!value.is_float()) return std::to_string(value.as_int());
  if (std::isnan(value.as_float())) return "nan";
  std::string text = fmt::format("{}", value.as_float());
  if (text.find_first_of(".ei") == std::string::npos) text += ".0";
  return text;
}

std::string_view to_string(Value::Type type) {
  if (type == Value::Type::integer) return "int";
  return type == Value::Type::floating ? "float" : "bool";
}

}  // namespace hotgraph
