#include "compiler/jit/reflect/mangled_types.hpp"

#include <fmt/core.h>

#include "compiler/jit/reflect/names.hpp"
#include "compiler/jit/reflect/number_types.hpp"
#include "compiler/jit/text.hpp"

namespace hotgraph::jit {
namespace {

bool consume_back(std::string_view& text, std::string_view suffix) {
  if (!text.ends_with(suffix)) return false;
  text = trim(text.substr(0, text.size() - suffix.size()));
  return true;
}

/// Removes the qualifiers that the demangler puts after a type. Returns whether `const` was among them.
bool strip_qualifiers(std::string_view& type) {
  bool is_const = false;
  for (std::size_t before = 0; before != type.size();) {
    before = type.size();
    is_const = consume_back(type, " const") || is_const;
    consume_back(type, " volatile");
    consume_back(type, " restrict");
  }
  return is_const;
}

/// Turns `float*`, `float&` and `float (*) [4]` into `float`.
bool strip_pointer(std::string_view& type) {
  if (const std::size_t rows = type.find(" (*) ["); rows != nowhere && type.ends_with(']')) {
    type = type.substr(0, rows);
    return true;
  }
  return consume_back(type, "*") || consume_back(type, "&");
}

void add_type(std::string_view type, Parameter& parameter) {
  strip_qualifiers(type);
  const std::string spelling = spell_type(type);
  if (parameter.size == sizeof(void*) && strip_pointer(type)) {
    parameter.kind = Parameter::Kind::pointer;
    parameter.read_only = strip_qualifiers(type);
    parameter.type = is_one_of(type, {"void", "char"}) ? DataType{.kind = DataType::Kind::untyped, .size = 1}
                                                       : named_type(type).value_or(DataType{});
    parameter.spelling = spelling;
  } else if (const auto named = named_type(type); named && named->size == parameter.size) {
    parameter.kind = Parameter::Kind::value;
    parameter.type = *named;
    parameter.spelling = spelling;
  } else {
    parameter.spelling = fmt::format("{}, {}", spelling, parameter.spelling);
  }
}

}  // namespace

void add_mangled_types(KernelSignature& signature) {
  const std::string list = readable_name(signature.symbol).parameters;
  if (list.empty()) return;
  const std::string bracketed = '<' + list.substr(1, list.size() - 2) + '>';
  const std::vector<std::string_view> types = template_arguments(bracketed);
  if (types.size() != signature.parameters.size()) return;
  for (std::size_t at = 0; at < types.size(); ++at) add_type(types[at], signature.parameters[at]);
}

}  // namespace hotgraph::jit
